package description

import (
	"errors"
	"io"
	"slices"

	"github.com/dwarfgen/dwarfgen/elfpack"
	"github.com/dwarfgen/dwarfgen/internal/jsonin"
	"github.com/dwarfgen/dwarfgen/internal/limit"
)

// Map is the JSON form of an [elfpack.CodeMap], which says how a tool has rewritten
// a binary's code. The format is set out in docs/rewriting.md.
type Map struct {
	text []byte // to find the place of a fault in
	code elfpack.CodeMap
}

// ReadMap reads a map as [Read] reads a description. A fault in its text is an [*Error].
func ReadMap(r io.Reader) (*Map, error) {
	text, err := limit.ReadAll(r, jsonin.MaxSize)
	if err != nil {
		return nil, err
	}
	code, isPlain := readPlainMap(text)
	if !isPlain {
		if code, err = readAnyMap(text); err != nil {
			return nil, err
		}
	}
	return &Map{text, code}, nil
}

// readAnyMap reads a map in any spelling.
func readAnyMap(text []byte) (code elfpack.CodeMap, err error) {
	var root codeMap
	if _, err := jsonin.Parse(text, &root); err != nil {
		return code, public(err)
	}
	for _, k := range root.Kernels {
		moves := slices.Grow([]elfpack.Move(nil), len(k.Moves))
		for _, x := range k.Moves {
			moves = append(moves, elfpack.Move{From: uint64(x.From), To: uint64(x.To), Size: uint64(x.Size)})
		}
		code.Kernels = append(code.Kernels, elfpack.KernelMap{Name: k.Name, Moves: moves, SameOrder: k.SameOrder})
	}
	return code, nil
}

// Attach gives rewritten the debug information of old, moved through the map, as
// [elfpack.File.AttachRewritten] does. A fault of the map is an [*Error].
func (m *Map) Attach(rewritten, old *elfpack.File) error {
	err := rewritten.AttachRewritten(old, m.code)
	fault, isInMap := errors.AsType[*elfpack.MapError](err)
	if !isInMap {
		return err
	}
	var root codeMap // the text is read again, for the places
	doc, err := jsonin.Parse(m.text, &root)
	if err != nil {
		return public(err)
	}
	k := root.Kernels[fault.Kernel]
	if fault.Move < 0 {
		return public(doc.ErrorAt(k.Place, "name", fault.Err))
	}
	return public(doc.ErrorAt(k.Moves[fault.Move].Place, "", fault.Err))
}
