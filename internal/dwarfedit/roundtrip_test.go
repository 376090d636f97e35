package dwarfedit_test

import (
	"bytes"
	"cmp"
	"debug/dwarf"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/description"
	"github.com/dwarfgen/dwarfgen/elfpack"
	"github.com/dwarfgen/dwarfgen/internal/testtool"
)

// entries spells the entries that are wanted without anything that depends on the layout of the sections.
func (all *tree) entries(isWanted func(*node) bool) (list []string) {
	for _, n := range all.nodes {
		if !isWanted(n) {
			continue
		}
		text := fmt.Sprintf("%s %v %x", all.path(n), n.Tag, n.code)
		for _, f := range n.Field {
			switch to, isReference := f.Val.(dwarf.Offset); {
			case f.Attr == dwarf.AttrSibling, f.Attr == dwarf.AttrLoclistsBase, f.Attr == dwarf.AttrRnglistsBase:
			case isReference:
				text += fmt.Sprintf(" %v=%v%s", f.Attr, all.byOffset[to].Tag, all.path(all.byOffset[to]))
			case f.Attr == dwarf.AttrDeclFile, f.Attr == dwarf.AttrCallFile:
				text += fmt.Sprintf(" %v=%s", f.Attr, all.fileName(n, f.Val.(int64)))
			case strings.HasSuffix(f.Class.String(), "Ptr") || f.Class == dwarf.ClassLocList || f.Class == dwarf.ClassRngList:
				text += fmt.Sprintf(" %v", f.Attr)
			default:
				text += fmt.Sprintf(" %v=%v", f.Attr, f.Val)
			}
		}
		list = append(list, text)
	}
	return list
}

func (all *tree) fileName(n *node, number int64) string {
	for n.parent != nil {
		n = n.parent
	}
	lines, err := all.data.LineReader(n.Entry)
	if err != nil || lines == nil || int(number) >= len(lines.Files()) || lines.Files()[number] == nil {
		return fmt.Sprint(number)
	}
	return lines.Files()[number].Name
}

// rows spells every field of the rows that are wanted.
func (all *tree) rows(t *testing.T, isWanted func(*dwarf.LineEntry) bool) (list []string) {
	for _, n := range all.nodes {
		if n.parent != nil {
			continue
		}
		lines, err := all.data.LineReader(n.Entry)
		require.NoError(t, err)
		for lines != nil {
			var row dwarf.LineEntry
			err := lines.Next(&row)
			if errors.Is(err, io.EOF) {
				break
			}
			require.NoError(t, err)
			if row.EndSequence {
				row = dwarf.LineEntry{Address: row.Address, EndSequence: true}
			}
			file := *cmp.Or(row.File, new(dwarf.LineFile))
			row.File = nil
			if isWanted(&row) {
				list = append(list, fmt.Sprintf("%v %+v", file, row))
			}
		}
	}
	return list
}

func every[T any](T) bool { return true }

func TestAnIdentityMapChangesNothing(t *testing.T) {
	for _, path := range compilersOutput(t) {
		t.Run(path, func(t *testing.T) {
			old := readFile(t, path)
			var kernels []elfpack.KernelMap
			for name, s := range functionsOf(t, old) {
				kernels = append(kernels, elfpack.KernelMap{Name: name, Moves: []elfpack.Move{{From: 4, To: 4, Size: s.Size - 4}, {Size: 4}}})
			}
			out, warnings := rewritten(t, old, old, kernels...)
			assert.Empty(t, warnings)
			want, got := treeOf(t, placed(t, old)), treeOf(t, placed(t, out))
			assert.Equal(t, want.entries(every), got.entries(every))
			assert.Equal(t, want.rows(t, every), got.rows(t, every))
			for _, s := range parse(t, old).Sections {
				if s.Name != ".nv_debug_line_sass" && strings.HasPrefix(s.Name, ".nv_debug_") {
					assert.Equal(t, contents(t, old, s.Name), contents(t, out, s.Name), s.Name)
				}
			}
			again, _ := rewritten(t, out, out)
			assert.True(t, bytes.Equal(out, again), "a second time changed the file")
		})
	}
}

// functionsOf returns the functions that a map can name: those that lie within no other.
func functionsOf(t testing.TB, data []byte) map[string]elf.Symbol {
	all := symbols(t, data)
	outer := maps.Clone(all)
	maps.DeleteFunc(all, func(name string, s elf.Symbol) bool {
		return elf.ST_TYPE(s.Info) != elf.STT_FUNC || s.Size == 0 || name == "_entry" ||
			slices.ContainsFunc(slices.Collect(maps.Values(outer)), func(o elf.Symbol) bool {
				return o.Section == s.Section && o.Value < s.Value && s.Value < o.Value+o.Size
			})
	})
	return all
}

var layout = regexp.MustCompile(`(?m)^.*(file format|Unit: length|lists_base|GNU_locviews).*\n|^0x[0-9a-f]{8}: |\((indexed \(0x\w+\) \w+list = )?0x([0-9a-f]{8}\b|\w+:|\w+$)|` +
	`<decoding error> [af]4 \w+( 80 80 00)?|<decoding error> f5.*|` + // operators with a type, which LLVM does not know
	`(implicit_pointer|parameter_ref|convert|_type \w+) \(?0x\w+( -> 0x\w+)?`)

// dumped returns what llvm-dwarfdump prints of a file, without offsets into the sections.
func dumped(t *testing.T, data []byte, sections ...string) string {
	text := testtool.Run(t, "llvm-dwarfdump", append(sections, testtool.WriteTemp(t, "file", data))...)
	return layout.ReplaceAllString(text, "")
}

// TestAnIdentityMapKeepsWhatOnlyLLVMDecodes covers location lists, expressions, call frames and macros.
func TestAnIdentityMapKeepsWhatOnlyLLVMDecodes(t *testing.T) {
	check := func(t *testing.T, old []byte) {
		out, warnings := rewritten(t, old, old)
		assert.Empty(t, warnings)
		sections := []string{"--debug-info", "--debug-types", "--debug-frame", "--debug-macro"}
		assert.Equal(t, dumped(t, placed(t, old), sections...), dumped(t, placed(t, out), sections...))
	}
	for _, name := range []string{"amdgpu/calls-gfx90a-O2-dw4/calls.o", "amdgpu/tally-gfx90a-O2-dw5/tally.hsaco", "intel/loops/igc.elf", "nvidia/saxpy/full.cubin", "nvidia/saxpy/lineinfo.cubin"} {
		t.Run(name, func(t *testing.T) { check(t, readFile(t, "../../testdata/"+name)) })
	}
	for _, command := range []string{"gcc -gdwarf-4 -fdebug-types-section", "gcc -gdwarf-5 -g3", "clang -gdwarf-5 -fdebug-macro", "clang -gdwarf-5 -gsplit-dwarf"} {
		t.Run(command, func(t *testing.T) { check(t, readFile(t, link(t, compileC(t, command, hostSource)))) })
	}
}

// hostSource has what GPU compilers do not write: a thread's variable, a cold part, and typed expressions.
const hostSource = `#define SCALE 3
struct point { int x; double y; };
__thread int counter;
static inline int get(const struct point *p) { return p->x * SCALE; }
void use(double);
int first(int a, float f) { struct point p = {a, f}; double wide = f; use(a); return get(&p) + counter; }
int second(int a) { if (__builtin_expect(a < 0, 0)) __builtin_abort(); return first(a, 2) + 1; }
`

func compileC(t *testing.T, command, source string) (object string) {
	words, path := strings.Fields(command), testtool.WriteTemp(t, "k.c", []byte(source))
	if words[0] == "gcc" && !strings.HasPrefix(testtool.Run(t, "gcc", "-dumpmachine"), "x86_64-linux") {
		t.Skip("gcc does not compile for x86-64 Linux")
	} else if words[0] == "clang" {
		words = append(words, "-target", "x86_64-linux-gnu")
	}
	testtool.Run(t, words[0], append([]string{"-O2", "-fPIC", "-fno-asynchronous-unwind-tables", "-c", "-o", path + ".o", path}, words[1:]...)...)
	return path + ".o"
}

func TestAnObjectStillLinks(t *testing.T) {
	for _, command := range []string{"gcc -g3", "clang -gdwarf-4 -ffunction-sections -gpubnames", "clang -gdwarf-5 -gdwarf64"} {
		t.Run(command, func(t *testing.T) {
			object := compileC(t, command, hostSource)
			out, warnings := rewritten(t, readFile(t, object), readFile(t, object))
			assert.Empty(t, warnings)
			// Another object comes first, so that no section starts at offset 0.
			other := compileC(t, command, "int other(int a) { return a + 1; }")
			var dumps []string
			for _, path := range []string{object, testtool.WriteTemp(t, "out.o", out)} {
				linked := filepath.Join(t.TempDir(), "k.so")
				testtool.Run(t, "ld.lld", "-shared", "-o", linked, other, path)
				dumps = append(dumps, regexp.MustCompile(`(length|unit_size) = \w+|(?m)^0x\w+ "`).ReplaceAllString(
					dumped(t, readFile(t, linked), "--debug-info", "--debug-frame", "--debug-pubnames"), ""))
			}
			assert.Equal(t, dumps[0], dumps[1])
		})
	}
}

func TestForgettingLeavesAllElseAsItWas(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for _, path := range compilersOutput(t) {
		old := readFile(t, path)
		functions := functionsOf(t, placed(t, old))
		if len(functions) < 2 {
			continue
		}
		gone := functions[slices.Sorted(maps.Keys(functions))[r.IntN(len(functions))]]
		t.Run(path+"/"+gone.Name, func(t *testing.T) {
			isGone := func(address uint64) bool { return address-gone.Value < gone.Size }
			out, warnings := rewritten(t, old, old, elfpack.KernelMap{Name: gone.Name})
			assert.NotContains(t, warnings, "dropped")
			if len(contents(t, out, ".debug_info")) == 0 {
				return // it was the only function that had any
			}
			want, got := treeOf(t, placed(t, old)), treeOf(t, placed(t, out))
			isInOther := func(n *node) bool {
				for ; n.parent != nil; n = n.parent {
					if n.Tag == dwarf.TagSubprogram && n.code != nil {
						return !isGone(n.code[0][0])
					}
				}
				return false
			}
			assert.Equal(t, want.entries(isInOther), got.entries(isInOther))
			assert.False(t, slices.ContainsFunc(got.nodes, func(n *node) bool { return holds(n.code, gone.Value) }))
			assert.Equal(t,
				want.rows(t, func(row *dwarf.LineEntry) bool {
					return !row.EndSequence && !isGone(row.Address) && row.Address != gone.Value+gone.Size
				}),
				got.rows(t, func(row *dwarf.LineEntry) bool { return !row.EndSequence && row.Address != gone.Value+gone.Size }))
		})
	}
}

func TestKeepLeavesNothingOfAForgottenFunction(t *testing.T) {
	const source = `struct shared { int member; };
void use(int);
#line 1 "/secret_dir/secret_file.h"
enum secret_enum { SECRET_VALUE = 7 };
typedef struct secret_type { struct shared secret_member; enum secret_enum e; } secret_alias;
static inline int secret_inline(secret_alias *secret_parameter) { use(secret_parameter->e); return secret_parameter->secret_member.member; }
__attribute__((noinline)) int forgotten(secret_alias *secret_argument) {
    int secret_local = secret_inline(secret_argument);
    if (__builtin_expect(secret_local < 0, 0)) __builtin_abort();
    use(secret_local);
    return secret_local;
}
#line 20 "/open/kept.c"
int kept(struct shared *p) { int visible = p->member; use(visible); return visible + forgotten(0); }
`
	t.Run("gcc -flto", func(t *testing.T) { // there each function has an abstract entry, which its callers name
		path := testtool.WriteTemp(t, "k.c", []byte(source))
		testtool.Run(t, "gcc", "-O2", "-g", "-flto", "-shared", "-fPIC", path, "-o", path+".so")
		assert.Empty(t, regexp.MustCompile(`secret_(argument|local)`).FindAllString(string(describeAnew(t, readFile(t, path+".so"), "forgotten")), -1))
	})
	for _, command := range []string{"gcc -gdwarf-4", "gcc -gdwarf-5", "clang -gdwarf-2", "clang -gdwarf-5", "clang -gdwarf-5 -ffunction-sections"} {
		t.Run(command, func(t *testing.T) {
			object := compileC(t, command+" -fasynchronous-unwind-tables", source)
			if strings.HasPrefix(command, "gcc") {
				require.Contains(t, symbols(t, readFile(t, object)), "forgotten.cold")
			}
			for _, path := range []string{object, link(t, object)} {
				out := describeAnew(t, readFile(t, path), "forgotten")
				assert.Empty(t, regexp.MustCompile(`(?i)secret\w*`).FindAllString(string(out), -1))
				result := testtool.WriteTemp(t, "out", out)
				if path == object {
					result = link(t, result)
				}
				testtool.Run(t, "llvm-dwarfdump", "--verify", result)
				all := treeOf(t, readFile(t, result))
				assert.Regexp(t, `/shared:1\S*/member:1`, strings.Join(all.entries(every), "\n"))
				assert.Regexp(t, `/kept:20\S*/visible:20.*DeclFile=/open/kept\.c`, strings.Join(all.entries(every), "\n"))
				table := symbols(t, readFile(t, result))
				for name, want := range map[string]string{"kept": "/open/kept.c:20", "forgotten": "new.toy:71", "forgotten.cold": ":0:0"} {
					if s, exists := table[name]; exists {
						assert.Contains(t, testtool.Run(t, "llvm-symbolizer", "-e", result, fmt.Sprint(s.Value)), want)
					}
				}
			}
		})
	}
}

// describeAnew gives a function one line, and keeps the rest of a binary's DWARF.
func describeAnew(t *testing.T, data []byte, name string) []byte {
	d, err := description.Read(strings.NewReader(
		`{"version": 1, "kernels": [{"name": "` + name + `", "file": "new.toy", "line": 71, "lines": [{"offset": 0, "line": 71}]}]}`))
	require.NoError(t, err)
	binary, err := description.NewBinary(data)
	require.NoError(t, err)
	var out bytes.Buffer
	require.NoError(t, d.Emit(&out, description.Options{Attach: binary, Keep: true}))
	return out.Bytes()
}

func TestAUnitWithNothingLeftGoesWhole(t *testing.T) {
	for _, path := range []string{"amdgpu/scale-gfx942-O2-dw4/scale.hsaco", "amdgpu/scale-gfx1100-O2-dw5/scale.hsaco", "nvidia/saxpy/full.cubin", "nvidia/saxpy/lineinfo.cubin"} {
		data := readFile(t, "../../testdata/"+path)
		for name := range functionsOf(t, data) {
			data = describeAnew(t, data, name)
		}
		assert.Empty(t, regexp.MustCompile(`\w+\.c[lu]\x00|/src/kernels|clampf|%r1\x00|ld\.param`).FindAllString(string(data), -1), path)
	}
}

func TestWhatCannotBeMovedIsNamed(t *testing.T) {
	swapped := elfpack.KernelMap{Name: "first", Moves: []elfpack.Move{{From: 0, To: 4, Size: 4}, {From: 4, To: 0, Size: 4}, {From: 8, To: 8, Size: 8}}}
	for flags, want := range map[string]string{
		"-gdwarf-5 -gpubnames":            `section ".debug_names" is dropped`,
		"-gsplit-dwarf -g":                `k.c.dwo" are dropped, since that file describes the old code`,
		"-g -fasynchronous-unwind-tables": `section ".eh_frame" still has the rules of the old code`,
	} {
		old := readFile(t, link(t, compileC(t, "clang "+flags, hostSource)))
		out, warnings := rewritten(t, old, old, swapped)
		assert.Contains(t, warnings, want)
		assert.Empty(t, contents(t, out, ".debug_names"))
		assert.NotEmpty(t, contents(t, out, ".debug_frame"))
		assert.NotContains(t, dumped(t, out, "--debug-info"), "dwo")
		testtool.Run(t, "llvm-dwarfdump", "--verify", testtool.WriteTemp(t, "out", out))
	}
}

func TestFunctionsAndDataAreFoundAgainByName(t *testing.T) {
	const data, code = "int first = 1; static int second = 2;\n", "int get(int i) { static int third = 3; return first + second++ + third++; }\n"
	old := readFile(t, link(t, compileC(t, "clang -g", data+code+"int gone(void) { return 4; }")))
	binary := readFile(t, link(t, compileC(t, "clang", "int more[9] = {1}; int added(int a) { return a * a; }\n"+data+code)))
	out, warnings := rewritten(t, binary, old)
	assert.Contains(t, warnings, "the debug information of gone is dropped")
	text, table := dumped(t, out, "--debug-info", "--debug-addr"), symbols(t, binary)
	for _, name := range []string{"first", "second", "get.third", "get"} {
		require.NotEqual(t, symbols(t, old)[name].Value, table[name].Value)
		assert.Contains(t, text, fmt.Sprintf("%#016x", table[name].Value), name)
	}

	grown := readFile(t, link(t, compileC(t, "clang", data+strings.Replace(code, "first +", "first / i +", 1))))
	err := model(t, grown).AttachRewritten(model(t, old), elfpack.CodeMap{})
	assert.ErrorContains(t, err, "but the map does not name it")
}

// positionsOf returns, for each word of a function, its file, line and column and the scopes that it lies in.
func positionsOf(t *testing.T, data []byte, function string) (positions []string) {
	all, s := treeOf(t, data), symbols(t, data)[function]
	rows := testtool.GoRows(t, all.data)
	for address := s.Value; address < s.Value+s.Size; address += 4 {
		text := ""
		for i, row := range rows {
			if !row.EndSequence && row.Address <= address && address < rows[i+1].Address {
				text = fmt.Sprint(row.File, row.Line, row.Column, row.Discriminator)
			}
		}
		for _, n := range all.nodes {
			if holds(n.code, address) {
				text += fmt.Sprint(" ", n.Tag, all.path(n))
			}
		}
		positions = append(positions, text)
	}
	return positions
}

func TestAnyOrderKeepsEachInstructionsPosition(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	for _, path := range compilersOutput(t) {
		old := readFile(t, path)
		functions := functionsOf(t, old)
		if len(functions) == 0 {
			continue
		}
		t.Run(path, func(t *testing.T) {
			kernel := elfpack.KernelMap{Name: slices.Min(slices.Collect(maps.Keys(functions)))}
			order := r.Perm(int(functions[kernel.Name].Size / 4))
			for to, from := range order {
				kernel.Moves = append(kernel.Moves, elfpack.Move{From: uint64(4 * from), To: uint64(4 * to), Size: 4})
			}
			out, _ := rewritten(t, old, old, kernel)
			want, got := positionsOf(t, placed(t, old), kernel.Name), positionsOf(t, placed(t, out), kernel.Name)
			for to, from := range order {
				require.Equal(t, want[from], got[to], "offset %#x", 4*to)
			}
		})
	}
}

func TestCodeMayBeTranslatedForAnotherProcessor(t *testing.T) {
	old := readFile(t, "../../testdata/amdgpu/calls-gfx90a-O2-dw5/calls.hsaco")
	binary := bytes.Clone(old)
	const flagsAt, gfx942 = 48, 0x4c
	binary[flagsAt] = gfx942
	out, warnings := rewritten(t, binary, old)
	assert.Contains(t, warnings, "is for gfx90a, and the binary for gfx942")
	assert.Equal(t, treeOf(t, old).entries(every), treeOf(t, out).entries(every))
}
