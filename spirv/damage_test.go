package spirv

import (
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/target"
)

func TestDamagedContainers(t *testing.T) {
	with := func(words ...uint32) []byte {
		data := newAssembler(shaderSet).bytes()
		for _, w := range words {
			data = binary.LittleEndian.AppendUint32(data, w)
		}
		return data
	}
	for want, data := range map[string][]byte{
		"not a SPIR-V module":                   []byte("\x7fELF and so on, and so on"),
		"cut short at word 2":                   with()[:8],
		"cut short at word 5, after 21 bytes":   with()[:21],
		`word \d+: opcode 3 has a word count o`: with(3),
		"has 9 words, but only 1 are left":      with(9<<16 | 3),
		"has no result id":                      with(1<<16 | uint32(opLabel)),
		`id 1 at word \d+: the id is already`:   with(2<<16|uint32(opLabel), 1),
		"ends inside this function":             with(5<<16|uint32(opFunction), 2, 500, 0, 0),
		"ends no function":                      with(1<<16 | uint32(opFunctionEnd)),
		"id 77 is not an imported instruction":  with(5<<16|uint32(opExtInst), 2, 500, 77, 0),
	} {
		_, err := Parse(data)
		require.ErrorIs(t, err, ErrMalformed, want)
		assert.Regexp(t, want, err.Error())
	}
}

func TestAssemblyTextIsRecognised(t *testing.T) {
	for _, text := range []string{"; SPIR-V\n; Version: 1.0\n", "\xef\xbb\xbf   OpCapability Shader\r\n"} {
		_, err := Parse([]byte(text))
		assert.ErrorIs(t, err, ErrAssembly)
		assert.ErrorContains(t, err, "spirv-as")
	}
}

func TestLimits(t *testing.T) {
	chain := func(link func(a *assembler, previous ID) ID, first func(*assembler) ID) func(*assembler) {
		return func(a *assembler) {
			for id, i := first(a), 0; i < 2*maxDepth; i++ {
				id = link(a, id)
			}
		}
	}
	function := func(a *assembler) ID { return a.function("f", 1, a.unit) }
	for name, build := range map[string]func(*assembler){
		"typedefs": chain(func(a *assembler, id ID) ID { return a.debug(debugTypedef, "t", id, a.none, num(0), num(0), a.unit) },
			func(a *assembler) ID { return a.intType }),
		"blocks": chain(func(a *assembler, id ID) ID { return a.block(1, id) }, function),
		"calls": chain(func(a *assembler, id ID) ID { return a.debug(debugInlinedAt, num(1), function(a), id) },
			func(a *assembler) ID { return a.none }),
		"size": func(a *assembler) { a.global("g", a.debug(debugArray, a.intType, size(1<<30), size(1<<30)), a.none) },
		"source text": func(a *assembler) {
			text := a.def(opString, lit(strings.Repeat("x", 1<<17)))
			for range MaxSize>>17 + 1 {
				a.debug(debugSource, a.none, text)
			}
		},
		"copies of variables": func(a *assembler) {
			f := function(a)
			for range 3000 {
				a.local("v", a.intType, f)
				a.begin(f)
				a.end()
			}
		},
	} {
		a := newAssembler(shaderSet)
		build(a)
		im, err := start(a.bytes(), target.Intel)
		if err == nil {
			im.Listing("module")
			err = im.Finish()
		}
		assert.ErrorIs(t, err, dwarfgen.ErrLimit, name)
		assert.ErrorContains(t, err, "limit of", name)
	}
	_, err := Parse(make([]byte, MaxSize+1))
	assert.ErrorIs(t, err, dwarfgen.ErrLimit)
}

func TestWarningsAreBounded(t *testing.T) {
	a := newAssembler(shaderSet)
	for i := range opcode(3 * maxWarnings) {
		a.debug(debugBase + 1000 + i)
	}
	warnings := mustStart(t, a.bytes()).Warnings()
	require.Len(t, warnings, maxWarnings+1)
	assert.ErrorContains(t, warnings[maxWarnings], "further warnings")
}

// exercise imports a module as the command does, and then as a compiler that
// binds every id. It may fail, but only with an Error.
func exercise(t *testing.T, data []byte) {
	im, err := start(data, target.X86_64)
	if err != nil {
		require.ErrorAs(t, err, new(*Error))
		return
	}
	im.Listing("module")
	if err := im.Finish(); err != nil {
		require.ErrorAs(t, err, new(*Error))
	} else if err := im.m.WriteELF(io.Discard); err != nil {
		require.ErrorAs(t, err, new(*dwarfgen.Error))
	}

	im = mustStart(t, data)
	k := im.Kernel("k", 0, data)
	for _, in := range im.p.instructions {
		offset := dwarfgen.Offset(in.word)
		if k.At(offset, in.word); in.op == opFunctionCall {
			k.Inline(in.word).At(offset+1, 0)
		} else if in.id != 0 {
			k.Bind(in.id, offset, 2*offset, dwarfgen.Memory(target.Private, 0))
		}
	}
	if im.Finish() == nil {
		_ = im.m.WriteELF(io.Discard) // these bindings may contradict each other
	}
}

// damage changes one word, mostly to something that could be an id.
func damage(data []byte, at, value uint32) []byte {
	data = slices.Clone(data)
	if words := uint32(len(data) / 4); words > 0 {
		binary.LittleEndian.PutUint32(data[4*(at%words):], value)
	}
	return data
}

func TestRandomDamage(t *testing.T) {
	for _, name := range []string{"cl_inline", "clcpp_templates_ns200", "glsl_bufref", "glsl_particles_opline", "hlsl_lights"} {
		data, r := readCase(t, name), rand.New(rand.NewPCG(1, 2))
		for range 200 {
			exercise(t, damage(data, r.Uint32(), r.Uint32N(300)))
		}
	}
}

func TestOneOddOperandNeverCostsTheModule(t *testing.T) {
	for _, name := range []string{"cl_inline", "cl_types", "clcpp_templates_ns200", "glsl_bufref", "glsl_particles_opt", "hlsl_lights"} {
		data, r := readCase(t, name), rand.New(rand.NewPCG(3, 4))
		p, err := Parse(data)
		require.NoError(t, err)
		debug := slices.DeleteFunc(slices.Clone(p.instructions), func(in instruction) bool { return in.op < debugBase || len(in.args) == 0 })
		for range 100 {
			const firstOperand = 5
			in, other := debug[r.IntN(len(debug))], p.instructions[r.IntN(len(p.instructions))]
			at := uint32(in.word) + firstOperand + r.Uint32N(uint32(len(in.args)))
			im, err := start(damage(data, at, uint32(other.id)), target.X86_64)
			if err == nil {
				im.Listing("module")
				err = cmp.Or(im.Finish(), im.m.WriteELF(io.Discard))
			}
			if err != nil && !errors.Is(err, dwarfgen.ErrLimit) {
				assert.Regexp(t, "itself|its own parent", err.Error(), "%s: id %d at word %d", name, other.id, at)
			}
		}
	}
}

func FuzzImport(f *testing.F) {
	for _, data := range corpus(f) {
		f.Add(data, uint16(2), uint16(0))
	}
	f.Add(newCalls().data, uint16(2), uint16(0))
	f.Fuzz(func(t *testing.T, data []byte, at, value uint16) {
		exercise(t, damage(data, uint32(at), uint32(value)))
	})
}
