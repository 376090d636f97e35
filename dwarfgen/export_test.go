package dwarfgen

import "github.com/dwarfgen/dwarfgen/dwarfgen/internal/encode"

// SetMaxSectionSize lowers the limit of 32-bit DWARF and returns what restores it.
func SetMaxSectionSize(n uint64) (restore func()) {
	old := encode.MaxSectionSize
	encode.MaxSectionSize = n
	return func() { encode.MaxSectionSize = old }
}

// UseFreshStages keeps a module from borrowing the stages that another has used.
func (m *Module) UseFreshStages() { m.stages = new(stages) }
