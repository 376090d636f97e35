package elfpack_test

import (
	"bytes"
	"debug/dwarf"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/elfpack"
	"github.com/dwarfgen/dwarfgen/internal/testtool"
	"github.com/dwarfgen/dwarfgen/target"
)

const (
	plainCubin = "nvidia/saxpy/plain.cubin"
	plainZeBin = "intel/two_kernels/module.zebin"        // no debug sections, only local symbols
	debugZeBin = "intel/v17537_two_kernels/module.zebin" // debug sections and a global symbol
	amdObject  = "amdgpu/calls-gfx90a-O2-dw5/calls.o"
	amdLinked  = "amdgpu/calls-gfx90a-O2-dw5/calls.hsaco"
	igcDebug   = "intel/loops/igc.elf"
	igcLegacy  = "intel/samples/legacy-loops.elf"
	igcCorrupt = "intel/samples/corrupt-elf32.elf"
)

var toExec = elfpack.Options{Type: elf.ET_EXEC}

func readFile(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return data
}

func fixture(t testing.TB, name string) []byte {
	t.Helper()
	return readFile(t, filepath.Join("..", "testdata", name))
}

// fixtures returns the names of the test data that match any pattern.
func fixtures(t testing.TB, patterns ...string) (names []string) {
	t.Helper()
	for _, pattern := range patterns {
		paths, err := filepath.Glob("../testdata/" + pattern)
		require.NoError(t, err)
		require.NotEmpty(t, paths, pattern)
		for _, path := range paths {
			names = append(names, filepath.ToSlash(path)[len("../testdata/"):])
		}
	}
	return names
}

func model(t testing.TB, data []byte) *elfpack.File {
	t.Helper()
	f, err := elfpack.Read(bytes.NewReader(data), int64(len(data)))
	require.NoError(t, err)
	return f
}

func written(t testing.TB, f *elfpack.File) []byte {
	t.Helper()
	var out bytes.Buffer
	n, err := f.WriteTo(&out)
	require.NoError(t, err)
	require.EqualValues(t, out.Len(), n)
	return out.Bytes()
}

// changed applies a change to a file, and checks that a second time adds nothing.
func changed(t testing.TB, data []byte, change func(*elfpack.File) error) []byte {
	t.Helper()
	once := func(data []byte) []byte {
		f := model(t, data)
		require.NoError(t, change(f))
		return written(t, f)
	}
	out := once(data)
	require.True(t, bytes.Equal(out, once(out)), "doing it twice changed the file")
	return out
}

func pack(t testing.TB, data []byte, o elfpack.Options) []byte {
	t.Helper()
	return changed(t, data, func(f *elfpack.File) error { return f.Pack(o) })
}

func attach(t testing.TB, data []byte, d elfpack.Debug) []byte {
	t.Helper()
	return changed(t, data, func(f *elfpack.File) error { return f.Attach(d) })
}

func attachFrom(t testing.TB, binary, debug []byte) []byte {
	t.Helper()
	f := model(t, binary)
	require.NoError(t, f.AttachFrom(model(t, debug)))
	return written(t, f)
}

func parse(t testing.TB, data []byte) *elf.File {
	t.Helper()
	f, err := elf.NewFile(bytes.NewReader(data))
	require.NoError(t, err)
	return f
}

func contents(t testing.TB, s *elf.Section) []byte {
	t.Helper()
	require.NotNil(t, s)
	if s.Type == elf.SHT_NOBITS || s.Size == 0 {
		return nil
	}
	data, err := s.Data()
	require.NoError(t, err)
	return data
}

func symbols(t testing.TB, f *elf.File) []elf.Symbol {
	t.Helper()
	list, err := f.Symbols()
	require.NoError(t, err)
	return list
}

func symbol(t testing.TB, f *elf.File, name string) elf.Symbol {
	t.Helper()
	for _, s := range symbols(t, f) {
		if s.Name == name {
			return s
		}
	}
	t.Fatalf("no symbol %q", name)
	return elf.Symbol{}
}

func segments(f *elf.File) (list []elf.ProgHeader) {
	for _, p := range f.Progs {
		list = append(list, p.ProgHeader)
	}
	return list
}

// rows returns "address file:line" for each line row of an executable.
func rows(t testing.TB, data []byte) (list []string) {
	t.Helper()
	d, err := parse(t, data).DWARF()
	require.NoError(t, err)
	for r := d.Reader(); ; r.SkipChildren() {
		unit, err := r.Next()
		require.NoError(t, err)
		if unit == nil {
			return list
		}
		lines, err := d.LineReader(unit)
		require.NoError(t, err)
		var row dwarf.LineEntry
		for err := lines.Next(&row); !errors.Is(err, io.EOF); err = lines.Next(&row) {
			require.NoError(t, err)
			if !row.EndSequence {
				list = append(list, fmt.Sprintf("%#x %s:%d", row.Address, filepath.Base(row.File.Name), row.Line))
			}
		}
	}
}

// assertIntact checks that after holds before's sections at their indexes,
// under the names that renamed gives, and the same symbols.
func assertIntact(t *testing.T, before, after []byte, renamed map[string]string) {
	t.Helper()
	old, now := parse(t, before), parse(t, after)
	assert.Equal(t, old.FileHeader, now.FileHeader)
	require.Len(t, now.Sections, len(old.Sections))
	for i, s := range old.Sections[1:] {
		got, want := now.Sections[i+1], s.SectionHeader
		if name, ok := renamed[s.Name]; ok {
			want.Name = name
		}
		want.Offset = got.Offset
		if s.Type == elf.SHT_STRTAB {
			want.Size, want.FileSize = got.Size, got.FileSize
			require.True(t, bytes.HasPrefix(contents(t, got), contents(t, s)), s.Name)
		} else {
			require.True(t, bytes.Equal(contents(t, s), contents(t, got)), s.Name)
		}
		require.Equal(t, want, got.SectionHeader)
		require.Zero(t, got.Offset%max(got.Addralign, 1), s.Name)
	}
	assert.Equal(t, symbols(t, old), symbols(t, now))
}

// build runs a compiler or assembler on source and returns its output.
func build(t testing.TB, source, tool string, args ...string) []byte {
	t.Helper()
	out := filepath.Join(t.TempDir(), "out")
	_, stderr, err := testtool.Try(t, source, tool, append(args, "-o", out)...)
	require.NoError(t, err, stderr)
	return readFile(t, out)
}

func assemble(t testing.TB, triple, source string) []byte {
	t.Helper()
	return build(t, source, "llvm-mc", "-filetype=obj", "-triple="+triple)
}

// compileC compiles for x86-64 Linux, whatever the host is.
func compileC(t testing.TB, source string, flags ...string) []byte {
	t.Helper()
	return build(t, source, "clang", append(flags, "--target=x86_64-linux-gnu", "-c", "-xc", "-")...)
}

func saved(t testing.TB, data []byte) string { return testtool.WriteTemp(t, "file.elf", data) }

func stripped(t testing.TB, data []byte, how string) []byte {
	t.Helper()
	return build(t, "", "llvm-strip", how, saved(t, data))
}

// toyDebug describes each kernel in a DWARF 4 unit of its own: the first 16
// bytes are line 10 of <kernel>.c, and the next 8 are line 11.
func toyDebug(addressSize uint8, kernels ...string) elfpack.Debug {
	const abbrevIndex, lineIndex = 0, 2
	abbrev := elfpack.Section{Name: ".debug_abbrev", Data: []byte{
		1, byte(dwarf.TagCompileUnit), 0, byte(dwarf.AttrName), 0x08, byte(dwarf.AttrStmtList), 0x17,
		byte(dwarf.AttrLowpc), 0x01, byte(dwarf.AttrHighpc), 0x0b, 0, 0, 0,
	}}
	info, line := elfpack.Section{Name: ".debug_info"}, elfpack.Section{Name: ".debug_line"}
	put := func(s *elfpack.Section, data ...byte) { s.Data = append(s.Data, data...) }
	refer := func(s *elfpack.Section, kind elfpack.RelocationKind, index, addend int, size uint8) {
		s.Relocations = append(s.Relocations, elfpack.Relocation{
			Offset: uint32(len(s.Data)), Size: size, Kind: kind, Index: uint32(index), Addend: uint64(addend),
		})
		put(s, binary.LittleEndian.AppendUint64(nil, uint64(addend))[:size]...)
	}
	sized := func(s *elfpack.Section, body func()) {
		put(s, 0, 0, 0, 0)
		start := len(s.Data)
		body()
		binary.LittleEndian.PutUint32(s.Data[start-4:], uint32(len(s.Data)-start))
	}
	for i, kernel := range kernels {
		file := []byte(kernel + ".c\x00")
		sized(&info, func() {
			put(&info, 4, 0)
			refer(&info, elfpack.SectionOffset, abbrevIndex, 0, 4)
			put(&info, append([]byte{addressSize, 1}, file...)...)
			refer(&info, elfpack.SectionOffset, lineIndex, len(line.Data), 4)
			refer(&info, elfpack.SymbolAddress, i, 0, addressSize)
			put(&info, 24)
		})
		sized(&line, func() {
			put(&line, 4, 0)
			sized(&line, func() {
				put(&line, 1, 1, 1, 0xfb, 14, 13, 0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1, 0)
				put(&line, append(file, 0, 0, 0, 0)...)
			})
			for row, advance := range []byte{9, 1} {
				put(&line, 0, 1+addressSize, 2) // set_address
				refer(&line, elfpack.SymbolAddress, i, 16*row, addressSize)
				put(&line, 3, advance, 1) // advance_line, copy
			}
			put(&line, 2, 8, 0, 1, 1) // advance_pc, end_sequence
		})
	}
	return elfpack.Debug{Sections: []elfpack.Section{abbrev, info, line}, Symbols: kernels}
}

// toyRows returns the rows of toyDebug for a kernel at an address.
func toyRows(kernel string, address uint64) []string {
	return []string{fmt.Sprintf("%#x %s.c:10", address, kernel), fmt.Sprintf("%#x %s.c:11", address+16, kernel)}
}

// toyCode is x86-64 code that returns 7.
var toyCode = append(bytes.Repeat([]byte{0x90}, 18), 0xb8, 7, 0, 0, 0, 0xc3)

func toyKernels(names ...string) (kernels []elfpack.Kernel) {
	for _, name := range names {
		kernels = append(kernels, elfpack.Kernel{Name: name, Code: toyCode})
	}
	return kernels
}

// toyFile writes a new ELF64 file with toyDebug.
func toyFile(t testing.TB, on target.Target, o elfpack.Options, names ...string) []byte {
	t.Helper()
	f, err := elfpack.New(on, elf.ELFCLASS64, toyKernels(names...))
	require.NoError(t, err)
	require.NoError(t, f.Attach(toyDebug(8, names...)))
	require.NoError(t, f.Pack(o))
	return written(t, f)
}
