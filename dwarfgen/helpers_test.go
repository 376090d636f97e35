package dwarfgen_test

import (
	"bytes"
	"debug/dwarf"
	"debug/elf"
	"encoding/binary"
	"encoding/hex"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/elfpack"
	"github.com/dwarfgen/dwarfgen/internal/testtool"
	"github.com/dwarfgen/dwarfgen/target"
)

const codeSize = 0x100

// fixture is a module with one kernel, "k", declared at k.cl:1.
type fixture struct {
	m   *dwarfgen.Module
	src dwarfgen.File
	k   dwarfgen.Kernel
	i32 dwarfgen.Type
}

func newFixture(t target.Target, options ...dwarfgen.Option) fixture {
	m := dwarfgen.New(t, options...)
	src := m.File("k.cl", "")
	return fixture{m, src, m.Kernel("k", src.Pos(1, 0), make([]byte, codeSize)), m.Signed("int", 4)}
}

func processor(t target.Target, name string) target.Target {
	t, err := t.WithProcessor(name)
	check(err)
	return t
}

func writeELF(t testing.TB, m *dwarfgen.Module, options ...elfpack.Options) []byte {
	t.Helper()
	var out bytes.Buffer
	require.NoError(t, m.WriteELF(&out, options...))
	return out.Bytes()
}

// saveVerified writes the module to a file that llvm-dwarfdump finds no fault in.
func saveVerified(t *testing.T, m *dwarfgen.Module, options ...elfpack.Options) string {
	t.Helper()
	path := testtool.WriteTemp(t, "k.elf", writeELF(t, m, options...))
	require.Contains(t, testtool.Run(t, "llvm-dwarfdump", "--verify", path), "No errors.")
	return path
}

func openELF(t testing.TB, image []byte) *elf.File {
	t.Helper()
	file, err := elf.NewFile(bytes.NewReader(image))
	require.NoError(t, err)
	return file
}

func openDWARF(t testing.TB, image []byte) *dwarf.Data {
	t.Helper()
	data, err := openELF(t, image).DWARF()
	require.NoError(t, err)
	return data
}

func sectionData(t testing.TB, image []byte, name string) []byte {
	t.Helper()
	s := openELF(t, image).Section(name)
	if s == nil {
		return nil
	}
	data, err := s.Data()
	require.NoError(t, err)
	return data
}

// entry is a debugging entry with its children.
type entry struct {
	*dwarf.Entry
	children []*entry
}

// readTree returns a root whose children are the units.
func readTree(t testing.TB, data *dwarf.Data) *entry {
	t.Helper()
	stack := []*entry{{Entry: new(dwarf.Entry)}}
	for r := data.Reader(); ; {
		e, err := r.Next()
		require.NoError(t, err)
		switch {
		case e == nil:
			require.Len(t, stack, 1)
			return stack[0]
		case e.Tag == 0:
			stack = stack[:len(stack)-1]
		default:
			child, parent := &entry{Entry: e}, stack[len(stack)-1]
			parent.children = append(parent.children, child)
			if e.Children {
				stack = append(stack, child)
			}
		}
	}
}

// all returns the entries below e that have the tag, in order.
func (e *entry) all(tag dwarf.Tag) []*entry {
	var found []*entry
	for _, child := range e.children {
		if child.Tag == tag {
			found = append(found, child)
		}
		found = append(found, child.all(tag)...)
	}
	return found
}

func (e *entry) name() string {
	name, _ := e.Val(dwarf.AttrName).(string)
	return name
}

func names(entries []*entry) []string {
	var all []string
	for _, e := range entries {
		all = append(all, e.name())
	}
	return all
}

// listed is an entry of a location list.
type listed struct {
	from, to   uint64
	expression string
}

// readList reads a DWARF 4 location list with 8-byte addresses.
func readList(section []byte, offset int64) []listed {
	var list []listed
	for b := section[offset:]; ; {
		from, to := binary.LittleEndian.Uint64(b), binary.LittleEndian.Uint64(b[8:])
		if from == 0 && to == 0 {
			return list
		}
		n := int(binary.LittleEndian.Uint16(b[16:]))
		list, b = append(list, listed{from, to, spaced(b[18 : 18+n])}), b[18+n:]
	}
}

// locationOf returns the location of the last variable of a module in DWARF 4.
// A single expression has the bounds 0 and 0.
func locationOf(t *testing.T, m *dwarfgen.Module) []listed {
	t.Helper()
	image := writeELF(t, m)
	variables := readTree(t, openDWARF(t, image)).all(dwarf.TagVariable)
	switch loc := variables[len(variables)-1].Val(dwarf.AttrLocation).(type) {
	case []byte:
		return []listed{{expression: spaced(loc)}}
	case int64:
		return readList(sectionData(t, image, ".debug_loc"), loc)
	}
	return nil
}

func spaced(b []byte) string {
	var words []string
	for i := range b {
		words = append(words, hex.EncodeToString(b[i:i+1]))
	}
	return strings.Join(words, " ")
}

func gdb(t *testing.T, file string, commands ...string) string {
	t.Helper()
	args := []string{"-nx", "-batch", "-iex", "set debuginfod enabled off", file}
	for _, c := range commands {
		args = append(args, "-ex", c)
	}
	stdout, stderr, err := testtool.Try(t, "", "gdb", args...)
	require.NoError(t, err, stderr)
	assert.Empty(t, stderr)
	return stdout
}
