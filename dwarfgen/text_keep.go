package dwarfgen

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"
	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/text"
	"github.com/dwarfgen/dwarfgen/internal/dw"
	"github.com/dwarfgen/dwarfgen/linetable"
	"github.com/dwarfgen/dwarfgen/visamap"
)

// With [Keep], the lines and inlined calls that a text came with are recorded in a copy
// of the module, as if the compiler had described them.

// clone returns a module to which files, functions, scopes and namespaces can be added without changing m.
func (m *Module) clone() *Module {
	c := &Module{
		target: m.target, stamp: m.stamp, recorded: m.recorded, orphanCalls: m.orphanCalls,
		fileIDs: m.fileIDs.Clone(), kernelNames: m.kernelNames.Clone(),
	}
	r := &c.recorded
	r.Files, r.Kernels, r.Functions, r.Scopes = r.Files.Clone(), r.Kernels.Clone(), r.Functions.Clone(), r.Scopes.Clone()
	r.Decls, r.Extras = r.Decls.Clone(), r.Extras.Clone()
	return c
}

// keeper records a text's own lines and calls.
type keeper struct {
	*Module
	files   map[uint64]File // by the text's numbers
	callees map[text.OldFunction]Function
	calls   map[*text.OldCall]Scope // of the current function
	// described has the inlined calls that the compiler gave the current function, by the scope that holds them.
	described map[record.ScopeID][]record.ScopeID
}

// addOld returns the id of each of the text's files, and the functions that got their rows from the text.
func (m *Module) addOld(listing *text.Listing) (map[uint64]record.FileID, map[*text.Function]bool) {
	k := keeper{Module: m, files: map[uint64]File{}, callees: map[text.OldFunction]Function{}}
	ids := k.addFiles(listing.Old)
	k.addLanguage(listing)
	if !m.recorded.Spec.Virtual { // gdb goes by the producer to find the end of a prologue
		m.recorded.Producer = cmp.Or(m.recorded.Producer, listing.Old.Producer)
	}
	described := map[string]record.KernelID{}
	for id, kernel := range m.recorded.Kernels.All() {
		described[kernel.Name] = id
	}
	kept := map[*text.Function]bool{}
	for _, f := range listing.Functions() {
		first := slices.IndexFunc(f.OldRows, func(row text.OldRow) bool { return row.IsSet })
		id := described[f.Name]
		if first < 0 || listing.Function(f.Name) != f || id != 0 && m.recorded.KernelFunction(id).HasInstructions() {
			continue
		}
		if id == 0 {
			k.DeviceFunction(f.Name, Pos{}, nil)
			id = m.recorded.Kernels.Last()
		}
		if !m.usable() {
			break
		}
		kept[f] = true
		k.nameRoutine(m.recorded.KernelFunction(id), f.OldSource)
		k.addRows(m.recorded.KernelFunction(id), f, first)
	}
	return ids, kept
}

func (k *keeper) addFiles(old *text.Old) map[uint64]record.FileID {
	// The text's directory serves a module that has none. Otherwise it is put before the text's relative names.
	directory := old.Directory
	isRelative := func(f linetable.File) bool { return !text.IsAbsolute(f.Name) }
	if k.recorded.Directory == "" && slices.ContainsFunc(slices.Collect(maps.Values(old.Files)), isRelative) {
		k.recorded.Directory, _ = mapPrefix(k.recorded.Prefixes, directory)
	}
	ids := map[uint64]record.FileID{}
	for _, number := range slices.Sorted(maps.Keys(old.Files)) {
		given := old.Files[number]
		if mapped, _ := mapPrefix(k.recorded.Prefixes, directory); mapped != k.recorded.Directory {
			given.Name = text.InDirectory(directory, given.Name)
		}
		file := k.File(cmp.Or(given.Name, "<unknown>"), "")
		if !k.usable() {
			break
		}
		k.files[number], ids[number] = file, record.FileID(file.h.id)
		if recorded := k.recorded.Files.At(ids[number]); recorded.MD5 == [16]byte{} {
			recorded.MD5, recorded.Source = given.MD5, given.Source
		}
	}
	return ids
}

func (k *keeper) pos(at text.OldPosition) Pos {
	file, isKnown := k.files[at.File]
	if !isKnown {
		return Pos{}
	}
	return file.Pos(int(min(at.Line, math.MaxInt32)), int(min(at.Column, math.MaxInt32)))
}

// addLanguage gives a module in C, the default, the text's language if that mangles
// names. A debugger would otherwise show them mangled, and find none by its source name.
func (k *keeper) addLanguage(listing *text.Listing) {
	language := Language(listing.Old.Language)
	hasMangled := func(f *text.Function) bool {
		return isItanium(f.Name) || slices.ContainsFunc(f.OldRows, func(row text.OldRow) bool { return row.Call != nil && isItanium(row.Call.Callee.LinkageName) })
	}
	if language == 0 && slices.ContainsFunc(listing.Functions(), func(f *text.Function) bool { return f.HadLines && hasMangled(f) }) {
		language = CPlusPlus
	}
	if Language(k.recorded.Language) == C && language.isMangled() {
		k.recorded.Language = uint16(language)
	}
}

func isItanium(symbol string) bool { return strings.HasPrefix(symbol, "_Z") }

// nameRoutine gives a routine the names that the text has for it, unless the compiler gave some.
func (k *keeper) nameRoutine(routine *record.Function, old text.OldFunction) {
	if routine.Name != routine.Symbol || routine.LinkageName != "" || routine.Declaration != 0 {
		return
	}
	if old.Name == "" && isItanium(routine.Symbol) {
		old.LinkageName = cmp.Or(old.LinkageName, routine.Symbol)
	}
	// Where the debugger goes by the symbol, another name would only draw a warning.
	if k.recorded.Spec.Dialect.SymbolAttribute == 0 || old.LinkageName == routine.Symbol {
		k.name(routine, old)
	}
}

func (k *keeper) name(f *record.Function, old text.OldFunction) {
	f.Name, f.Local = cmp.Or(old.Name, f.Name), f.Local || old.IsLocal
	f.LinkageName = k.linkageName(f, old.LinkageName)
	if old.Owner != nil {
		prototype := Prototype{Name: f.Name, LinkageName: f.LinkageName, Owner: k.owner(old.Owner), Local: f.Local}
		f.Declaration = record.DeclID(k.Declare(prototype).h.id)
	}
}

// owner declares a namespace or a type, by which a debugger finds a function's qualified name.
func (k *keeper) owner(old *text.OldOwner) Entity {
	if old == nil {
		return nil
	}
	parent := k.owner(old.Parent)
	if old.IsType {
		return k.Struct(Composite{Name: old.Name, Owner: parent, DeclaredOnly: true})
	}
	outer, _ := parent.(Namespace)
	return k.Namespace(outer, old.Name)
}

// addRows gives a routine the text's rows, from the first place that has one.
func (k *keeper) addRows(routine *record.Function, f *text.Function, first int) {
	body := Scope{k.Module, handle{k.stamp, uint32(routine.Scope)}}
	if declared := &k.recorded.Scopes.At(routine.Scope).Pos; declared.File == 0 {
		at := f.OldRows[first].OldPosition
		for call := f.OldRows[first].Call; call != nil; call = call.Parent {
			at = call.At
		}
		if f.OldSource.Declared.Line != 0 {
			at = f.OldSource.Declared
		}
		at.Column = 0
		*declared = k.pos(at).position()
	}
	routine.Virtual = nil // which the module itself may share
	k.calls, k.described = map[*text.OldCall]Scope{nil: body}, map[record.ScopeID][]record.ScopeID{}
	k.findCalls(routine.Scope, routine.Scope)
	for i := first; i < len(f.OldRows); i++ {
		row, line := f.OldRows[i], visamap.Index(f.Lines[i])
		pos := k.pos(row.OldPosition)
		if pos == (Pos{}) && row.IsSet {
			k.failf(body.site().OnLine(f.Lines[i]), ErrInvalid, "its .loc names file %d, for which the text has no .file", row.File)
		}
		scope := k.scopeOf(row.Call, 0)
		scope.Begin(line, pos)
		scope.End(line + 1)
	}
}

// findCalls fills in k.described. holder is the routine or the inlined call that the scope id is or lies in.
func (k *keeper) findCalls(id, holder record.ScopeID) {
	for child, scope := range k.recorded.Scopes.In(k.recorded.Scopes.At(id).Children) {
		if scope.Kind == record.InlinedSubroutine {
			k.described[holder] = append(k.described[holder], child)
			k.findCalls(child, child)
		} else {
			k.findCalls(child, holder)
		}
	}
}

// scopeOf returns the scope of an inlined call. That is the compiler's own if it described the call, for its variables.
func (k *keeper) scopeOf(call *text.OldCall, depth int) Scope {
	if scope, isKnown := k.calls[call]; isKnown {
		return scope
	}
	if depth > record.MaxDepth {
		k.failf(site{}, ErrLimit, "the text's inlined calls nest deeper than the limit of %d", record.MaxDepth)
		return k.calls[nil]
	}
	parent, at := k.scopeOf(call.Parent, depth+1), k.pos(call.At)
	matches := func(id record.ScopeID) bool {
		scope := k.recorded.Scopes.At(id)
		return scope.Pos.File == at.position().File && scope.Pos.Line == call.At.Line && (scope.Pos.Column == 0 || scope.Pos.Column == call.At.Column) &&
			isSameFunction(k.recorded.FunctionOf(scope.Callee), call.Callee)
	}
	if i := slices.IndexFunc(k.described[parent.id()], matches); i >= 0 {
		k.calls[call] = Scope{k.Module, handle{k.stamp, uint32(k.described[parent.id()][i])}}
	} else {
		k.calls[call] = parent.Inline(k.callee(call.Callee), at)
		if call.Discriminator != 0 && !k.recorded.Spec.Virtual {
			k.calls[call].AddAttribute(NumberAttribute(dw.AttrGNUDiscriminator, call.Discriminator))
		}
	}
	return k.calls[call]
}

func isSameFunction(f *record.Function, old text.OldFunction) bool {
	return slices.ContainsFunc([]string{f.Name, f.LinkageName}, func(name string) bool { return name != "" && (name == old.Name || name == old.LinkageName) })
}

func (k *keeper) callee(old text.OldFunction) Function {
	f, isKnown := k.callees[old]
	if isKnown {
		return f
	}
	var declared Pos
	if old.Declared.Line != 0 {
		declared = k.pos(old.Declared)
	}
	f = k.Function(cmp.Or(old.Name, old.LinkageName, "<unknown>"), declared)
	if k.usable() {
		k.name(k.recorded.FunctionOf(f.id()), old)
	}
	k.callees[old] = f
	return f
}
