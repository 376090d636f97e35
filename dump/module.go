package dump

import (
	"fmt"

	"github.com/dwarfgen/dwarfgen/inspect"
)

// module is a binary that was loaded on the GPU.
type module struct {
	name  string // for messages
	bias  uint64 // what was added to the file's addresses
	holds func(pc uint64) bool
	// open is called at most once, when a wave is found to be in the module.
	open func() (*inspect.File, error)

	file *inspect.File
	err  error
}

// codeAt returns the file of the first module that holds pc, and its load bias.
func (d *Dump) codeAt(pc uint64) (*inspect.File, uint64, error) {
	for _, m := range d.modules {
		if !m.holds(pc) {
			continue
		}
		if m.file == nil && m.err == nil {
			if m.file, m.err = m.open(); m.err != nil {
				m.err = fmt.Errorf("%s: %w", m.name, m.err)
			}
		}
		return m.file, m.bias, m.err
	}
	return nil, 0, fmt.Errorf("the dump has no code at %#x", pc)
}
