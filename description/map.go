package description

import (
	"errors"
	"io"

	"github.com/dwarfgen/dwarfgen/elfpack"
	"github.com/dwarfgen/dwarfgen/internal/jsonin"
)

// Map is the JSON form of an [elfpack.CodeMap], which says how a tool has rewritten
// a binary's code. The format is set out in docs/rewriting.md.
type Map struct {
	doc  jsonin.Document
	root codeMap
}

// ReadMap reads a map as [Read] reads a description. A fault in its text is an [*Error].
func ReadMap(r io.Reader) (*Map, error) {
	m := new(Map)
	var err error
	if m.doc, err = jsonin.Read(r, &m.root); err != nil {
		return nil, public(err)
	}
	return m, nil
}

// Attach gives rewritten the debug information of old, moved through the map, as
// [elfpack.File.AttachRewritten] does. A fault of the map is an [*Error].
func (m *Map) Attach(rewritten, old *elfpack.File) error {
	var plain elfpack.CodeMap
	for _, k := range m.root.Kernels {
		moves := make([]elfpack.Move, len(k.Moves))
		for i, x := range k.Moves {
			moves[i] = elfpack.Move{From: uint64(x.From), To: uint64(x.To), Size: uint64(x.Size)}
		}
		plain.Kernels = append(plain.Kernels, elfpack.KernelMap{Name: k.Name, Moves: moves, SameOrder: k.SameOrder})
	}
	err := rewritten.AttachRewritten(old, plain)
	fault, isInMap := errors.AsType[*elfpack.MapError](err)
	if !isInMap {
		return err
	}
	k := m.root.Kernels[fault.Kernel]
	if fault.Move < 0 {
		return public(m.doc.ErrorAt(k.Place, "name", fault.Err))
	}
	return public(m.doc.ErrorAt(k.Moves[fault.Move].Place, "", fault.Err))
}
