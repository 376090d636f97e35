package text

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/encode"
	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"
	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/resolve"
	"github.com/dwarfgen/dwarfgen/linetable"
)

// Debug is the debug information for a listing.
type Debug struct {
	// Kernels are in the module's order. Their symbols are the first of Symbols.
	Kernels     []Kernel
	Symbols     []string
	Files       []linetable.File
	FileNumbers *resolve.Files
	Sections    []encode.TextSection
	// OldFiles gives the module's id for each file number of the text's own directives.
	OldFiles map[uint64]record.FileID
}

// Kernel is a function of the text that gets debug information.
type Kernel struct {
	*Function
	Rows   []linetable.Row
	IsKept bool // its rows came from the text's own directives
}

// writer prints what is added to a text.
type writer struct {
	m *record.Module
	*record.Report
	*Debug
	*spelling
	listing *Listing
	out     []byte
	newline string
	prefix  string // of all our labels, and of nothing in the text
	edits   []edit
	// suffix, unless nil, tells apart the labels of a place that has several.
	suffix func(resolve.Address) string
}

// Attach returns the text with debug information in place of any that it had.
// If the report fails, the result is not to be used. It may be called once, and the
// result is valid until memory is used again.
func (l *Listing) Attach(m *record.Module, debug *Debug, report *record.Report, memory *Memory) []byte {
	w := &writer{m: m, Report: report, Debug: debug, spelling: l.syntax.spelling(), listing: l, newline: "\n"}
	if end := bytes.IndexByte(l.source, '\n'); end > 0 && l.source[end-1] == '\r' {
		w.newline = "\r\n"
	}
	w.prefix = unusedPrefix(l.source, w.labelPrefix+"dwarf")
	w.reserve(memory)
	l.syntax.write(w)
	memory.result = w.splice(memory.result[:0])
	clear(w.edits)
	memory.edits = w.edits
	return memory.result
}

// Memory is what attaching works in. The zero Memory is ready, and one that is used again spares allocating.
type Memory struct {
	printed, result []byte
	edits           []edit
}

// reserve sizes the buffers from the typical lengths of what is printed.
func (w *writer) reserve(memory *Memory) {
	const perRow, perByte, perField = 20, 3, 36
	rows, size := 0, 256
	for i := range w.Kernels {
		rows += len(w.Kernels[i].Rows)
	}
	for _, s := range w.Sections {
		size += perByte*len(s.Data) + perField*len(s.Fields)
	}
	memory.printed = slices.Grow(memory.printed, size+perRow*rows)
	w.out = memory.printed
	w.edits = append(slices.Grow(memory.edits[:0], len(w.listing.edits)+rows+8), w.listing.edits...)
}

// unusedPrefix returns stem with the lowest number after it that source lacks.
func unusedPrefix(source []byte, stem string) string {
	used := map[string]bool{}
	for rest, found := source, true; found; {
		_, rest, found = bytes.Cut(rest, []byte(stem))
		if found {
			used[string(rest[:len(rest)-len(bytes.TrimLeft(rest, "0123456789"))])] = true
		}
	}
	for n := 0; ; n++ {
		if number := strconv.Itoa(n); !used[number] {
			return stem + number + "_"
		}
	}
}

// labelsInUse says, by kernel and offset, where the sections need a label. The
// offsets run to one past the end of the code: see [resolve.Text].
func (w *writer) labelsInUse() [][]bool {
	used := make([][]bool, len(w.Kernels))
	for i := range w.Kernels {
		used[i] = make([]bool, len(w.Kernels[i].Lines)+2)
	}
	for _, section := range w.Sections {
		for i := range section.Fields {
			for _, a := range [...]resolve.Address{section.Fields[i].From, section.Fields[i].To} {
				if w.isCode(a) {
					used[a.Symbol-1][a.Offset] = true
				}
			}
		}
	}
	return used
}

func (w *writer) isCode(a resolve.Address) bool {
	return a.Symbol != 0 && int(a.Symbol) <= len(w.Kernels)
}

// placeOf returns the address of an offset in the kernel with an index.
func placeOf(kernel, offset int) resolve.Address {
	return resolve.Address{Symbol: uint32(kernel + 1), Offset: uint64(offset)}
}

// Most lines that are added hold a label or numbers. They are printed without
// package fmt, which would take a third of the time of attaching.

func (w *writer) print(s string) { w.out = append(w.out, s...) }

// number prints n after a separator.
func (w *writer) number(separator byte, n uint64) {
	w.out = strconv.AppendUint(append(w.out, separator), n, 10)
}

// appendLabel appends the name of the label for a place in the code.
func (w *writer) appendLabel(b []byte, a resolve.Address) []byte {
	b = strconv.AppendUint(append(b, w.prefix...), uint64(a.Symbol), 10)
	return strconv.AppendUint(append(b, '_'), a.Offset, 10)
}

// address prints the label of a place in the code, or a symbol and an offset.
func (w *writer) address(a resolve.Address) {
	if !w.isCode(a) {
		w.sum(w.Symbols[a.Symbol-1], a.Offset)
		return
	}
	w.out = w.appendLabel(w.out, a)
	if w.suffix != nil {
		w.print(w.suffix(a))
	}
}

func (w *writer) sum(symbol string, offset uint64) {
	w.print(symbol)
	if offset != 0 {
		w.number('+', offset)
	}
}

// linef prints a line, and ends it as the text's own lines end.
func (w *writer) linef(format string, args ...any) {
	w.out = append(fmt.Appendf(w.out, format, args...), w.newline...)
}

// data prints a section's contents.
func (w *writer) data(s *encode.TextSection) {
	done := 0
	for i := range s.Fields {
		field := &s.Fields[i]
		w.bytes(s.Data[done:field.At])
		done = field.At + field.Size
		w.out = append(append(append(w.out, '\t'), w.spelling.data[field.Size]...), ' ')
		if field.Section != "" {
			// A linker that merges strings follows an offset from a section, but not one from a label.
			w.sum(field.Section, field.To.Offset)
		} else {
			w.address(field.To)
		}
		if field.From.Symbol != 0 {
			w.print("-")
			w.address(field.From)
		}
		w.print(w.newline)
	}
	w.bytes(s.Data[done:])
}

// decimals holds the spelling of each byte, with a comma after it.
var decimals = func() (all [256]struct {
	text [4]byte
	size int
}) {
	for b := range all {
		all[b].size = copy(all[b].text[:], strconv.Itoa(b)+",")
	}
	return all
}()

// bytes prints data as numbers, so that no name in it can be taken for a directive.
func (w *writer) bytes(data []byte) {
	const perLine, widest = 32, len("255,")
	for line := range slices.Chunk(data, perLine) {
		out := append(append(append(w.out, '\t'), w.spelling.data[1]...), ' ')
		end := len(out)
		out = slices.Grow(out, widest*len(line))[:end+widest*len(line)]
		for _, b := range line {
			*(*[widest]byte)(out[end:]) = decimals[b].text
			end += decimals[b].size
		}
		w.out = append(out[:end-1], w.newline...)
	}
}

// insertAt takes what was printed since the last call for an offset in the text.
func (w *writer) insertAt(at int) {
	if len(w.out) > 0 {
		w.edits = append(w.edits, edit{at, at, w.out, true})
		w.out = w.out[len(w.out):]
	}
}

// replace puts text in place of the bytes [from, to).
func (w *writer) replace(from, to int, text string) {
	w.edits = append(w.edits, edit{from: from, to: to, text: []byte(text)})
}

// splice returns the text with all edits made, in the memory of buffer if that is large enough.
func (w *writer) splice(buffer []byte) []byte {
	source := w.listing.source
	inOrder := func(a, b edit) int { return cmp.Or(cmp.Compare(a.from, b.from), cmp.Compare(a.to, b.to)) }
	if !slices.IsSortedFunc(w.edits, inOrder) {
		slices.SortStableFunc(w.edits, inOrder)
	}
	size := len(source) + len(w.listing.terminator) + 16*len(w.newline)
	for i := range w.edits {
		size += len(w.edits[i].text)
	}
	result, done := slices.Grow(buffer, size), 0
	for i := range w.edits {
		e := &w.edits[i]
		result = append(result, source[done:max(done, e.from)]...)
		if e.isLines && len(result) > 0 && result[len(result)-1] != '\n' {
			result = append(result, w.newline...)
		}
		result = append(result, e.text...)
		done = max(done, e.to)
	}
	return append(append(result, source[done:]...), w.listing.terminator...)
}
