package spirv

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
)

// This file describes what no debug set does, from OpName and the core types.

func (im *Importer) coreType(in *instruction, s storage) *valueType {
	switch width := int(min(in.arg(0), 1<<16)); in.op {
	case opTypeBool:
		if im.p.isOpenCL {
			return im.scalar("bool", 1, encodingBoolean)
		}
		return im.scalar("bool", 4, encodingBoolean)
	case opTypeInt:
		if in.arg(1) == 1 {
			return im.scalar(scalarName("int", width), (width+7)/8, encodingSigned)
		}
		return im.scalar(scalarName("uint", width), (width+7)/8, encodingUnsigned)
	case opTypeFloat:
		if len(in.args) > 1 {
			return im.floatInFormat("", width/8, uint64(in.arg(1)))
		}
		return im.scalar(scalarName("float", width), width/8, encodingFloat)
	case opTypeVector:
		return im.vectorOf(in, im.requiredType(in, 0, storage{}), im.size(in, uint64(in.arg(1))))
	case opTypeMatrix:
		return im.matrixOf(in, im.requiredType(in, 0, storage{}), im.size(in, uint64(in.arg(1))), s)
	case opTypeArray, opTypeRuntimeArray:
		stride, element := im.elementStorage(in, s)
		return im.arrayOf(in, im.requiredType(in, 0, element), dimension{count: im.count(in, 1)}, stride)
	case opTypePointer:
		return im.pointerTo(im.typeOperand(in, 1, storage{}), in.arg(0), 0)
	case opTypeUntypedPointer:
		return im.pointerTo(void, in.arg(0), 0)
	case opTypeImage:
		return im.opaque("image")
	case opTypeSampler:
		return im.opaque("sampler")
	case opTypeSampledImage:
		return im.opaque("sampled image")
	}
	return im.opaque(cmp.Or(im.p.name(in), "opaque"))
}

// scalarName spells a type as GLSL does.
func scalarName(base string, width int) string {
	switch {
	case width == 32:
		return base
	case width == 64 && base == "float":
		return "double"
	}
	return fmt.Sprintf("%s%d_t", base, width)
}

func (im *Importer) coreFields(in *instruction) []field {
	fields := make([]field, len(in.args))
	for i := range fields {
		t := im.requiredType(in, i, im.memberStorage(in, i))
		name := cmp.Or(im.p.names[subject{in.id, i + 1}], fmt.Sprintf("_m%d", i))
		fields[i] = field{Member: dwarfgen.Member{Name: name, Type: t.handle}, in: in, typ: t}
	}
	return fields
}

// plainFunction describes an OpFunction that has no DebugFunction.
func (im *Importer) plainFunction(in *instruction, entryName string) *function {
	name := cmp.Or(im.p.name(in), entryName)
	f := im.addFunction(in, name, dwarfgen.Pos{})
	f.info.Artificial = name == ""
	if short, _, mangled := strings.Cut(name, "("); mangled && short != "" { // glslang's square(f1;
		f.name, f.info.LinkageName = short, name
	}
	if result := im.p.definition(in.typ); result.isType {
		f.info.Result = im.typeOf(result, storage{}).handle
	}
	return f
}

// plainVariable describes a named OpVariable or parameter. A global's f is nil.
func (im *Importer) plainVariable(in *instruction, f *function, parameter int) *use {
	name, core := im.p.name(in), im.p.pointee(in)
	// Shader parameters are pointers only because they are passed by reference.
	isAddress := in.op.isVariable() || !im.p.isOpenCL && im.isReference(in)
	if !isAddress {
		core = im.p.definition(in.typ)
	}
	isBlock := f == nil && core.op == opTypeStruct && im.p.name(core) != ""
	isTemporary := name == "param" && parameter == 0 && !im.p.isOpenCL // glslang's, for arguments
	if name == "" && !isBlock || isTemporary || !core.isType {
		return nil
	}
	v := &variable{in: in, name: name, typ: im.typeOf(core, storage{}), parameter: parameter}
	if f != nil {
		v.scope = f.scope
	}
	im.addVariable(v)
	return im.addUse(&use{in: in, variable: v, typ: v.typ, value: in, expression: expression{isAddress: isAddress}, throughout: true})
}

// isReference reports whether a value is a pointer that the source does not see as one.
func (im *Importer) isReference(value *instruction) bool {
	t := im.p.definition(value.typ)
	return t.op == opTypePointer && t.arg(0) != physicalStorageBuffer
}

// readPlainGlobals takes the module's named variables.
func (im *Importer) readPlainGlobals() {
	im.each(func(in *instruction) {
		if in.op.isVariable() && im.bodyIndex(in.word) < 0 {
			if u := im.plainVariable(in, nil, 0); u != nil {
				u.variable.storage = u
			}
		}
	})
}

func (im *Importer) readPlainLocals(b *body) {
	parameters := 0
	for i := range b.instructions {
		var u *use
		switch in := &b.instructions[i]; {
		case in.op == opFunctionParameter:
			parameters++
			u = im.plainVariable(in, b.function, parameters)
		case in.op.isVariable():
			u = im.plainVariable(in, b.function, 0)
		}
		if u != nil {
			u.body, b.uses = b, append(b.uses, u)
		}
	}
}
