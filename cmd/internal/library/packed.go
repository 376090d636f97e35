package library

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/spell"
	"github.com/dwarfgen/dwarfgen/query"
)

// packedAnswers is the output of lookup in a form that is private to the Python
// package, where parsing JSON would take several times as long as the lookups. The
// frames at an address become numbers, and any other answer stays JSON.
//
// The output starts with 32-bit numbers in the machine's byte order:
//
//   - how many chains of frames there are, and how many frames;
//   - for each query, the index of its chain;
//   - for each chain, the index after its last frame;
//   - for each frame, its function, file, line, column and linkage name.
//
// Then comes a JSON array of two: the names that those numbers index, and pairs
// of a query's index and its answer, for the answers that stay JSON.
type packedAnswers struct {
	query.Format // of JSON
	demangle     bool
	nameNumbers  map[string]uint32
	names        []byte // as JSON, each with a comma before it
	last, next   []packedFrame

	chainOf, ends, frames []uint32
	others                []byte
}

type packedFrame struct {
	inspect.Frame
	linkageName string
}

const (
	numbersInFrame = 5
	// packedMark starts an answer that is the index of a chain. One that is JSON starts with a brace.
	packedMark = 0
)

func newPackedAnswers(demangle bool, queries int) *packedAnswers {
	return &packedAnswers{
		Format: query.JSON(demangle), demangle: demangle, nameNumbers: map[string]uint32{"": 0},
		chainOf: make([]uint32, queries), ends: []uint32{0}, // chain 0 is empty
	}
}

// Append is called in the order of addresses, so a chain is often the one before.
func (p *packedAnswers) Append(b []byte, text string, a *query.Answer) []byte {
	if a.Err != nil || a.Stops != nil || a.Space != "" {
		return p.Format.Append(b, text, a)
	}
	p.next = p.next[:0]
	for i := range a.Code.Frames {
		detail := &a.Code.Frames[i]
		frame := packedFrame{detail.Frame, detail.LinkageName}
		if p.demangle {
			frame.Function = detail.Demangled()
		}
		p.next = append(p.next, frame)
	}
	if !slices.Equal(p.last, p.next) {
		p.last, p.next = p.next, p.last
		for _, f := range p.last {
			p.frames = append(p.frames, p.number(f.Function), p.number(f.File), uint32(f.Line), uint32(f.Column), p.number(f.linkageName))
		}
		p.ends = append(p.ends, uint32(len(p.frames)/numbersInFrame))
	}
	return binary.NativeEndian.AppendUint32(append(b, packedMark), uint32(len(p.ends)-1))
}

func (p *packedAnswers) number(name string) uint32 {
	n, isKnown := p.nameNumbers[name]
	if !isKnown {
		n = uint32(len(p.nameNumbers))
		p.nameNumbers[name], p.names = n, spell.AppendJSON(append(p.names, ','), name)
	}
	return n
}

// add takes what Append made for a query.
func (p *packedAnswers) add(index int, text []byte, _ error) {
	if len(text) > 0 && text[0] == packedMark {
		p.chainOf[index] = binary.NativeEndian.Uint32(text[1:])
	} else if len(text) > 0 {
		p.others = fmt.Appendf(p.others, ",[%d,%s]", index, text)
	}
}

func (p *packedAnswers) writeTo(out *bytes.Buffer) {
	for _, numbers := range [][]uint32{{uint32(len(p.ends)), uint32(len(p.frames) / numbersInFrame)}, p.chainOf, p.ends, p.frames} {
		_ = binary.Write(out, binary.NativeEndian, numbers) // a Buffer does not fail
	}
	fmt.Fprintf(out, `[[""%s],[%s]]`, p.names, bytes.TrimPrefix(p.others, []byte(",")))
}
