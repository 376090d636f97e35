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
		chainOf: make([]uint32, queries), ends: make([]uint32, 1, 1+queries), frames: make([]uint32, 0, numbersInFrame*queries), // chain 0 is empty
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

// writeTo numbers the chains anew, in the order of their first queries. Python then
// touches its objects much in the order that it made them, which is twice as fast.
func (p *packedAnswers) writeTo(out *bytes.Buffer) {
	newIndex := make([]uint32, len(p.ends))
	ends, frames := make([]uint32, 1, len(p.ends)), make([]uint32, 0, len(p.frames))
	for i, chain := range p.chainOf {
		if chain != 0 && newIndex[chain] == 0 {
			newIndex[chain] = uint32(len(ends))
			frames = append(frames, p.frames[numbersInFrame*p.ends[chain-1]:numbersInFrame*p.ends[chain]]...)
			ends = append(ends, uint32(len(frames)/numbersInFrame))
		}
		p.chainOf[i] = newIndex[chain]
	}
	out.Grow(4 * (2 + len(p.chainOf) + len(ends) + len(frames)))
	for _, numbers := range [][]uint32{{uint32(len(ends)), uint32(len(frames) / numbersInFrame)}, p.chainOf, ends, frames} {
		b, _ := binary.Append(out.AvailableBuffer(), binary.NativeEndian, numbers) // their size is fixed
		out.Write(b)
	}
	fmt.Fprintf(out, `[[""%s],[%s]]`, p.names, bytes.TrimPrefix(p.others, []byte(",")))
}
