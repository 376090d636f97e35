package fault

import "github.com/dwarfgen/dwarfgen/internal/elffile"

// Program is the code that was loaded on one GPU. It keeps what it has decoded,
// so the warps of a dump should share one. It is for one goroutine at a time.
type Program struct {
	sm       int
	moduleAt func(pc uint64) *elffile.File
}

// NewProgram takes the processor's number, such as 90 for sm_90, and a function
// that returns the loaded cubin that holds an address, or nil. It must return
// the same pointer for all the addresses of a module.
func NewProgram(sm int, moduleAt func(pc uint64) *elffile.File) *Program {
	return &Program{sm: sm, moduleAt: moduleAt}
}
