package text

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"
	"github.com/dwarfgen/dwarfgen/internal/srcpath"
	"github.com/dwarfgen/dwarfgen/linetable"
)

// ptx is the syntax of NVIDIA's ptxas.
type ptx struct {
	// linesOnly says that ptxas will read no entries, so the rows have to carry the inlined calls.
	linesOnly bool
	version   ptxVersion
	source    []byte
	globals   ptxNames
	functions []*ptxFunction // as in the listing

	// For renaming symbols. They are filled in when they are first needed.
	symbols        map[string][]*ptxDeclaration
	symbolSuffix   string
	renamedSymbols int
}

// ptxVersion is ten times the major number of a PTX version, plus the minor.
type ptxVersion int

const (
	firstWithLines    ptxVersion = 40 // before it, ptxas ignores .loc unless it is given -lineinfo
	firstWithInlining ptxVersion = 70 // brought inlined_at and labels in sections
)

var ptxSpelling = spelling{labelPrefix: "$L__", data: [9]string{1: ".b8", 2: ".b16", 4: ".b32", 8: ".b64"}, comments: []string{"//"}}

func (*ptx) spelling() *spelling { return &ptxSpelling }

// ptxWriter prints the debug information of PTX.
type ptxWriter struct {
	*writer
	*ptx
	callees     []string
	calleeIndex map[string]int
	warned      bool // of lost calls

	// Of the current function.
	kernel *Kernel
	call   record.ScopeID // that of the last row; 0 outside inlined calls
	last   linetable.Row  // the last one with a line
}

func (p *ptx) write(out *writer) {
	w := &ptxWriter{writer: out, ptx: p, calleeIndex: map[string]int{}}
	if p.linesOnly {
		w.Sections = nil
		w.warnOfLinesOnly()
	}
	for _, f := range p.functions {
		f.hoist(out)
	}
	p.globals.rename(out)
	for _, f := range p.functions {
		f.rename(out)
		if in := f.addMoves(out); in != nil {
			w.Warnf(record.Site{}.OnLine(in.line), record.Unsupported, "cuda-gdb will not find the variables in the registers that this %s writes", in.opcode)
		}
	}
	for i, labelled := range w.labelsInUse() {
		w.annotate(i, labelled)
	}
	w.separateUndescribed()
	w.printFiles()
	w.linef("\t%s", signature)
	w.printSections()
	w.insertAt(len(p.source))
}

func (w *ptxWriter) warnOfLinesOnly() {
	if w.version < firstWithLines {
		w.Warnf(record.Site{}, record.Unsupported, "before PTX version 4.0, ptxas writes the lines only if it is given -lineinfo")
	}
	if i := slices.IndexFunc(w.Files, func(f linetable.File) bool { return f.MD5 != [16]byte{} }); i >= 0 && w.m.Version >= 5 {
		w.Warnf(record.Site{}, record.Unsupported, "PTX has no room for source text or checksums, such as those of %q", w.Files[i].Name)
	}
}

// annotate gives a kernel its rows and labels.
func (w *ptxWriter) annotate(kernel int, labelled []bool) {
	w.kernel, w.call, w.last = &w.Kernels[kernel], 0, linetable.Row{}
	f := w.functions[w.kernel.index]
	rows, places := w.kernel.Rows, f.places
	if w.linesOnly && !w.kernel.IsKept && !f.isCalled && w.version >= firstWithInlining && w.mixesFiles(rows) {
		w.Warnf(record.Site{Scope: record.ScopeID(rows[0].Scope)}, record.Unsupported,
			"the function's own lines are in several files, so with lines only ptxas may give an inlined call the wrong one")
	}
	for offset, hasLabel := range labelled {
		if hasLabel {
			w.out = append(w.appendLabel(w.out, placeOf(kernel, offset)), ':')
			w.print(w.newline)
		}
		if offset == 0 && w.kernel.IsKept {
			w.keepOpening(f.opening, rows[0])
		}
		for ; len(rows) > 0 && int(rows[0].Address) == offset; rows = rows[1:] {
			w.row(&rows[0])
		}
		w.insertAt(places[min(offset, len(places)-1)])
	}
}

// keepOpening prints a function's first row as the text had it, unless the entry row says the same.
func (w *ptxWriter) keepOpening(old OldRow, entry linetable.Row) {
	id, isKnown := w.OldFiles[old.File]
	if old.Line != 0 && old.Call == nil && isKnown && (old.Line != entry.Line || w.FileNumbers.Number(id) != entry.File) {
		w.loc(record.Position{File: record.FileID(w.FileNumbers.Number(id)), Line: old.Line, Column: old.Column}, 0)
	}
}

// separateUndescribed gives each .func that is not described a row in a file named <unknown>.
// When it optimises, ptxas appends a .func to the kernel that calls it. The code would
// then continue the kernel's last row, and ptxas writes no row for line 0.
func (w *ptxWriter) separateUndescribed() {
	if !w.linesOnly || w.m.Keep {
		return
	}
	isDescribed := make([]bool, len(w.functions))
	for i := range w.Kernels {
		isDescribed[w.Kernels[i].index] = true
	}
	unknown := record.FileID(len(w.Files) + 1)
	for i, f := range w.functions {
		if f.isCalled && !isDescribed[i] && len(f.Lines) > 0 {
			w.loc(record.Position{File: unknown, Line: 1}, 0)
			w.insertAt(f.places[0])
			w.Files = append(w.Files[:unknown-1], linetable.File{Name: "<unknown>"})
		}
	}
}

func (w *ptxWriter) printFiles() {
	for i, file := range w.Files {
		path := file.Name
		// ptxas writes no compilation directory of its own, and with lines only it drops ours.
		if w.linesOnly {
			path = InDirectory(w.m.Directory, path)
		}
		spelled := ptxPath(path)
		if spelled != path {
			w.Warnf(record.Site{}, record.Unsupported, "PTX cannot hold the file name %q, so it is written as %q", path, spelled)
		}
		w.linef("\t.file %d \"%s\"", i+1, spelled)
	}
}

// IsAbsolute reports whether a file's name does not depend on a directory. One such as <stdin> does not.
func IsAbsolute(path string) bool { return srcpath.IsAbsolute(path) || strings.HasPrefix(path, "<") }

// InDirectory returns the path of a file whose name may be relative to a directory.
func InDirectory(directory, name string) string {
	if IsAbsolute(name) {
		return name
	}
	return srcpath.Join(directory, name)
}

// UnspellableDirectory returns the directories of a path up to the last whose name PTX cannot hold, or "".
func UnspellableDirectory(path string) string {
	parts := strings.Split(path, "/")
	for n := len(parts) - 1; n > 0; n-- {
		if ptxPath(parts[n-1]) != parts[n-1] {
			return strings.Join(parts[:n], "/")
		}
	}
	return ""
}

// ptxPath escapes, as URLs do, the bytes that a PTX string cannot hold. PTX has no
// escapes. A separator at the end would leave an empty name, which ends ptxas's table early.
func ptxPath(path string) string {
	var spelled []byte
	for i, c := range []byte(path) {
		if c < ' ' || c > '~' || c == '"' || (c == '\\' || c == '/') && i == len(path)-1 {
			spelled = fmt.Appendf(spelled, "%%%02X", c)
		} else {
			spelled = append(spelled, c)
		}
	}
	return string(spelled)
}

func (w *ptxWriter) row(row *linetable.Row) {
	var call record.ScopeID
	// Beside entries, inlined_at would make compute-sanitizer show the line of a fault's outermost call.
	if w.linesOnly {
		call = w.m.CallAround(record.ScopeID(row.Scope))
	}
	if call != 0 && (w.version < firstWithInlining || w.functions[w.kernel.index].isCalled && !w.kernel.IsKept) {
		w.warnOfLostCalls(call)
		call = 0
	}
	if !w.kernel.IsKept { // whose rows are as the text had them
		w.checkFile(row)
	}
	if call != w.call {
		w.announce(call)
		w.call = call
	}
	w.loc(record.Position{File: record.FileID(row.File), Line: row.Line, Column: row.Column}, call)
}

// warnOfLostCalls warns once. A row names its call by the number of an earlier row, and
// where ptxas appends a .func to a kernel, it writes a row that it does not count.
func (w *ptxWriter) warnOfLostCalls(call record.ScopeID) {
	switch at := (record.Site{Scope: call}); {
	case w.warned:
	case w.version < firstWithInlining:
		w.Warnf(at, record.Unsupported, "inlined calls are left out: with lines only, they need PTX version 7.0")
	default:
		w.Warnf(at, record.Unsupported, "inlined calls are left out of each .func: with lines only, ptxas would give them wrong callers")
	}
	w.warned = true
}

// checkFile warns where ptxas will give a row the file of the one before.
func (w *ptxWriter) checkFile(row *linetable.Row) {
	if row.Line == 0 { // it makes no row
		return
	}
	if w.last.Line == row.Line && w.last.File != row.File {
		w.Warnf(record.Site{Scope: record.ScopeID(row.Scope)}.At(record.Offset(row.Address)), record.Unsupported,
			"ptxas starts a row only where the line number changes, so line %d of %q is shown as that of %q before it",
			row.Line, w.Files[row.File-1].Name, w.Files[w.last.File-1].Name)
	}
	w.last = *row
}

// mixesFiles reports whether a function has inlined calls, and its own lines and calls are
// in several files. With inlined_at, ptxas then gives some rows the wrong file.
func (w *ptxWriter) mixesFiles(rows []linetable.Row) bool {
	var first record.FileID
	hasOthers, hasCall := false, false
	for i := range rows {
		if rows[i].Line == 0 {
			continue
		}
		file := record.FileID(rows[i].File)
		for call := w.m.CallAround(record.ScopeID(rows[i].Scope)); call != 0; call = w.m.CallAround(w.m.Scopes.At(call).Parent) {
			file, hasCall = w.callPosition(call).File, true
		}
		first = cmp.Or(first, file)
		hasOthers = hasOthers || file != first
	}
	return hasOthers && hasCall
}

// announce prints the position of a call, after those of the calls around it.
// ptxas takes inlined_at to mean the last directive with that position.
func (w *ptxWriter) announce(call record.ScopeID) {
	if call != 0 {
		outer := w.m.CallAround(w.m.Scopes.At(call).Parent)
		w.announce(outer)
		w.loc(w.callPosition(call), outer)
	}
}

// callPosition returns the position of a call, with the file's number in place of its id.
func (w *ptxWriter) callPosition(call record.ScopeID) record.Position {
	pos := w.m.Scopes.At(call).Pos
	pos.File = record.FileID(w.FileNumbers.Number(pos.File))
	return pos
}

func (w *ptxWriter) position(pos record.Position) {
	w.number(' ', uint64(pos.File))
	w.number(' ', uint64(pos.Line))
	w.number(' ', uint64(pos.Column))
}

func (w *ptxWriter) loc(pos record.Position, call record.ScopeID) {
	w.print("\t.loc")
	w.position(pos)
	if call != 0 {
		name := w.m.FunctionOf(w.m.Scopes.At(call).Callee).Name
		index, known := w.calleeIndex[name]
		if !known {
			index = len(w.callees)
			w.calleeIndex[name] = index
			w.callees = append(w.callees, name)
		}
		w.out = fmt.Appendf(w.out, ", function_name %sname%d, inlined_at", w.prefix, index)
		w.position(w.callPosition(call))
	}
	w.print(w.newline)
}

func (w *ptxWriter) printSections() {
	section := func(name string, contents func()) {
		w.linef("\t.section %s", name)
		w.linef("\t{")
		contents()
		w.linef("\t}")
	}
	for _, s := range w.Sections {
		section(s.Name, func() { w.data(&s) })
	}
	if len(w.callees) > 0 {
		section(".debug_str", func() {
			for i, name := range w.callees {
				w.linef("%sname%d:", w.prefix, i)
				w.bytes(append([]byte(name), 0))
			}
		})
	}
}
