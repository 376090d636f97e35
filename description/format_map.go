//nolint:staticcheck // the tags are jsonin's
package description

import "github.com/dwarfgen/dwarfgen/internal/jsonin"

// codeMap says how a tool has rewritten the code of a binary.
type codeMap struct {
	Schema  string        `json:"$schema"`          // For editors; ignored.
	Version formatVersion `json:"version,required"` // The format's version: 1.
	Kernels []kernelMap   `json:"kernels,required"` // The functions that were rewritten. Any other has not changed.
}

type kernelMap struct {
	jsonin.Place
	Name      string `json:"name,required"`  // The function's symbol, in both files.
	Moves     []move `json:"moves,required"` // Old code in no move was deleted, and new code in no move was inserted.
	SameOrder bool   `json:"same_order"`     // Jumps make the moved instructions run in their old order.
}

type move struct {
	jsonin.Place
	From uint32 `json:"from,required"` // An offset in the old function, in bytes.
	To   uint32 `json:"to,required"`   // Where that code now is in the new function.
	Size uint32 `json:"size,required"` // In bytes.
}
