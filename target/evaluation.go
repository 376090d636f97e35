package target

import "github.com/dwarfgen/dwarfgen/internal/arch"

var (
	intelEvaluation  = arch.Evaluation{}
	amdEvaluation    = arch.Evaluation{}
	nvidiaEvaluation = arch.Evaluation{}
	x86Evaluation    = arch.Evaluation{}
)
