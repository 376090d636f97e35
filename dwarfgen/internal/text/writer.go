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
	// Functions and Rows have an element for each kernel. The kernels' symbols are
	// the first of Symbols, in the same order.
	Functions   []*Function
	Rows        [][]linetable.Row
	Symbols     []string
	Files       []linetable.File
	FileNumbers *resolve.Files
	Sections    []encode.TextSection
}

// writer prints what is added to a text.
type writer struct {
	m *record.Module
	*record.Report
	*Debug
	*spelling
	out     []byte
	newline string
	prefix  string // of all our labels, and of nothing in the text
	edits   []edit
	current *Function // that gets its rows
	// beforePadding chooses the earlier label of a place that alignment precedes.
	beforePadding bool
}

// Attach returns the text with debug information in place of any that it had.
// If the report fails, the result is not to be used.
func (l *Listing) Attach(m *record.Module, debug *Debug, report *record.Report) []byte {
	w := &writer{m: m, Report: report, Debug: debug, spelling: l.syntax.spelling(), newline: "\n", edits: slices.Clone(l.edits)}
	if end := bytes.IndexByte(l.source, '\n'); end > 0 && l.source[end-1] == '\r' {
		w.newline = "\r\n"
	}
	w.prefix = unusedPrefix(l.source, w.labelPrefix+"dwarf")
	l.syntax.files(w, debug.Files)
	w.insertAt(l.filesAt)
	for kernel, labelled := range w.labelsInUse() {
		w.annotate(l.syntax, kernel, labelled)
	}
	l.syntax.sections(w, debug.Sections)
	w.insertAt(l.sectionsAt)
	return append(w.splice(l.source), l.terminator...)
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

// labelsInUse says, by kernel and offset, where the sections need a label.
func (w *writer) labelsInUse() [][]bool {
	used := make([][]bool, len(w.Functions))
	for i, f := range w.Functions {
		used[i] = make([]bool, len(f.Places)+1)
	}
	for _, section := range w.Sections {
		for _, field := range section.Fields {
			for _, a := range [...]resolve.Address{field.From, field.To} {
				if w.isCode(a) {
					used[a.Symbol-1][a.Offset] = true
				}
			}
		}
	}
	return used
}

func (w *writer) isCode(a resolve.Address) bool {
	return a.Symbol != 0 && int(a.Symbol) <= len(w.Functions)
}

// annotate gives a kernel its rows and labels.
func (w *writer) annotate(s syntax, kernel int, labelled []bool) {
	f, rows := w.Functions[kernel], w.Rows[kernel]
	w.current = f
	for offset, hasLabel := range labelled {
		a := resolve.Address{Symbol: uint32(kernel + 1), Offset: uint64(offset)}
		if padding := w.padding(a); hasLabel && padding != 0 {
			w.label(a, true)
			w.insertAt(padding)
		}
		if hasLabel {
			w.label(a, false)
		}
		for ; len(rows) > 0 && int(rows[0].Address) == offset; rows = rows[1:] {
			row := &rows[0]
			s.row(w, row)
			if f.Places[offset].holdsRow {
				s.row(w, &linetable.Row{File: row.File, Line: row.Line, Column: row.Column})
			}
		}
		if offset < len(f.Places) {
			w.insertAt(f.Places[offset].At)
		}
	}
	w.insertAt(f.End)
}

// padding returns where alignment starts before a place in the code, or 0.
func (w *writer) padding(a resolve.Address) int {
	if places := w.Functions[a.Symbol-1].Places; a.Offset < uint64(len(places)) {
		return places[a.Offset].padding
	}
	return 0
}

// address prints the label of a place in the code, or a symbol and an offset. Most
// lines that are added hold one, and fmt would take a third of the time of attaching.
func (w *writer) address(a resolve.Address, beforePadding bool) {
	if !w.isCode(a) {
		w.sum(w.Symbols[a.Symbol-1], a.Offset)
		return
	}
	w.out = strconv.AppendUint(append(w.out, w.prefix...), uint64(a.Symbol), 10)
	w.out = strconv.AppendUint(append(w.out, '_'), a.Offset, 10)
	if beforePadding && w.padding(a) != 0 {
		w.out = append(w.out, "_padding"...)
	}
}

func (w *writer) sum(symbol string, offset uint64) {
	w.out = append(w.out, symbol...)
	if offset != 0 {
		w.out = strconv.AppendUint(append(w.out, '+'), offset, 10)
	}
}

func (w *writer) label(a resolve.Address, beforePadding bool) {
	w.address(a, beforePadding)
	w.out = append(append(w.out, ':'), w.newline...)
}

// linef prints a line, and ends it as the text's own lines end.
func (w *writer) linef(format string, args ...any) {
	w.out = append(fmt.Appendf(w.out, format, args...), w.newline...)
}

// data prints a section's contents. sectionStart spells the start of a section.
func (w *writer) data(s *encode.TextSection, sectionStart func(name string) string) {
	const perByte, perField = 3, 32 // typical lengths in the text
	w.out = slices.Grow(w.out, perByte*len(s.Data)+perField*len(s.Fields))
	done := 0
	for _, field := range s.Fields {
		w.bytes(s.Data[done:field.At])
		done = field.At + field.Size
		w.out = append(append(append(w.out, '\t'), w.spelling.data[field.Size]...), ' ')
		if field.Section != "" {
			w.sum(sectionStart(field.Section), field.To.Offset)
		} else {
			w.address(field.To, w.beforePadding)
		}
		if field.From.Symbol != 0 {
			w.out = append(w.out, '-')
			w.address(field.From, w.beforePadding)
		}
		w.out = append(w.out, w.newline...)
	}
	w.bytes(s.Data[done:])
}

// bytes prints data as numbers, so that no name in it can be taken for a directive.
func (w *writer) bytes(data []byte) {
	const perLine = 32
	for line := range slices.Chunk(data, perLine) {
		w.out = append(append(w.out, '\t'), w.spelling.data[1]...)
		separator := byte(' ')
		for _, b := range line {
			w.out = strconv.AppendUint(append(w.out, separator), uint64(b), 10)
			separator = ','
		}
		w.out = append(w.out, w.newline...)
	}
}

// insertAt takes what was printed since the last call for an offset in the text.
func (w *writer) insertAt(at int) {
	if len(w.out) > 0 {
		w.edits = append(w.edits, edit{at, at, w.out, true})
		w.out = w.out[len(w.out):]
	}
}

func (w *writer) splice(source []byte) []byte {
	slices.SortStableFunc(w.edits, func(a, b edit) int { return cmp.Or(cmp.Compare(a.from, b.from), cmp.Compare(a.to, b.to)) })
	size := len(source)
	for _, e := range w.edits {
		size += len(e.text)
	}
	result, done := make([]byte, 0, size), 0
	for _, e := range w.edits {
		result = append(result, source[done:max(done, e.from)]...)
		if e.isLines && len(result) > 0 && result[len(result)-1] != '\n' {
			result = append(result, w.newline...)
		}
		result = append(result, e.text...)
		done = max(done, e.to)
	}
	return append(result, source[done:]...)
}
