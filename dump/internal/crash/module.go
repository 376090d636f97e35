package crash

import (
	"fmt"

	"github.com/dwarfgen/dwarfgen/inspect"
)

// Module is a binary that was loaded on the GPU.
type Module struct {
	Name  string // for messages
	Bias  uint64 // what was added to the file's addresses
	Holds func(pc uint64) bool
	// Open is called at most once, when a wave is found to be in the module.
	Open func() (*inspect.File, error)

	file *inspect.File
	err  error
}

// Modules is the code of one process.
type Modules []*Module

// CodeAt returns the file of the first module that holds pc, and its load bias.
func (list *Modules) CodeAt(pc uint64) (*inspect.File, uint64, error) {
	for _, m := range *list {
		if !m.Holds(pc) {
			continue
		}
		if m.file == nil && m.err == nil {
			m.file, m.err = m.Open()
			if m.err != nil {
				m.err = fmt.Errorf("%s: %w", m.Name, m.err)
			}
		}
		return m.file, m.Bias, m.err
	}
	return nil, 0, fmt.Errorf("the dump has no code at %#x", pc)
}
