package encode

import (
	"debug/dwarf"

	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"
	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/resolve"
)

func (e *Encoder) writeVariables(variables []resolve.Variable) {
	w := &e.entries
	for i := range variables {
		v := &variables[i]
		recorded := e.m.Variables.At(v.ID)
		w.begin(variableTag(recorded))
		if v.Origin != 0 {
			w.reference(dwarf.AttrAbstractOrigin, e.abstractOffsets[v.Origin])
		} else {
			e.writeVariableAttributes(recorded)
		}
		e.writeLocation(v)
		e.writeExtraAttributes(recorded.Site(), recorded.Extra)
		w.end(false)
	}
}

// writeAbstractVariable returns the offset of the entry.
func (e *Encoder) writeAbstractVariable(v *resolve.Variable) uint32 {
	recorded := e.m.Variables.At(v.ID)
	offset := e.entries.begin(variableTag(recorded))
	e.writeVariableAttributes(recorded)
	if !recorded.InRoutine { // otherwise these belong to one call only
		e.writeLocation(v)
		e.writeExtraAttributes(recorded.Site(), recorded.Extra)
	}
	e.entries.end(false)
	return offset
}

func variableTag(v *record.Variable) dwarf.Tag {
	if v.Parameter != 0 {
		return dwarf.TagFormalParameter
	}
	return dwarf.TagVariable
}

func (e *Encoder) writeVariableAttributes(v *record.Variable) {
	e.entries.name(dwarf.AttrName, v.Name)
	e.writeDeclPosition(v.Pos)
	e.writeDeclReference(dwarf.AttrType, v.Type)
	e.entries.flag(dwarf.AttrArtificial, v.Artificial)
	e.entries.flag(dwarf.AttrExternal, v.Scope == 0 && !v.Local)
}

// writeLocation gives the open entry a variable's location or constant value.
func (e *Encoder) writeLocation(v *resolve.Variable) {
	w := &e.entries
	switch v.Class {
	case resolve.SingleLocation:
		w.expression(dwarf.AttrLocation, &v.Locations[0])
	case resolve.LocationList:
		e.writeLocationList(v)
	case resolve.RegisterList:
		e.writeRegisterList(v)
	case resolve.SignedConstant:
		w.signed(dwarf.AttrConstValue, int64(v.Constant))
	case resolve.UnsignedConstant:
		w.unsigned(dwarf.AttrConstValue, v.Constant)
	case resolve.BlockConstant:
		w.block(dwarf.AttrConstValue, v.Locations[0].Expression)
	}
	if v.AddressSpace != 0 {
		w.number(e.m.Spec.Dialect.VariableSpace, v.AddressSpace)
	}
}
