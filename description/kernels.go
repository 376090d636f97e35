package description

import (
	"fmt"
	"math"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/internal/jsonin"
	"github.com/dwarfgen/dwarfgen/target"
	"github.com/dwarfgen/dwarfgen/visamap"
)

func (b *builder) addKernel(k *kernel) {
	if s := b.moduleOf(k); s != nil {
		b.addSPIRVKernel(k, s)
		return
	}
	newKernel := b.m.Kernel
	if k.DeviceFunction {
		newKernel = b.m.DeviceFunction
	}
	out := newKernel(k.Name, b.pos(&k.position, noFile), b.code(k))
	b.blame(k.Place, "name")
	b.setUpKernel(k, out)
	if text := b.options.Attach; text != nil && text.isText && (k.Code.given() || k.Address.Set) {
		b.options.Warn(fmt.Errorf(`kernel %q: "code" and "address" are not used with text, whose assembler settles both`, k.Name))
	}
	file := b.file(&k.position, noFile)
	b.fillRoutine(&k.routine, out.Routine, file)
	for i := range k.Functions {
		f := &k.Functions[i]
		if f.Lanes.Set && f.Lanes != k.Lanes {
			b.failf(f.Place, "lanes", `a function runs its kernel's lanes: give the kernel the same "lanes"`)
		}
		b.fillRoutine(f, out.Subroutine(f.Name, b.pos(&f.position, file)), b.file(&f.position, file))
	}
}

func (b *builder) code(k *kernel) []byte {
	if !k.Code.given() {
		if b.options.Attach == nil && b.m.Target() != target.PTX { // which has its own message
			b.failf(k.Place, "", `missing key "code": only --attach can do without it`)
		}
		return nil
	}
	code := b.load(k.Code, k.Place, "code")
	if len(code) == 0 {
		b.failf(k.Place, "code", "%s is empty", k.Code.name())
	}
	return code
}

func (b *builder) setUpKernel(k *kernel, out dwarfgen.Kernel) {
	if k.Lanes.Set {
		out.SetLanes(k.Lanes.Value)
		b.blame(k.Place, "lanes")
	}
	if k.Size.Set {
		out.SetSize(dwarfgen.Offset(k.Size.Value))
		b.blame(k.Place, "size")
	}
	if k.Address.Set {
		out.SetAddress(k.Address.Value)
	}
	if !k.VISADebug.given() {
		return
	}
	if k.IndexMap != nil {
		b.failf(k.Place, "index_map", `a kernel has "index_map" or "visa_debug", not both`)
	}
	stream, err := visamap.Decode(b.load(k.VISADebug, k.Place, "visa_debug"))
	if err != nil {
		b.fail(k.Place, "visa_debug", fmt.Errorf("%s: %w", k.VISADebug.name(), err))
		return
	}
	out.SetDebugStream(stream)
	b.blame(k.Place, "visa_debug")
}

func (b *builder) fillRoutine(r *routine, out dwarfgen.Routine, file dwarfgen.File) {
	in := b.fillFunction(&r.function, declaredFunction{out.Function, file})
	if len(r.Lines) > 0 && len(r.Instructions) > 0 {
		b.failf(r.Place, "instructions", `a function has "lines" or "instructions", not both`)
	}
	in.addRows(r.Lines)
	in.addInstructions(r.Instructions)
	if r.IndexMap != nil {
		out.SetIndexMap(b.indexEntries(r.IndexMap))
	}
	b.addFrame(r, out)
}

func (b *builder) indexEntries(list []indexEntry) []visamap.Entry {
	entries := make([]visamap.Entry, len(list))
	for i, e := range list {
		if len(e.InlinedAt) > 0 {
			b.failf(e.Place, "inlined_at", `"inlined_at" needs a "spirv" module`)
		}
		entries[i] = visamap.Entry{Offset: visamap.Offset(e.Offset), Index: visamap.Index(e.Index)}
	}
	return entries
}

func (in *body) addRows(rows []row) {
	for i := 0; i < len(rows) && in.err == nil; i++ {
		r := &rows[i]
		s := in.scope(in.doc.Text(r.Scope), r.Place)
		pos := in.pos(&r.position, s.file)
		if flags := r.flags(); flags != 0 {
			s.At(dwarfgen.Offset(r.Offset), pos, flags)
		} else {
			s.At(dwarfgen.Offset(r.Offset), pos)
		}
		in.blame(r.Place, "")
	}
}

func (in *body) addInstructions(list []instruction) {
	for i := 0; i < len(list) && in.err == nil; i++ {
		ir := &list[i]
		s := in.scope(in.doc.Text(ir.Scope), ir.Place)
		pos := in.pos(&ir.position, s.file)
		if !ir.Line.Set {
			pos = dwarfgen.Pos{}
		}
		span := in.span(ir.First, ir.Count.Or(1), ir.Place)
		s.Begin(span.First, pos, ir.flags())
		s.End(span.End)
		in.blame(ir.Place, "first")
	}
}

func (b *builder) span(first, count uint32, at jsonin.Place) visamap.Span {
	if count > math.MaxUint32-first {
		b.failf(at, "count", "%d indexes from %d do not fit in 32 bits", count, first)
	}
	return visamap.Span{First: visamap.Index(first), End: visamap.Index(first + count)}
}

func (o *origin) flags() dwarfgen.Flag {
	flags := dwarfgen.Discriminator(o.Discriminator) |
		either(o.IsStmt, dwarfgen.Statement, dwarfgen.NotStatement) |
		either(o.PrologueEnd, dwarfgen.PrologueEnd, dwarfgen.NotPrologueEnd)
	if o.EpilogueBegin {
		flags |= dwarfgen.EpilogueBegin
	}
	return flags
}

func either(given jsonin.Opt[bool], ifTrue, ifFalse dwarfgen.Flag) dwarfgen.Flag {
	switch {
	case !given.Set:
		return 0
	case given.Value:
		return ifTrue
	}
	return ifFalse
}

func (b *builder) addFrame(r *routine, out dwarfgen.Routine) {
	if base := r.FrameBase; base != nil {
		if base.hasRange() {
			b.failf(base.Place, "", "a frame base holds for its whole function, so it takes no range")
		}
		out.SetFrameBase(b.location(base, locationContext{}))
		b.blame(base.Place, "")
	}
	for i := range r.Unwind {
		given := &r.Unwind[i]
		rule := b.rule(given)
		if given.ActiveLanes {
			rule = rule.ActiveLanes()
		}
		if given.Has("index") {
			out.UnwindIndex(visamap.Index(given.Index), rule)
		} else {
			out.Unwind(dwarfgen.Offset(given.Offset), rule)
		}
		b.blame(given.Place, "")
	}
}

func (b *builder) rule(r *unwindRule) dwarfgen.Rule {
	switch r.Rule {
	case "outermost":
		return dwarfgen.Outermost()
	case "return-address-at":
		return dwarfgen.ReturnAddressAt(r.Displacement)
	}
	switch register := b.register(r.Register, r.Place, "register"); r.Rule {
	case "cfa":
		return dwarfgen.CFA(register, r.Displacement)
	case "saved-at":
		return dwarfgen.SavedAt(register, r.Displacement)
	case "saved-in":
		return dwarfgen.SavedIn(register, b.register(r.In, r.Place, "in"))
	case "preserved":
		return dwarfgen.Preserved(register)
	case "clobbered":
		return dwarfgen.Clobbered(register)
	default:
		return dwarfgen.ReturnAddressIn(register)
	}
}
