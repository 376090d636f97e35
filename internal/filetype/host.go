package filetype

import (
	"fmt"

	"github.com/dwarfgen/dwarfgen/internal/elffile"
)

// CheckNotHost fails for a host file that carries GPU code in a fat binary. Debug
// information cannot be attached in there, so the error says how to take it out. The file may be nil.
func CheckNotHost(f *elffile.File) error {
	if f == nil {
		return nil
	}
	for _, s := range f.Sections {
		if t := OfSection(s.Name); t != nil {
			return fmt.Errorf("section %q holds %v", s.Name, t)
		}
	}
	return nil
}
