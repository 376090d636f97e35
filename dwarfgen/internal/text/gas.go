package text

import (
	"bytes"
	"fmt"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/encode"
	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"
	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/linetable"
)

const frameSection = ".debug_frame"

// gas is the syntax of GNU as, which llvm-mc and clang read too.
type gas struct {
	comment byte // see gasLexer
	// onlyLLVM says that GNU as does not know the target, so that its faults need no care.
	onlyLLVM    bool
	isDescribed map[string]bool // by symbol

	source    []byte
	functions []*gasFunction
	symbols   gasSymbols
	// The text's own call frames stay, unless ours take their place.
	oldFrames, cfiSections []gasStatement
}

var gasSpelling = spelling{labelPrefix: ".L", data: [9]string{1: ".byte", 2: ".short", 4: ".long", 8: ".quad"}}

func newGAS(m *record.Module, l *Listing) *gas {
	g := &gas{comment: '#', isDescribed: map[string]bool{}, source: l.source, symbols: gasSymbols{}}
	if m.Spec.Syntax == arch.SyntaxAMDGPU {
		g.comment, g.onlyLLVM = ';', true
	}
	for _, k := range m.Kernels.All() {
		g.isDescribed[k.Name] = true
	}
	return g
}

func (*gas) spelling() *spelling { return &gasSpelling }

func (g *gas) files(w *writer, files []linetable.File) {
	contents := func(linetable.File) string { return "" }
	if w.m.Version >= 5 && len(files) > 0 {
		contents = g.contentsOf(w, files)
		// File 0 asks for a table of version 5. llvm-mc refuses a file 1 that is spelled the same.
		directory, base := path.Split(files[0].Name)
		w.linef("\t.file 0 %s %s%s", gasString(w.m.Directory), gasString(directory+"./"+base), contents(files[0]))
	}
	for i, file := range files {
		w.linef("\t.file %d %s%s", i+1, gasString(file.Name), contents(file))
	}
}

// contentsOf returns a function that spells the checksum and the text of one of files.
func (g *gas) contentsOf(w *writer, files []linetable.File) func(linetable.File) string {
	hasSum := func(f linetable.File) bool { return f.MD5 != [16]byte{} }
	if i := slices.IndexFunc(files, hasSum); i >= 0 && !g.onlyLLVM {
		w.Warnf(record.Site{}, record.Unsupported,
			"source text and checksums, such as those of %q, are left out: GNU as refuses the one and reverses the other", files[i].Name)
	}
	allHaveSums := !slices.ContainsFunc(files, func(f linetable.File) bool { return !hasSum(f) })
	return func(f linetable.File) (operands string) {
		if g.onlyLLVM && allHaveSums {
			operands = fmt.Sprintf(" md5 0x%x", f.MD5)
		}
		if g.onlyLLVM && f.Source != "" {
			operands += " source " + gasString(f.Source)
		}
		return operands
	}
}

// gasString quotes s, so that nothing in it can end the string or the line.
func gasString(s string) string {
	quoted := []byte{'"'}
	for _, c := range []byte(s) {
		if c < ' ' || c > '~' || c == '"' || c == '\\' {
			quoted = fmt.Appendf(quoted, `\%03o`, c)
		} else {
			quoted = append(quoted, c)
		}
	}
	return string(append(quoted, '"'))
}

func (*gas) row(w *writer, row *linetable.Row) {
	column := row.Column
	if column > math.MaxUint16 { // which llvm-mc and its readers would cut to 16 bits
		column = 0
	}
	flags := " is_stmt 0"
	if row.IsStmt {
		flags = " is_stmt 1"
	}
	if row.PrologueEnd {
		flags += " prologue_end"
	}
	if row.EpilogueBegin {
		flags += " epilogue_begin"
	}
	if row.Discriminator != 0 {
		flags += fmt.Sprint(" discriminator ", row.Discriminator)
	}
	w.linef("\t.loc %d %d %d%s", row.File, row.Line, column, flags)
}

func (g *gas) sections(w *writer, all []encode.TextSection) {
	g.finishFunctions(w)
	if i := slices.IndexFunc(all, func(s encode.TextSection) bool { return s.Name == frameSection }); i >= 0 {
		g.cutOldFrames(w, &all[i])
	}
	w.Symbols = slices.Clone(w.Symbols)
	for i, name := range w.Symbols {
		w.Symbols[i] = g.symbols[name].spelling
	}
	for _, s := range all {
		if s.Name == ".debug_str" {
			w.linef("\t.section %s,\"MS\",@progbits,1", s.Name)
		} else {
			w.linef("\t.section %s,\"\",@progbits", s.Name)
		}
		// Registers change with an instruction, and not with the padding after it.
		// A scope starts after the padding, or its breakpoint might never be met.
		w.beforePadding = s.Name == frameSection || strings.HasPrefix(s.Name, ".debug_loc")
		// A linker that merges strings follows an offset from a section, but not one from a label.
		w.data(&s, func(name string) string { return name })
	}
	w.linef("\t.section .debug_line,\"\",@progbits")
}

// finishFunctions warns of instructions that get no row of their own, and keeps
// a function that is not described from continuing the row before it.
func (g *gas) finishFunctions(w *writer) {
	for _, f := range g.functions {
		described := g.isDescribed[f.Name]
		if described && f.inner != nil && !g.isDescribed[f.inner.Name] {
			w.Warnf(record.Site{}, record.Unsupported, "%q interrupts %q from another section, so it has no lines: "+
				"describe it as a function of its own", f.inner.Name, f.Name)
		}
		if described && f.foldedLine != 0 {
			w.Warnf(record.Site{}, record.Unsupported, "line %d of the text is in a conditional or repeated block, "+
				"where no label can go: each such block of %q counts as its first instruction", f.foldedLine, f.Name)
		}
		if !described && len(f.Places) > 0 && f.before != nil && g.isDescribed[f.before.Name] && len(w.Files) > 0 {
			g.row(w, &linetable.Row{File: 1})
			w.insertAt(f.Places[0].At)
		}
	}
}

// cutOldFrames makes sure that .debug_frame has only our entry for a function. It
// leaves .eh_frame as it is: exceptions need that, and debuggers prefer .debug_frame.
func (g *gas) cutOldFrames(w *writer, ours *encode.TextSection) {
	cuts := Listing{source: g.source}
	old, feedsDebugFrame := g.oldFrames, false
	for _, s := range g.cfiSections {
		switch {
		case !bytes.Contains(s.operands, []byte(frameSection)):
		case bytes.Contains(s.operands, []byte(".eh_frame")):
			w.edits = append(w.edits, edit{from: s.from, to: s.to, text: []byte(".cfi_sections .eh_frame")})
		default:
			feedsDebugFrame = true
		}
	}
	hasOurs := map[string]bool{}
	for _, field := range ours.Fields {
		if w.isCode(field.To) {
			hasOurs[w.Functions[field.To.Symbol-1].Name] = true
		}
	}
	for _, f := range g.functions {
		if feedsDebugFrame && hasOurs[f.Name] {
			old = append(old, f.cfi...)
		}
	}
	for _, s := range old {
		cuts.cut(s.from, s.to)
	}
	w.edits = append(w.edits, cuts.edits...)
}
