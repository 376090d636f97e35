package elfpack

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/internal/elffile"
	"github.com/dwarfgen/dwarfgen/internal/limit"
	"github.com/dwarfgen/dwarfgen/internal/spell"
)

var (
	// ErrMalformed is wrapped by the error for a file that is damaged or is no ELF file.
	ErrMalformed = elffile.ErrMalformed
	// ErrLimit is wrapped by the error for input or output past a documented limit.
	ErrLimit = limit.Err
)

// Limits. docs/packaging.md lists them.
const (
	maxInflatedBytes = 1 << 30 // of all sections of a file that are decompressed
	maxPaddingBytes  = 1 << 28 // between sections, beyond the size of the input
	// Sections may overlap, so a small file could otherwise stand for a huge one.
	maxSectionSharing = 4
)

// MissingKernelError says that a file has no kernel of some name.
type MissingKernelError struct {
	Name    string
	Present []string // the file's kernels, sorted
}

func (e *MissingKernelError) Error() string {
	if len(e.Present) == 0 {
		return fmt.Sprintf("no kernel %q: the file has no kernels", e.Name)
	}
	return fmt.Sprintf("no kernel %q: the file has %s", e.Name, listNames(e.Present))
}

// listNames spells names for a message.
func listNames(names []string) string {
	const most = 40
	shown := slices.Clone(names[:min(len(names), most)])
	for i, name := range shown {
		shown[i] = spell.Printable(name)
	}
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(shown, ", "), len(names)-most)
	}
	return strings.Join(shown, ", ")
}
