package encode

import (
	"debug/dwarf"

	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"
	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/resolve"
	"github.com/dwarfgen/dwarfgen/internal/dw"
)

var scopeTags = [...]dwarf.Tag{
	record.Subprogram:        dwarf.TagSubprogram,
	record.LexicalBlock:      dwarf.TagLexDwarfBlock,
	record.InlinedSubroutine: dwarf.TagInlinedSubroutine,
}

// writeScope writes the entry of a routine, block or inlined call, with all that is inside it.
func (e *Encoder) writeScope(scope *resolve.Scope) {
	w, recorded := &e.entries, e.m.Scopes.At(scope.ID)
	w.begin(scopeTags[recorded.Kind])
	if scope.Origin != 0 {
		w.reference(dwarf.AttrAbstractOrigin, e.abstractOffsets[scope.Origin])
	}
	switch recorded.Kind {
	case record.Subprogram:
		e.writeFunctionAttributes(e.m.FunctionOf(scope.ID))
		e.writeRanges(scope.Ranges)
		e.writeLanes(e.kernel.Lanes)
		if len(scope.FrameBase) > 0 {
			w.expression(dwarf.AttrFrameBase, &resolve.Location{Expression: scope.FrameBase})
		}
	case record.LexicalBlock:
		e.writeRanges(scope.Ranges)
	case record.InlinedSubroutine:
		e.writeRanges(scope.Ranges)
		e.writeCallPosition(recorded.Pos)
	}
	if !e.endWithExtra(scope.ID, recorded.Extra, len(scope.Variables)+len(scope.Children) > 0) {
		return
	}
	e.writeVariables(scope.Variables)
	for i := range scope.Children {
		e.writeScope(&scope.Children[i])
	}
	w.endChildren()
}

// writeAbstracts writes entries of abstract instance trees, with their children.
func (e *Encoder) writeAbstracts(ids []resolve.AbstractID) {
	w := &e.entries
	for _, id := range ids {
		abstract := &e.module.Abstracts[id]
		if abstract.Scope == 0 {
			e.abstractOffsets[id] = e.writeAbstractVariable(&abstract.Variable)
			continue
		}
		recorded, f := e.m.Scopes.At(abstract.Scope), e.m.FunctionOf(abstract.Scope)
		e.abstractOffsets[id] = w.begin(scopeTags[recorded.Kind])
		if recorded.Kind == record.Subprogram {
			e.writeFunctionAttributes(f)
			if f.Inlined {
				w.number(dwarf.AttrInline, dw.INLInlined)
			}
		}
		extra := recorded.Extra
		if f.Kernel != 0 {
			extra = 0 // it belongs to one call only
		}
		if e.endWithExtra(abstract.Scope, extra, len(abstract.Children) > 0) {
			e.writeAbstracts(abstract.Children)
			w.endChildren()
		}
	}
}

// endWithExtra ends the open entry of a scope with its extra attributes, writes
// its extra children, and reports whether it has any children at all.
func (e *Encoder) endWithExtra(scope record.ScopeID, extra record.ExtraID, hasOthers bool) (hasChildren bool) {
	e.writeExtraAttributes(record.Site{Scope: scope}, extra)
	var children []record.Item
	if extra != 0 && !e.m.LinesOnly {
		children = e.m.Extras.At(extra).Children
	}
	hasChildren = hasOthers || len(children) > 0
	e.entries.end(hasChildren)
	e.writeEntries(children)
	return hasChildren
}

func (e *Encoder) writeFunctionAttributes(f *record.Function) {
	w := &e.entries
	e.writeFunctionNames(f)
	e.writeDeclPosition(e.m.Scopes.At(f.Scope).Pos)
	w.flag(dwarf.AttrExternal, !f.Local)
	if e.m.LinesOnly {
		return
	}
	e.writeDeclReference(dwarf.AttrSpecification, f.Declaration)
	e.writeDeclReference(dwarf.AttrType, f.Result)
	w.flag(dwarf.AttrArtificial, f.Artificial)
	w.flag(dwarf.AttrPrototyped, f.Prototyped)
}

func (e *Encoder) writeFunctionNames(f *record.Function) {
	w := &e.entries
	if symbol := e.m.Spec.Dialect.SymbolAttribute; f.Kernel != 0 && symbol != 0 {
		w.name(symbol, f.Symbol) // ptxas crashes if it follows the name
		w.name(dwarf.AttrName, f.Name)
		return
	}
	w.name(dwarf.AttrName, f.Name)
	if f.LinkageName == "" && f.Kernel != 0 && f.Symbol != f.Name {
		w.name(dwarf.AttrDescription, dw.SymbolPrefix+f.Symbol)
	}
	w.name(dwarf.AttrLinkageName, f.LinkageName)
}

func (e *Encoder) writeLanes(lanes int) {
	if name := e.m.Spec.Dialect.Lanes; name != 0 && lanes != 0 {
		e.entries.number16(name, uint16(lanes))
	}
}

func (e *Encoder) writeFile(name dwarf.Attr, id record.FileID) {
	e.entries.number(name, uint64(e.lines.files.Number(id)))
}

// writeDeclPosition gives every line one form, which keeps the abbreviations few.
func (e *Encoder) writeDeclPosition(pos record.Position) {
	if pos.File != 0 {
		e.writeFile(dwarf.AttrDeclFile, pos.File)
	}
	if pos.Line != 0 {
		e.entries.unsigned(dwarf.AttrDeclLine, uint64(pos.Line))
	}
	if pos.Column != 0 {
		e.entries.number(dwarf.AttrDeclColumn, uint64(pos.Column))
	}
}

// writeCallPosition writes a file and a line even for a call with no position,
// because symbolizers need both.
func (e *Encoder) writeCallPosition(pos record.Position) {
	e.writeFile(dwarf.AttrCallFile, pos.File)
	if pos.File == 0 {
		e.entries.number(dwarf.AttrCallLine, 0)
		return
	}
	e.entries.unsigned(dwarf.AttrCallLine, uint64(pos.Line))
	if pos.Column != 0 {
		e.entries.number(dwarf.AttrCallColumn, uint64(pos.Column))
	}
}
