package target

import "github.com/dwarfgen/dwarfgen/internal/arch"

var (
	intelConsumers  = arch.Consumers{}
	amdConsumers    = arch.Consumers{}
	nvidiaConsumers = arch.Consumers{}
	x86Consumers    = arch.Consumers{}
)
