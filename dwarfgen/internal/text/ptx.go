package text

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/encode"
	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"
	"github.com/dwarfgen/dwarfgen/linetable"
)

// ptx is the syntax of NVIDIA's ptxas.
type ptx struct {
	linesOnly bool
	version   ptxVersion
	function  ptxFunction

	// With lines only, ptxas reads no entries, so the rows carry the inlined calls.
	call        record.ScopeID // that of the last row; 0 outside inlined calls
	callees     []string
	calleeIndex map[string]int
	warned      bool
}

// ptxVersion is ten times the major number of a PTX version, plus the minor.
type ptxVersion int

// firstWithInlining is the version that brought inlined_at and labels in sections.
const firstWithInlining ptxVersion = 70

var ptxSpelling = spelling{labelPrefix: "$L__", data: [9]string{1: ".b8", 2: ".b16", 4: ".b32", 8: ".b64"}}

func (*ptx) spelling() *spelling { return &ptxSpelling }

func (p *ptx) files(w *writer, files []linetable.File) {
	for i, file := range files {
		path := file.Name
		// ptxas writes no compilation directory of its own, and with lines only it drops ours.
		if p.linesOnly && w.m.Directory != "" && !isAbsolute(path) {
			path = strings.TrimSuffix(w.m.Directory, "/") + "/" + path
		}
		spelled := ptxPath(path)
		if spelled != path {
			w.Warnf(record.Site{}, record.Unsupported, "PTX cannot hold the file name %q, so it is written as %q", path, spelled)
		}
		w.linef("\t.file %d \"%s\"", i+1, spelled)
	}
}

// isAbsolute goes by the spelling, since the text may be for another system.
func isAbsolute(path string) bool {
	return strings.IndexAny(path, `/\<`) == 0 || strings.Index(path, ":") == 1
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

func (p *ptx) row(w *writer, row *linetable.Row) {
	var call record.ScopeID
	if p.linesOnly {
		call = callAround(w.m, record.ScopeID(row.Scope))
	}
	if call != 0 && (p.version < firstWithInlining || w.current.isCalled) {
		p.warnOfLostCalls(w, call)
		call = 0
	}
	p.checkFile(w, row, call)
	if call != p.call {
		p.announce(w, call)
		p.call = call
	}
	p.loc(w, record.Position{File: record.FileID(row.File), Line: row.Line, Column: row.Column}, call)
}

// warnOfLostCalls warns once. A row names its call by the number of an earlier row, and
// where ptxas appends a .func to a kernel, it writes a row that it does not count.
func (p *ptx) warnOfLostCalls(w *writer, call record.ScopeID) {
	switch at := (record.Site{Scope: call}); {
	case p.warned:
	case p.version < firstWithInlining:
		w.Warnf(at, record.Unsupported, "inlined calls are left out: with lines only, they need PTX version 7.0")
	default:
		w.Warnf(at, record.Unsupported, "inlined calls are left out of each .func: with lines only, ptxas would give them wrong callers")
	}
	p.warned = true
}

// ptxFunction is what has been printed of the current function.
type ptxFunction struct {
	id   record.FunctionID
	last linetable.Row // the last one with a line
	// Of the positions outside inlined code: their first file, and whether another followed.
	file               record.FileID
	hasOthers, hasCall bool
}

// checkFile warns where ptxas will give a position the file of another.
func (p *ptx) checkFile(w *writer, row *linetable.Row, call record.ScopeID) {
	at, f := record.Site{Scope: record.ScopeID(row.Scope)}, &p.function
	if id := w.m.Scopes.At(at.Scope).Function; id != f.id {
		*f = ptxFunction{id: id}
	}
	if row.Line == 0 { // it makes no row
		return
	}
	if f.last.Line == row.Line && f.last.File != row.File {
		w.Warnf(at, record.Unsupported, "ptxas starts a row only where the line number changes, so line %d of %q is shown as that of %q before it",
			row.Line, w.Files[row.File-1].Name, w.Files[f.last.File-1].Name)
	}
	f.last = *row
	file, warned := record.FileID(row.File), f.hasOthers && f.hasCall
	for ; call != 0; call = callAround(w.m, w.m.Scopes.At(call).Parent) {
		file, f.hasCall = w.callPosition(call).File, true
	}
	f.file = cmp.Or(f.file, file)
	f.hasOthers = f.hasOthers || file != f.file
	if f.hasOthers && f.hasCall && !warned {
		w.Warnf(at, record.Unsupported, "the function's own lines are in several files, so with lines only ptxas may give an inlined call the wrong one")
	}
}

// callAround returns the innermost inlined call that a scope is or lies in, or 0.
func callAround(m *record.Module, id record.ScopeID) record.ScopeID {
	for id != 0 && m.Scopes.At(id).Kind != record.InlinedSubroutine {
		id = m.Scopes.At(id).Parent
	}
	return id
}

// announce prints the position of a call, after those of the calls around it.
// ptxas takes inlined_at to mean the last directive with that position.
func (p *ptx) announce(w *writer, call record.ScopeID) {
	if call != 0 {
		outer := callAround(w.m, w.m.Scopes.At(call).Parent)
		p.announce(w, outer)
		p.loc(w, w.callPosition(call), outer)
	}
}

// callPosition returns the position of a call, with the file's number in place of its id.
func (w *writer) callPosition(call record.ScopeID) record.Position {
	pos := w.m.Scopes.At(call).Pos
	pos.File = record.FileID(w.FileNumbers.Number(pos.File))
	return pos
}

func (p *ptx) loc(w *writer, pos record.Position, call record.ScopeID) {
	if call == 0 {
		w.linef("\t.loc %d %d %d", pos.File, pos.Line, pos.Column)
		return
	}
	at, name := w.callPosition(call), w.m.FunctionOf(w.m.Scopes.At(call).Callee).Name
	index, known := p.calleeIndex[name]
	if !known {
		if p.calleeIndex == nil {
			p.calleeIndex = map[string]int{}
		}
		index = len(p.callees)
		p.calleeIndex[name] = index
		p.callees = append(p.callees, name)
	}
	w.linef("\t.loc %d %d %d, function_name %sname%d, inlined_at %d %d %d", pos.File, pos.Line, pos.Column, w.prefix, index, at.File, at.Line, at.Column)
}

func (p *ptx) sections(w *writer, all []encode.TextSection) {
	section := func(name string, contents func()) {
		w.linef("\t.section %s", name)
		w.linef("\t{")
		contents()
		w.linef("\t}")
	}
	if !p.linesOnly {
		for _, s := range all {
			section(s.Name, func() { w.data(&s, func(name string) string { return name }) })
		}
	}
	if len(p.callees) > 0 {
		section(".debug_str", func() {
			for i, name := range p.callees {
				w.linef("%sname%d:", w.prefix, i)
				w.bytes(append([]byte(name), 0))
			}
		})
	}
}
