package check

import (
	"debug/dwarf"
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/inspect/internal/model"
	"github.com/dwarfgen/dwarfgen/internal/dw"
	"github.com/dwarfgen/dwarfgen/internal/dwarfread"
)

// This file looks for valid DWARF that gdb, on which every vendor's debugger is built, shows wrongly.

func (c *checker) checkTypesInGDB(u *model.Unit) {
	type member struct {
		owner int
		name  string
	}
	statics := map[member]bool{}
	for _, e := range u.Entries {
		switch {
		case e.Tag == dwarf.TagBaseType:
			c.checkFloat(e)
		case e.Tag == dwarf.TagMember && e.Has(dwarf.AttrDeclaration):
			name, _ := c.decoded(e).Val(dwarf.AttrName).(string)
			statics[member{int(e.Parent), name}] = true
		case e.Tag == dwarf.TagVariable && e.Has(dwarf.AttrDeclaration) && len(statics) > 0:
			if name, _ := c.decoded(e).Val(dwarf.AttrName).(string); statics[member{int(e.Parent), name}] {
				c.report(repeatedMember, inInfo(e.Offset), "%s is declared both as a member and as a variable", subject{"static member", name})
			}
		}
	}
}

// decoded returns an entry with no attributes for a damaged one, which other checks report.
func (c *checker) decoded(e dwarfread.Entry) *dwarf.Entry {
	if entry, err := c.program.Entry(e.Offset); err == nil {
		return entry
	}
	return new(dwarf.Entry)
}

func (c *checker) checkFloat(e dwarfread.Entry) {
	entry := c.decoded(e)
	if entry.Val(dwarf.AttrEncoding) != int64(dw.ATEFloat) {
		return
	}
	name, _ := entry.Val(dwarf.AttrName).(string)
	switch size := entry.Val(dwarf.AttrByteSize); {
	case size == int64(1):
		c.report(floatFormat, inInfo(e.Offset), "%s is a float of one byte, which gdb cannot print", subject{"type", name})
	case size == int64(2) && name != dw.BFloat16 && dw.NamesBFloat16(name):
		c.report(floatFormat, inInfo(e.Offset), "%s is read as IEEE half, since it is not named %s", subject{"type", name}, dw.BFloat16)
	}
}

// checkShownName reports a GPU kernel whose source name gdb replaces with its plain symbol.
func (c *checker) checkShownName(f *model.Scope) {
	_, index := c.program.FindEntry(f.Entry)
	// An underscore starts a mangled name, or one that a compiler gives its own copy of a function.
	isPlain := !strings.HasPrefix(f.LinkageName, "_")
	isGPU := c.program.Spec().Dialect.Frames.KernelsAreOutermost
	if isGPU && isPlain && f.Name != "" && f.Name != f.LinkageName && f.Unit.Entries[index].Has(dwarf.AttrLinkageName) {
		c.report(hiddenName, inInfo(f.Entry), "%s has %s, which is not mangled", scopeSubject(f), subject{"the linkage name", f.LinkageName})
	}
}

// checkBreakpoints looks at where breakpoints on a sequence's lines and functions land.
func (c *checker) checkBreakpoints(s *model.Sequence) {
	type line struct{ file, number int64 }
	statements, numbers := map[line]bool{}, map[int64]bool{}
	for _, row := range s.Rows {
		if row.IsStmt {
			statements[line{int64(row.File), int64(row.Line)}], numbers[int64(row.Line)] = true, true
		}
	}
	// gdb passes over line 0, and skips no prologue of a function that then starts with no line.
	if i := slices.IndexFunc(s.Rows, func(row model.Row) bool { return row.Line != 0 }); i > 0 && s.Rows[i].PC != s.Low {
		if scope := c.program.ScopeAt(s.Low); scope != nil && scope.Function.Decl.Line != 0 {
			c.report(entryOnLineZero, c.pc(s.Low), "%s starts with line 0", scopeSubject(scope.Function))
		}
	}
	// Optimising compilers leave many lines with no statement. It is a fault of
	// the marking only if each such line has its number in common with one that has.
	first := -1
	for i, row := range s.Rows {
		switch {
		case row.Line <= 0 || row.File < 0 || statements[line{int64(row.File), int64(row.Line)}]:
		case !numbers[int64(row.Line)]:
			return
		case first < 0:
			first = i
		}
	}
	if first >= 0 {
		row := s.Rows[first]
		c.report(lineOfOtherFile, c.pc(row.PC), "line %d of %s starts no statement, and only that of another file does",
			row.Line, subject{"file", c.program.Files[row.File].Path})
	}
}
