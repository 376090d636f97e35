package text

import (
	"bytes"
	"fmt"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/encode"
	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"
	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/resolve"
	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/lazy"
	"github.com/dwarfgen/dwarfgen/linetable"
)

const (
	frameSection   = ".debug_frame"
	gasLineSection = `.debug_line,"",@progbits`
)

// gas is the syntax of GNU as, which llvm-mc and clang read too.
type gas struct {
	words   spelling
	comment byte // see gasLexer
	// onlyLLVM says that GNU as does not know the target, so that its faults need no care.
	onlyLLVM bool
	version  int // of DWARF
	// By symbol: the module's kernels, and those of them that were given instructions.
	isDescribed, hasInstructions map[string]bool

	functions []*gasFunction // as in the listing
	symbols   gasSymbols
	strays    []gasStray
	// straySubsections are the subsections, other than 0, that hold such code.
	straySubsections []*gasSection
	oldRows          []*gasOldRow
	end              int // of what the assembler reads
	// The text's own call frames stay, unless ours take their place.
	oldFrames   []edit
	cfiSections []gasStatement
}

func newGAS(m *record.Module) *gas {
	g := &gas{comment: '#', version: m.Version, isDescribed: map[string]bool{}, hasInstructions: map[string]bool{}, symbols: gasSymbols{}}
	if m.Spec.Syntax == arch.SyntaxAMDGPU {
		g.comment, g.onlyLLVM = ';', true
	}
	g.words = spelling{labelPrefix: ".L", data: [9]string{1: ".byte", 2: ".short", 4: ".long", 8: ".quad"}, comments: []string{string(g.comment), "//"}}
	for id, k := range m.Kernels.All() {
		g.isDescribed[k.Name], g.hasInstructions[k.Name] = true, m.KernelFunction(id).HasInstructions()
	}
	return g
}

func (g *gas) spelling() *spelling { return &g.words }

// gasWriter prints the debug information of assembly.
type gasWriter struct {
	*writer
	*gas
	branchEnds map[*gasPoint]string // the labels that have been put at the ends of branches
	// aliases define the labels that could not be put in the code, or lie in a branch that was not taken.
	aliases []string
}

func (g *gas) write(out *writer) {
	w := &gasWriter{writer: out, gas: g, branchEnds: map[*gasPoint]string{}}
	w.printFiles()
	w.insertAt(0) // a file must be named before its first .loc
	w.blankStrays()
	w.keepOldRows()
	for i, labelled := range w.labelsInUse() {
		w.placeLabels(i, labelled)
		if !w.Kernels[i].IsKept {
			w.placeRows(&w.Kernels[i])
		}
	}
	if i := slices.IndexFunc(w.Sections, func(s encode.TextSection) bool { return s.Name == frameSection }); i >= 0 {
		w.cutOldFrames(&w.Sections[i])
	}
	w.linef("\t%s", signature)
	w.blankSubsections()
	for _, alias := range w.aliases {
		w.linef("%s", alias)
	}
	w.printSections()
	w.insertAt(g.end)
}

func (w *gasWriter) printFiles() {
	files, contents := w.Files, func(linetable.File) string { return "" }
	if w.m.Version >= 5 && len(files) > 0 {
		contents = w.contentsOf(files)
		// File 0 asks for a table of version 5. llvm-mc refuses a file 1 that is spelled the same.
		directory, base := path.Split(files[0].Name)
		w.linef("\t.file 0 %s %s%s", gasString(w.m.Directory), gasString(directory+"./"+base), contents(files[0]))
	}
	for i, file := range files {
		// Without a file 0, clang still writes a table of version 5, and gives it the directory that it runs in.
		if w.m.Version < 5 && IsAbsolute(w.m.Directory) {
			file.Name = InDirectory(w.m.Directory, file.Name)
		}
		w.linef("\t.file %d %s%s", i+1, gasString(file.Name), contents(file))
	}
}

// contentsOf returns a function that spells the checksum and the text of one of files.
func (w *gasWriter) contentsOf(files []linetable.File) func(linetable.File) string {
	hasSum := func(f linetable.File) bool { return f.MD5 != [16]byte{} }
	if i := slices.IndexFunc(files, hasSum); i >= 0 && !w.onlyLLVM {
		w.Warnf(record.Site{}, record.Unsupported,
			"source text and checksums, such as those of %q, are left out: GNU as refuses the one and reverses the other", files[i].Name)
	}
	allHaveSums := !slices.ContainsFunc(files, func(f linetable.File) bool { return !hasSum(f) })
	return func(f linetable.File) (operands string) {
		if w.onlyLLVM && allHaveSums {
			operands = fmt.Sprintf(" md5 0x%x", f.MD5)
		}
		if w.onlyLLVM && f.Source != "" {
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

func (w *gasWriter) row(row *linetable.Row) {
	column := row.Column
	if column > math.MaxUint16 { // which llvm-mc and its readers would cut to 16 bits
		column = 0
	}
	flags := isStmtOperand(row.IsStmt)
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
	if row.Line == 0 && !w.onlyLLVM {
		// GNU as writes a row of line 0 only for a label. A number can be a label many times over.
		for _, line := range [...]string{".ifdef .gasversion.", "\t.loc_mark_labels 1", "19700101:", "\t.loc_mark_labels 0", ".endif"} {
			w.linef("%s", line)
		}
	}
}

func isStmtOperand(isStmt bool) string {
	if isStmt {
		return " is_stmt 1"
	}
	return " is_stmt 0"
}

// blankStrays gives line 0 to the code that has no row.
func (w *gasWriter) blankStrays() {
	getsOurs := map[*Function]bool{}
	for i := range w.Kernels {
		getsOurs[w.Kernels[i].Function] = !w.Kernels[i].IsKept
	}
	for _, stray := range w.strays {
		if len(w.Files) > 0 && (stray.function == nil || !getsOurs[&stray.function.Function]) {
			w.row(&linetable.Row{File: 1})
			w.insertAt(stray.at)
		}
	}
}

// blankSubsections does that for subsections, by a row at the end of subsection 0. llvm-mc
// writes rows in the order of the text, so one in the subsection itself would be out of order.
func (w *gasWriter) blankSubsections() {
	for _, section := range w.straySubsections {
		inZero, inOther := false, false
		for i := range w.Kernels {
			if own := w.functions[w.Kernels[i].index].section; own.whole() == section.whole() {
				inZero, inOther = inZero || own.subsection == "", inOther || own.subsection != ""
			}
		}
		if inZero && !inOther && section.operands != "" {
			w.within(&gasSection{operands: section.operands}, func() {
				w.row(&linetable.Row{File: 1})
				w.linef("\t.loc 1 0") // makes llvm-mc write the row before it
			})
		}
	}
}

// gasView is the operand of .loc by which GNU as counts the rows at one address for gcc's location lists.
var gasView = lazy.Regexp(`\s+view\s+\S+`)

// keepOldRows gives the text's own .loc directives our file numbers, and cuts those that are not kept.
func (w *gasWriter) keepOldRows() {
	for _, row := range w.oldRows {
		if !row.isWanted {
			w.edits = append(w.edits, w.listing.cut(row.from, row.to))
			continue
		}
		length := gasSymbolLength(row.operands)
		number, err := strconv.ParseUint(string(row.operands[:length]), 0, 32)
		file, isKnown := w.OldFiles[number]
		if err != nil || !isKnown {
			w.Failf(record.Site{}.OnLine(row.line), record.Invalid, "this .loc cannot be kept: it does not start with the number of a .file in the text")
			return
		}
		rest := string(gasView().ReplaceAll(row.operands[length:], nil))
		// The flag lasts from one .loc to the next, and one of ours may have come between.
		if !strings.Contains(rest, "is_stmt") && !row.isInMacro {
			rest += isStmtOperand(row.isStmt)
		}
		w.replace(row.from, row.to, fmt.Sprint(".loc ", w.FileNumbers.Number(file), rest))
	}
}

// placeRows gives a kernel its rows.
func (w *gasWriter) placeRows(k *Kernel) {
	f, rows := w.functions[k.index], k.Rows
	if f.inner != nil && !w.isDescribed[f.inner.Name] && (!f.inner.HadLines || !w.m.Keep) {
		w.Warnf(record.Site{}, record.Unsupported, "%q interrupts %q from another section, so it has no lines: "+
			"describe it as a function of its own", f.inner.Name, f.Name)
	}
	var current linetable.Row
	for offset := range f.places {
		place := &f.places[offset]
		isNeeded := current.File != 0 && place.afterBorder
		for ; len(rows) > 0 && int(rows[0].Address) == offset; rows = rows[1:] {
			current, isNeeded = rows[0], true
			// A row that another follows at once belongs with the label: before padding, and outside a repeated block.
			if len(rows) > 1 && rows[1].Address == current.Address && !f.startsInMacro && place.label.section == nil {
				w.row(&current)
				w.insertAt(place.label.at)
			}
		}
		if !isNeeded {
			continue
		}
		// The line's first row may lie in a branch that is not taken.
		if place.label.branchEnd != nil && current.Role&linetable.KeepIsStmt == 0 && current.Line != 0 {
			current.IsStmt = true
		}
		w.within(place.label.section, func() {
			w.row(&current)
			if place.holdsRow {
				w.row(&linetable.Row{File: current.File, Line: current.Line, Column: current.Column})
			}
		})
		w.insertAt(place.row)
		current.PrologueEnd, current.EpilogueBegin = false, false
	}
}

const paddingSuffix = "_padding"

// placeLabels gives a kernel the labels that the sections use.
func (w *gasWriter) placeLabels(kernel int, labelled []bool) {
	f := w.functions[w.Kernels[kernel].index]
	for offset, hasLabel := range labelled {
		if !hasLabel {
			continue
		}
		name := string(w.appendLabel(nil, placeOf(kernel, offset)))
		if _, isRepeated := f.RepeatAround(record.Offset(offset)); isRepeated {
			w.Failf(record.Site{}.OnLine(f.Lines[offset]), record.Unsupported, "a call-frame rule starts within a repeated block, where no label can go")
		}
		switch {
		case offset >= len(f.places):
			w.define(name, f.end)
		case offset == 0 && f.startsInMacro:
			w.aliases = append(w.aliases, fmt.Sprintf("\t.set %s, %s", name, f.spelling))
		default:
			if padding := f.places[offset].padding; padding != nil {
				w.define(name+paddingSuffix, padding)
			}
			w.define(name, &f.places[offset].label)
		}
	}
}

// within prints in a section that is not the current one. For nil, it prints in the current one.
func (w *gasWriter) within(section *gasSection, contents func()) {
	if section == nil || section.operands == "" {
		contents()
		return
	}
	w.linef("\t.pushsection %s", section.operands)
	if section.subsection != "" {
		w.linef("\t.subsection %s", section.subsection)
	}
	contents()
	w.linef("\t.popsection")
}

// define puts a label in the code.
func (w *gasWriter) define(name string, point *gasPoint) {
	w.within(point.section, func() { w.linef("%s:", name) })
	w.insertAt(point.at)
	end := point.branchEnd
	if end == nil {
		return
	}
	if w.branchEnds[end] == "" {
		w.branchEnds[end] = fmt.Sprint(w.prefix, "branch", len(w.branchEnds))
		w.define(w.branchEnds[end], end)
	}
	w.aliases = append(w.aliases, ".ifndef "+name, "\t.set "+name+", "+w.branchEnds[end], ".endif")
}

func (w *gasWriter) printSections() {
	w.Symbols = slices.Clone(w.Symbols)
	for i, name := range w.Symbols {
		w.Symbols[i] = w.symbols[name].spelling
	}
	beforePadding := func(a resolve.Address) string {
		if places := w.functions[w.Kernels[a.Symbol-1].index].places; a.Offset < uint64(len(places)) && places[a.Offset].padding != nil {
			return paddingSuffix
		}
		return ""
	}
	for _, s := range w.Sections {
		if s.Name == ".debug_str" {
			w.linef("\t.section %s,\"MS\",@progbits,1", s.Name)
		} else {
			w.linef("\t.section %s,\"\",@progbits", s.Name)
		}
		// Registers change with an instruction, and not with the padding after it.
		// A scope starts after the padding, or its breakpoint might never be met.
		w.suffix = nil
		if s.Name == frameSection || strings.HasPrefix(s.Name, ".debug_loc") {
			w.suffix = beforePadding
		}
		w.data(&s)
	}
	w.linef("\t.section %s", gasLineSection)
}

// cutOldFrames makes sure that .debug_frame has only our entry for a function. It
// leaves .eh_frame as it is: exceptions need that, and debuggers prefer .debug_frame.
func (w *gasWriter) cutOldFrames(ours *encode.TextSection) {
	w.edits = append(w.edits, w.oldFrames...)
	feedsDebugFrame := false
	for _, s := range w.cfiSections {
		switch {
		case !bytes.Contains(s.operands, []byte(frameSection)):
		case bytes.Contains(s.operands, []byte(".eh_frame")) && s.to != 0:
			w.replace(s.from, s.to, ".cfi_sections .eh_frame")
		default:
			feedsDebugFrame = true
		}
	}
	isCut := map[*gasFunction]bool{}
	for _, field := range ours.Fields {
		if !feedsDebugFrame || !w.isCode(field.To) {
			continue
		}
		f := w.functions[w.Kernels[field.To.Symbol-1].index]
		if f.cfiMacroLine != 0 {
			w.Failf(record.Site{}.OnLine(f.cfiMacroLine), record.Conflict, "a macro gives %q call-frame rules for .debug_frame, so ours cannot replace them", f.Name)
		}
		for i := 0; i < len(f.cfi) && !isCut[f]; i++ {
			w.edits = append(w.edits, w.listing.cut(f.cfi[i].from, f.cfi[i].to))
		}
		isCut[f] = true
	}
}
