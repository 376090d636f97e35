package crash

import (
	"fmt"
	"strings"
	"sync"

	"github.com/dwarfgen/dwarfgen/inspect"
)

// Code returns the file that holds an address of the running program, and its load bias.
type Code = func(pc uint64) (*inspect.File, uint64, error)

// Module is a binary that was loaded on the GPU.
type Module struct {
	Name string // for messages
	Bias uint64 // what was added to the file's addresses
	URI  string // where it was loaded from; "" if the dump holds it or does not say
	// Holds reports whether an address of the running program is in the module.
	Holds func(pc uint64) bool
	// Binary opens the binary as it is in the dump, or where the dump says that it is.
	Binary func() (*inspect.Container, error)

	// Open is called at most once, when a wave is found to be in the module.
	Open func() (*inspect.File, error)

	file *inspect.File
	err  error
}

// File returns the module's debug information.
func (m *Module) File() (*inspect.File, error) {
	if m.file == nil && m.err == nil {
		m.file, m.err = m.Open()
		if m.err != nil && !strings.HasPrefix(m.err.Error(), m.Name+": ") {
			m.err = fmt.Errorf("%s: %w", m.Name, m.err)
		}
	}
	return m.file, m.err
}

// Load returns what the first load with this key returned, for any of the dumps that share their files.
func (d *Dump) Load(key string, load func() (*inspect.File, error)) (*inspect.File, error) {
	once, _ := d.Files.LoadOrStore(key, sync.OnceValues(load))
	return once.(func() (*inspect.File, error))()
}
