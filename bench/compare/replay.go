package main

import (
	"bytes"
	"debug/dwarf"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/target"
)

// errOtherContent is a file whose copy would not be a fair match for it.
var errOtherContent = errors.New("not the same content")

// Attributes that package dwarf has no name for.
const (
	attrGNUVector       dwarf.Attr = 0x2107
	attrGNUAllCallSites dwarf.Attr = 0x2117
	attrSIMDWidth       dwarf.Attr = 0x2400 // Intel's
)

// The encodings of base types.
const (
	encodingBool         = 2
	encodingFloat        = 4
	encodingSigned       = 5
	encodingSignedChar   = 6
	encodingUnsigned     = 7
	encodingUnsignedChar = 8
)

// replayer tells dwarfgen what another compiler's DWARF says. Location
// expressions are copied, so that the sizes compare encodings alone.
type replayer struct {
	*unit
	m         *dwarfgen.Module
	types     map[*node]dwarfgen.Type
	functions map[*node]dwarfgen.Function
	scopes    map[*node]dwarfgen.Scope
	base      uint64 // of the kernel being recorded
}

// replay returns dwarfgen's file for the content of the original.
func replay(original *elf.File, c corpus) (*elf.File, error) {
	u, err := readUnit(original)
	if err != nil {
		return nil, err
	}
	r := replayer{unit: u, types: map[*node]dwarfgen.Type{}, functions: map[*node]dwarfgen.Function{}, scopes: map[*node]dwarfgen.Scope{}}
	r.m = dwarfgen.New(c.target, dwarfgen.Version(4),
		dwarfgen.Producer(value[string](u.root, dwarf.AttrProducer)),
		dwarfgen.Directory(value[string](u.root, dwarf.AttrCompDir)),
		dwarfgen.SourceLanguage(dwarfgen.Language(u.root.number(dwarf.AttrLanguage))))
	if err := r.module(); err != nil {
		return nil, err
	}
	var written bytes.Buffer
	if err := r.m.WriteELF(&written); err != nil {
		return nil, err
	}
	copied, err := elf.NewFile(bytes.NewReader(written.Bytes()))
	if err != nil {
		return nil, err
	}
	return copied, checkCopy(u, copied)
}

func checkCopy(original *unit, copied *elf.File) error {
	u, err := readUnit(copied)
	if err != nil {
		return err
	}
	want, got := original.census(), u.census()
	for _, what := range slices.Sorted(maps.Keys(want)) {
		if got[what] < want[what] {
			return fmt.Errorf("%w: the copy has %d of %d: %s", errOtherContent, got[what], want[what], what)
		}
	}
	return nil
}

// module makes the other functions subroutines of the first, which gives them
// one line sequence and one address range, as they have in the original.
func (r *replayer) module() error {
	var routines []*node
	for _, n := range r.root.children {
		if n.Tag == dwarf.TagSubprogram && len(n.ranges) > 0 {
			routines = append(routines, n)
		} else if n.Tag == dwarf.TagVariable {
			r.place(r.m.Global(n.name(), r.typeOf(n)), n)
		}
	}
	if len(routines) == 0 {
		return fmt.Errorf("%w: no function is described", errOtherContent)
	}
	slices.SortFunc(routines, func(a, b *node) int { return int(a.ranges[0][0]) - int(b.ranges[0][0]) })
	var k dwarfgen.Kernel
	for i, n := range routines {
		declared := r.origin(n)
		name := declared.name()
		if linkage := value[string](declared, dwarf.AttrLinkageName); linkage != "" {
			name = linkage
		}
		if i > 0 {
			r.routine(k.Subroutine(name, r.declaredAt(declared)), n)
			continue
		}
		end := routines[len(routines)-1].ranges[0][1]
		r.base = n.ranges[0][0]
		k = r.m.Kernel(name, r.declaredAt(declared), make([]byte, end-r.base))
		if lanes := n.number(attrSIMDWidth); lanes != 0 {
			k.SetLanes(lanes)
		}
		r.routine(k.Routine, n)
	}
	return nil
}

func (r *replayer) routine(routine dwarfgen.Routine, n *node) {
	r.describe(routine.Function, r.origin(n))
	if base := value[[]byte](n, dwarf.AttrFrameBase); base != nil {
		routine.AddAttribute(dwarfgen.ExpressionAttribute(dwarf.AttrFrameBase, base))
	}
	if value[bool](n, attrGNUAllCallSites) {
		routine.AddAttribute(dwarfgen.FlagAttribute(attrGNUAllCallSites))
	}
	r.fill(routine.Scope, n)
	for _, row := range r.rows {
		if n.covers(row.Address) {
			r.scopes[innermost(n, row.Address)].At(r.offset(row.Address), r.pos(row.File, row.Line, row.Column), flags(row))
		}
	}
}

func (r *replayer) describe(f dwarfgen.Function, n *node) {
	f.Describe(dwarfgen.FunctionInfo{
		SourceName: n.name(), LinkageName: value[string](n, dwarf.AttrLinkageName),
		Result: r.typeOf(n), Local: !value[bool](n, dwarf.AttrExternal),
	})
	if convention := n.number(dwarf.AttrCalling); convention != 0 {
		f.AddAttribute(dwarfgen.NumberAttribute(dwarf.AttrCalling, int64(convention)))
	}
}

func innermost(n *node, address uint64) *node {
	for _, child := range n.children {
		if child.covers(address) {
			return innermost(child, address)
		}
	}
	return n
}

func flags(row dwarf.LineEntry) dwarfgen.Flag {
	either := func(set bool, yes, no dwarfgen.Flag) dwarfgen.Flag {
		if set {
			return yes
		}
		return no
	}
	return either(row.IsStmt, dwarfgen.Statement, dwarfgen.NotStatement) |
		either(row.PrologueEnd, dwarfgen.PrologueEnd, dwarfgen.NotPrologueEnd) |
		either(row.EpilogueBegin, dwarfgen.EpilogueBegin, 0) | dwarfgen.Discriminator(uint32(row.Discriminator))
}

// fill records the variables, blocks and calls in n.
func (r *replayer) fill(s dwarfgen.Scope, n *node) {
	r.scopes[n] = s
	for _, child := range n.children {
		declared := r.origin(child)
		switch child.Tag {
		case dwarf.TagFormalParameter:
			r.place(s.Param(parameterNumber(r.origin(n), declared), declared.name(), r.typeOf(declared)), child)
		case dwarf.TagVariable:
			r.place(s.Var(declared.name(), r.typeOf(declared)), child)
		case dwarf.TagLexDwarfBlock:
			r.fill(s.Block(dwarfgen.Pos{}), child)
		case dwarf.TagInlinedSubroutine:
			call := r.pos(r.files[child.number(dwarf.AttrCallFile)], child.number(dwarf.AttrCallLine), child.number(dwarf.AttrCallColumn))
			r.fill(s.Inline(r.inlined(declared), call), child)
		}
	}
}

func parameterNumber(function, parameter *node) int {
	return 1 + slices.Index(function.children, parameter)
}

func (r *replayer) inlined(n *node) dwarfgen.Function {
	f, ok := r.functions[n]
	if !ok {
		f = r.m.Function(n.name(), r.declaredAt(n))
		r.functions[n] = f
		r.describe(f, n)
		r.fill(f.Scope, n)
	}
	return f
}

func (r *replayer) place(v dwarfgen.Variable, n *node) {
	v.DeclaredAt(r.declaredAt(r.origin(n)))
	if expression := value[[]byte](n, dwarf.AttrLocation); len(expression) > 0 {
		v.Always(dwarfgen.Raw(expression))
	}
	switch constant := n.Val(dwarf.AttrConstValue).(type) {
	case int64:
		v.Always(r.constant(constant, r.follow(r.origin(n), dwarf.AttrType)))
	case []byte:
		v.Always(dwarfgen.ConstantBytes(constant))
	}
	for _, p := range r.locationList(n) {
		v.Live(r.offset(p.from), r.offset(p.to), dwarfgen.Raw(p.expression))
	}
}

// constant returns a value of type t. A float's is given as its bits.
func (r *replayer) constant(bits int64, t *node) dwarfgen.Location {
	if t == nil || t.number(dwarf.AttrEncoding) != encodingFloat {
		return dwarfgen.Constant(bits)
	}
	return dwarfgen.ConstantBytes(binary.LittleEndian.AppendUint64(nil, uint64(bits))[:t.number(dwarf.AttrByteSize)])
}

func (r *replayer) offset(address uint64) dwarfgen.Offset { return dwarfgen.Offset(address - r.base) }

func (r *replayer) declaredAt(n *node) dwarfgen.Pos {
	return r.pos(r.files[n.number(dwarf.AttrDeclFile)], n.number(dwarf.AttrDeclLine), n.number(dwarf.AttrDeclColumn))
}

// pos takes off the directory that package dwarf puts before a relative name.
func (r *replayer) pos(file *dwarf.LineFile, line, column int) dwarfgen.Pos {
	if file == nil {
		return dwarfgen.Pos{}
	}
	return r.m.File(strings.TrimPrefix(file.Name, value[string](r.root, dwarf.AttrCompDir)+"/"), "").Pos(line, column)
}

// typeOf returns the type of an entry. The test data has none that holds itself.
func (r *replayer) typeOf(user *node) dwarfgen.Type {
	n := r.follow(user, dwarf.AttrType)
	t, ok := r.types[n]
	if !ok && n != nil {
		t = r.newType(n)
		r.types[n] = t
	}
	return t
}

// newType returns void for a kind that it does not know, which the census shows.
func (r *replayer) newType(n *node) dwarfgen.Type {
	switch n.Tag {
	case dwarf.TagBaseType:
		return r.baseType(n)
	case dwarf.TagPointerType:
		if n.Val(dwarf.AttrAddrClass) != nil {
			return r.m.Pointer(r.typeOf(n), target.Shared)
		}
		return r.m.Pointer(r.typeOf(n), target.DefaultSpace)
	case dwarf.TagConstType:
		return r.m.Const(r.typeOf(n))
	case dwarf.TagVolatileType:
		return r.m.Volatile(r.typeOf(n))
	case dwarf.TagTypedef:
		return r.m.Typedef(dwarfgen.Typedef{Name: n.name(), Type: r.typeOf(n), Pos: r.declaredAt(n)})
	case dwarf.TagArrayType:
		return r.arrayType(n)
	case dwarf.TagStructType:
		return r.m.Struct(r.composite(n))
	case dwarf.TagUnionType:
		return r.m.Union(r.composite(n))
	case dwarf.TagEnumerationType:
		e := dwarfgen.Enum{Name: n.name(), Type: r.typeOf(n), Size: n.number(dwarf.AttrByteSize), Pos: r.declaredAt(n)}
		for _, child := range n.children {
			e.Values = append(e.Values, dwarfgen.Enumerator{Name: child.name(), Value: value[int64](child, dwarf.AttrConstValue)})
		}
		return r.m.Enum(e)
	}
	return dwarfgen.Type{}
}

func (r *replayer) baseType(n *node) dwarfgen.Type {
	byEncoding := map[int]func(string, int) dwarfgen.Type{
		encodingBool: r.m.Bool, encodingFloat: r.m.Float,
		encodingSigned: r.m.Signed, encodingSignedChar: r.m.SignedChar,
		encodingUnsigned: r.m.Unsigned, encodingUnsignedChar: r.m.UnsignedChar,
	}
	if build := byEncoding[n.number(dwarf.AttrEncoding)]; build != nil {
		return build(n.name(), n.number(dwarf.AttrByteSize))
	}
	return dwarfgen.Type{}
}

func (r *replayer) arrayType(n *node) dwarfgen.Type {
	t, build := r.typeOf(n), r.m.Array
	if value[bool](n, attrGNUVector) {
		build = r.m.Vector
	}
	for _, dimension := range slices.Backward(n.children) {
		t = build(t, dimension.number(dwarf.AttrCount))
	}
	return t
}

func (r *replayer) composite(n *node) dwarfgen.Composite {
	c := dwarfgen.Composite{Name: n.name(), Size: n.number(dwarf.AttrByteSize), Pos: r.declaredAt(n)}
	for _, m := range n.children {
		if m.Tag != dwarf.TagMember {
			continue
		}
		member := dwarfgen.Member{Name: m.name(), Type: r.typeOf(m), Offset: m.number(dwarf.AttrDataMemberLoc), Pos: r.declaredAt(m)}
		member.Access = dwarfgen.Access(m.number(dwarf.AttrAccessibility))
		c.Members = append(c.Members, member)
	}
	return c
}
