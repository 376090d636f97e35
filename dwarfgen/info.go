package dwarfgen

import (
	"cmp"
	"debug/dwarf"
	"slices"

	"github.com/dwarfgen/dwarfgen/elfpack"
)

// writeKernel writes a kernel's sequence and the entries of its routines.
func (e *encoder) writeKernel(id kernelID) {
	m, k := e.m, &e.kernel
	k.record, k.placement = m.kernels.at(id), e.placements[id]
	k.target.Lanes = k.lanes
	e.resolveRows()
	for fid := k.record.functions.first; fid != 0 && e.err == nil; fid = m.functions.at(fid).next {
		f := m.functions.at(fid)
		if !e.coverage.hasCode(f.scope) {
			if !f.isKernel || !m.isContainer(f) {
				e.warnf(site{scope: f.scope}, ErrInvalid, "it has no code, so it is left out")
			}
			continue
		}
		e.writeRoutine(f)
		e.noteFrame(f)
		if sp := e.coverage.first(f.scope); e.routines != nil && !f.isKernel {
			e.routines[id] = append(e.routines[id], elfpack.Function{Name: f.symbol, Offset: uint64(sp.from), Size: uint64(sp.to - sp.from)})
		}
	}
}

func (e *encoder) writeRoutine(f *functionRecord) {
	w := &e.entries
	w.begin(dwarf.TagSubprogram)
	e.writeFunctionAttributes(f)
	e.writeRanges(f.scope)
	if lanes := e.kernel.lanes; lanes != 0 && e.dialect.Lanes != 0 {
		w.number16(e.dialect.Lanes, uint16(lanes))
	}
	if !e.linesOnly {
		e.writeFrameBase(f)
	}
	e.finishScope(f.scope)
}

func (e *encoder) writeFunctionAttributes(f *functionRecord) {
	w := &e.entries
	e.text(dwarf.AttrName, f.name)
	if f.linkageName == "" && f.kernel != 0 && f.symbol != f.name {
		e.text(dwarf.AttrLinkageName, f.symbol)
	}
	e.text(dwarf.AttrLinkageName, f.linkageName)
	e.position(&declaredAt, e.m.scopes.at(f.scope).pos)
	w.flag(dwarf.AttrExternal, !f.local)
	if e.linesOnly {
		return
	}
	e.declReference(dwarf.AttrSpecification, f.declaration)
	e.declReference(dwarf.AttrType, f.result)
	w.flag(dwarf.AttrArtificial, f.artificial)
	w.flag(dwarf.AttrPrototyped, f.prototyped)
}

// finishScope ends the open entry of a scope with code, and writes what is inside it.
func (e *encoder) finishScope(id scopeID) {
	scope := e.m.scopes.at(id)
	e.writeExtraAttributes(site{scope: id}, scope.extra)
	hasChildren := e.hasScopeEntries(scope) || !e.linesOnly && (scope.variables.first != 0 || e.hasExtraChildren(scope.extra))
	e.entries.end(hasChildren)
	if !e.linesOnly {
		e.writeExtraChildren(scope.extra)
		e.eachVariable(scope, e.writeVariable)
	}
	e.writeInnerScopes(scope)
	if hasChildren {
		e.entries.endChildren()
	}
}

func (e *encoder) hasScopeEntries(scope *scopeRecord) bool {
	for id := scope.children.first; id != 0; id = e.m.scopes.at(id).next {
		child := e.m.scopes.at(id)
		if e.coverage.hasCode(id) && (!e.linesOnly || child.kind == inlinedScope || e.hasScopeEntries(child)) {
			return true
		}
	}
	return false
}

func (e *encoder) writeInnerScopes(scope *scopeRecord) {
	m, w := e.m, &e.entries
	for id := scope.children.first; id != 0 && e.err == nil; id = m.scopes.at(id).next {
		switch child := m.scopes.at(id); {
		case !e.coverage.hasCode(id):
			e.warnOfLostLocations(child)
		case child.kind == inlinedScope:
			w.begin(dwarf.TagInlinedSubroutine)
			e.reference(dwarf.AttrAbstractOrigin, e.abstracts.scopeOffset(id))
			e.writeRanges(id)
			// Symbolizers need both attributes, even for a call with no position.
			if child.pos.file == 0 {
				w.number(dwarf.AttrCallFile, uint64(e.fileUses[0].number))
				w.number(dwarf.AttrCallLine, 0)
			}
			e.position(&calledAt, child.pos)
			e.finishScope(id)
		case e.linesOnly:
			e.writeInnerScopes(child)
		default:
			w.begin(dwarf.TagLexDwarfBlock)
			if origin := e.abstracts.scopeOffset(id); origin != 0 {
				e.reference(dwarf.AttrAbstractOrigin, origin)
			}
			e.writeRanges(id)
			e.finishScope(id)
		}
	}
}

// warnOfLostLocations reports placed variables in a scope that has no code.
func (e *encoder) warnOfLostLocations(scope *scopeRecord) {
	m := e.m
	for id := scope.variables.first; id != 0 && !e.linesOnly; id = m.variables.at(id).next {
		if v := m.variables.at(id); v.lives.first != 0 {
			e.checkLives(v)
			e.warnf(v.site(), ErrInvalid, "no row is in its scope, so its locations are left out")
		}
	}
	for id := scope.children.first; id != 0; id = m.scopes.at(id).next {
		e.warnOfLostLocations(m.scopes.at(id))
	}
}

// eachVariable visits a scope's parameters by number, then its other variables.
func (e *encoder) eachVariable(scope *scopeRecord, visit func(variableID)) {
	m := e.m
	parameters := e.parameters[:0]
	for id := scope.variables.first; id != 0 && scope.hasParameters; id = m.variables.at(id).next {
		if m.variables.at(id).parameter != 0 {
			parameters = append(parameters, id)
		}
	}
	slices.SortStableFunc(parameters, func(a, b variableID) int {
		return cmp.Compare(m.variables.at(a).parameter, m.variables.at(b).parameter)
	})
	for i, id := range parameters {
		if v := m.variables.at(id); i > 0 && v.parameter == m.variables.at(parameters[i-1]).parameter {
			e.failf(v.site(), ErrConflict, "%q is parameter %d too", m.unpackName(m.variables.at(parameters[i-1]).name), v.parameter)
		}
		visit(id)
	}
	e.parameters = parameters
	for id := scope.variables.first; id != 0; id = m.variables.at(id).next {
		if m.variables.at(id).parameter == 0 {
			visit(id)
		}
	}
}

func (v *variableRecord) tag() dwarf.Tag {
	if v.parameter != 0 {
		return dwarf.TagFormalParameter
	}
	return dwarf.TagVariable
}

func (e *encoder) writeVariable(id variableID) {
	v := e.m.variables.at(id)
	e.entries.begin(v.tag())
	if origin := e.abstracts.variableOffset(id); origin != 0 {
		e.reference(dwarf.AttrAbstractOrigin, origin)
	} else {
		e.writeVariableAttributes(v)
	}
	e.writeLocation(v)
	e.writeExtraAttributes(v.site(), v.extra)
	e.entries.end(false)
}

func (e *encoder) writeVariableAttributes(v *variableRecord) {
	e.writeName(v.name)
	e.position(&declaredAt, v.pos)
	e.declReference(dwarf.AttrType, v.typ)
	e.entries.flag(dwarf.AttrArtificial, v.flags&artificialVariable != 0)
	e.entries.flag(dwarf.AttrExternal, v.scope == 0 && v.flags&localVariable == 0)
}

func (e *encoder) writeGlobals() {
	for id := e.m.globals.first; id != 0 && !e.linesOnly; id = e.m.variables.at(id).next {
		e.writeVariable(id)
	}
}
