package target

import "github.com/dwarfgen/dwarfgen/internal/arch"

var (
	intelContainer  = arch.Container{SectionPerKernel: true, CodeAlign: 64}
	amdContainer    = arch.Container{CodeAlign: 256}
	nvidiaContainer = arch.Container{SectionPerKernel: true, CodeAlign: 128}
	x86Container    = arch.Container{CodeAlign: 16}
)
