package description

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/internal/jsonin"
	"github.com/dwarfgen/dwarfgen/internal/srcpath"
	"github.com/dwarfgen/dwarfgen/spirv"
	"github.com/dwarfgen/dwarfgen/visamap"
)

// spirvModule is a module that the key "spirv" names. Kernels share it, so that
// its types and globals are written once.
type spirvModule struct {
	*spirv.Importer
	parsed  *spirv.Module
	name    string
	at      jsonin.Place // of the first object that names it
	kernels []*kernel
}

func (s *spirvModule) named(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", s.name, err)
}

// parseSPIRV reads every module that the description names.
func (b *builder) parseSPIRV() {
	parse := func(c contents, at jsonin.Place) {
		if !c.given() || b.modules[c.key] != nil {
			return
		}
		s := &spirvModule{name: srcpath.Slashed(c.name()), at: at}
		var err error
		s.parsed, err = spirv.Parse(b.load(c, at, "spirv"))
		b.fail(at, "spirv", s.named(err))
		b.modules[c.key] = s
	}
	parse(b.root.SPIRV, b.root.Place)
	for i := range b.root.Kernels {
		parse(b.root.Kernels[i].SPIRV, b.root.Kernels[i].Place)
	}
}

// spirvOptions returns a lone module's language, producer, directory and
// address size. Of several, none can speak for the others.
func (b *builder) spirvOptions() []dwarfgen.Option {
	if len(b.modules) != 1 {
		return nil
	}
	return b.modules[sortedKeys(b.modules)[0]].parsed.Options()
}

func (b *builder) importSPIRV() {
	root := &b.root
	options := spirv.Options{Specialization: map[uint32]uint64{}}
	for _, c := range root.Specialization {
		if _, repeated := options.Specialization[c.ID]; repeated {
			b.failf(c.Place, "id", "specialization constant %d is given twice", c.ID)
		}
		options.Specialization[c.ID] = uint64(c.Value)
	}
	switch {
	case len(root.Specialization) > 0 && len(b.modules) == 0:
		b.failf(root.Place, "specialization", `there is no "spirv" module to specialize`)
	case len(root.Bindings) > 0 && !root.SPIRV.given():
		b.failf(root.Place, "bindings", `bindings here need "spirv" here`)
	}
	for _, key := range sortedKeys(b.modules) {
		if s := b.modules[key]; b.err == nil {
			var err error
			s.Importer, err = s.parsed.Import(b.m, options)
			b.fail(s.at, "spirv", s.named(err))
		}
	}
	top := b.modules[root.SPIRV.key]
	for i := 0; i < len(root.Bindings) && b.err == nil; i++ {
		b.bindGlobal(top, &root.Bindings[i])
	}
}

func (b *builder) bindGlobal(s *spirvModule, bound *globalBinding) {
	for i := range bound.Locations {
		l := &bound.Locations[i]
		if l.hasRange() {
			b.failf(l.Place, "", "a global belongs to no code, so its location takes no range")
		}
		s.BindGlobal(spirv.ID(bound.ID), b.location(l, locationContext{}))
	}
}

func (b *builder) finishSPIRV() {
	for _, key := range sortedKeys(b.modules) {
		if s := b.modules[key]; b.err == nil {
			b.finishImport(s, s.at, "spirv")
		}
	}
}

// finishImport puts an import's error down to the entry that has its word or
// its id, or else to key in the object at a place.
func (b *builder) finishImport(s *spirvModule, at jsonin.Place, key string) {
	err := s.Finish()
	var fault *spirv.Error
	if errors.As(err, &fault) && (errors.Is(err, dwarfgen.ErrInvalid) || errors.Is(err, dwarfgen.ErrRange)) {
		if entry, ok := s.entryOf(fault); ok {
			at, key = entry, ""
		}
	}
	b.fail(at, key, s.named(err))
	for _, warning := range s.Warnings() {
		b.options.Warn(s.named(warning))
	}
}

func (s *spirvModule) entryOf(fault *spirv.Error) (jsonin.Place, bool) {
	word, id := uint32(fault.Word), uint32(fault.ID)
	for _, k := range s.kernels {
		if bound := only(k.Bindings, func(b *binding) bool { return b.ID == id }); bound != nil && id != 0 {
			return bound.Place, true
		}
		names := func(e indexEntry) bool { return e.Index == word || slices.Contains(e.InlinedAt, word) }
		if i := slices.IndexFunc(k.IndexMap, names); i >= 0 && word != 0 {
			return k.IndexMap[i].Place, true
		}
	}
	return 0, false
}

// spirvKernelKeys are the keys that a kernel has a use for when a module
// supplies its source.
var spirvKernelKeys = keys(`name file line column code size address lanes spirv spirv_function index_map bindings
	variables imports attributes frame_base unwind`)

func (b *builder) addSPIRVKernel(k *kernel, s *spirvModule) {
	for key := range k.Keys() {
		if !slices.Contains(spirvKernelKeys, key) {
			b.failf(k.Place, key, `a kernel with "spirv" takes no key %q`, key)
		}
	}
	if k.Line.Set {
		b.options.Warn(fmt.Errorf("kernel %q: its line is left out, since %s declares it", k.Name, s.name))
	}
	machineCode := b.code(k)
	code := inlinedCode{Code: s.Kernel(k.Name, spirv.ID(k.SPIRVFunction), machineCode)}
	out := code.Kernel()
	if out == (dwarfgen.Kernel{}) || b.m.Err() != nil {
		b.finishImport(s, k.Place, "name")
		return
	}
	s.kernels = append(s.kernels, k)
	b.setUpKernel(k, out)
	b.fillBody(&k.function, openScope{out.Scope, b.file(&k.position, noFile)})
	b.addFrame(&k.routine, out.Routine)

	end := k.Size.Or(uint32(len(machineCode)))
	for _, e := range k.IndexMap {
		if visamap.Index(e.Index) == visamap.Unmapped {
			e.Index = 0
		}
		if e.Offset != end || end == 0 { // an entry at the end covers nothing
			code.within(e.InlinedAt).At(dwarfgen.Offset(e.Offset), spirv.Word(e.Index))
		}
	}
	for i := range k.Bindings {
		bound := &k.Bindings[i]
		b.bind(code.within(bound.InlinedAt), bound)
	}
}

func (b *builder) bind(code *spirv.Code, bound *binding) {
	id := spirv.ID(bound.ID)
	for i := range bound.Locations {
		l := &bound.Locations[i]
		from, to, where := dwarfgen.Offset(l.From), dwarfgen.Offset(l.To), b.location(l, locationContext{})
		switch {
		case l.Has("first"):
			b.failf(l.Place, "first", `a binding's range is given by "from" and "to"`)
		case bound.Pointee && !l.hasRange():
			b.failf(l.Place, "", `a pointee's location needs "from" and "to"`)
		case bound.Pointee:
			code.BindPointee(id, from, to, where)
		case l.hasRange():
			code.Bind(id, from, to, where)
		default:
			code.BindAlways(id, where)
		}
	}
}

// inlinedCode is a function's code and the calls that the compiler inlined into
// it, by the word of each OpFunctionCall.
type inlinedCode struct {
	*spirv.Code
	calls map[uint32]*inlinedCode
}

// within follows calls from the outermost in.
func (c *inlinedCode) within(calls []uint32) *spirv.Code {
	for _, word := range calls {
		if c.calls == nil {
			c.calls = map[uint32]*inlinedCode{}
		}
		if c.calls[word] == nil {
			c.calls[word] = &inlinedCode{Code: c.Inline(spirv.Word(word))}
		}
		c = c.calls[word]
	}
	return c.Code
}

// moduleOf returns the module that supplies a kernel's source, or nil.
func (b *builder) moduleOf(k *kernel) *spirvModule {
	s := b.modules[cmp.Or(k.SPIRV.key, b.root.SPIRV.key)]
	for _, key := range [...]string{"spirv_function", "bindings"} {
		if s == nil && k.Has(key) {
			b.failf(k.Place, key, `%q needs a "spirv" module`, key)
		}
	}
	return s
}
