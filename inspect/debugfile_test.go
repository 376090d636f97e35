package inspect_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/elffile"
	"github.com/dwarfgen/dwarfgen/internal/testtool"
)

// buildProgram compiles testdata/program.cc as the units first and second, in a new directory.
func buildProgram(t *testing.T, compiler string, flags ...string) (program string) {
	t.Helper()
	dir := t.TempDir()
	program = filepath.Join(dir, "program")
	for _, unit := range []string{"first", "second"} {
		testtool.Run(t, compiler, append(flags, "-O2", "-g", "-D"+strings.ToUpper(unit), "-c", "testdata/program.cc", "-o", filepath.Join(dir, unit+".o"))...)
	}
	testtool.Run(t, "gcc", "-Wl,--build-id", filepath.Join(dir, "first.o"), filepath.Join(dir, "second.o"), "-o", program)
	return program
}

func beside(path, name string) string { return filepath.Join(filepath.Dir(path), name) }

// everyChain describes each byte of the program's own functions, and their variables. The file must lack nothing.
func everyChain(t *testing.T, path string, options inspect.OpenOptions) (chains []string) {
	t.Helper()
	f, err := inspect.OpenWith(path, options)
	require.NoError(t, err)
	for _, k := range f.Kernels() {
		for offset := range k.Size {
			at, err := f.At(k.Address + offset)
			require.NoError(t, err)
			for _, d := range f.AppendFrameDetails(nil, at) {
				if d.File != "" {
					chains = append(chains, fmt.Sprint(at, d.Frame, d.LinkageName, d.Demangled()))
				}
			}
		}
	}
	require.Contains(t, strings.Join(chains, "\n"), "shapes::Box::area() const")
	require.Empty(t, f.Warnings())
	raw, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NotContains(t, checksOf(verified(t, raw)), "abbreviation")
	var page strings.Builder
	require.NoError(t, f.WriteHTML(&page, inspect.ViewOptions{}))
	require.Contains(t, page.String(), `"edge"`)
	return chains
}

// warningsOf returns the warnings of a file that still gives lines.
func warningsOf(t *testing.T, path string) string {
	t.Helper()
	f, err := inspect.Open(path)
	require.NoError(t, err)
	assert.NotZero(t, framesIn(t, f, "main", 0)[0].Line)
	return strings.Join(f.Warnings(), "\n")
}

func TestSplitUnitsReadAsWholeOnes(t *testing.T) {
	for _, build := range []string{"gcc -gdwarf-4", "gcc -gdwarf-5", "clang -gdwarf-4", "clang -gdwarf-5", "gcc -gdwarf-5 -fdebug-types-section"} {
		t.Run(build, func(t *testing.T) {
			t.Parallel()
			words := strings.Fields(build)
			want := everyChain(t, buildProgram(t, words[0], words[1:]...), inspect.OpenOptions{})
			program := buildProgram(t, words[0], append(words[1:], "-gsplit-dwarf")...)
			require.Equal(t, want, everyChain(t, program, inspect.OpenOptions{}))

			first, second := beside(program, "first.dwo"), beside(program, "second.dwo")
			packer := "llvm-dwp"
			if build == "gcc -gdwarf-4" {
				packer = "dwp"
			}
			testtool.Run(t, packer, first, second, "-o", program+".dwp")
			require.NoError(t, os.Rename(first, second))
			require.Equal(t, want, everyChain(t, program, inspect.OpenOptions{}))

			require.NoError(t, os.Remove(program+".dwp"))
			assert.Regexp(t, `first.dwo is not found; its inlined calls .*\n.*second.dwo is refused: .* another build`, warningsOf(t, program))
		})
	}
}

func TestALargeProgramLooksOnlyForTheSplitUnitsThatItNeeds(t *testing.T) {
	t.Parallel()
	program := buildProgram(t, "gcc", "-gsplit-dwarf")
	filler := testtool.WriteTemp(t, "filler.s", []byte(strings.Repeat("nop\n", 300_000))) // a row for each
	testtool.Run(t, "gcc", "-g", "-Wl,-z,noexecstack", beside(program, "first.o"), beside(program, "second.o"), filler, "-o", program)
	require.NoError(t, os.Remove(beside(program, "first.dwo")))
	f, err := inspect.Open(program)
	require.NoError(t, err)
	assert.Equal(t, "grow", framesIn(t, f, "_ZN6shapes4growEii", 0)[0].Function)
	assert.Empty(t, f.Warnings())

	places, err := f.FunctionBreakpoints("shapes::put")
	require.NoError(t, err)
	assert.Len(t, places, 2)
	assert.Len(t, f.Warnings(), 1)
}

func TestSupplementaryFilesAreFollowed(t *testing.T) {
	for _, flags := range [][]string{{}, {"--dwarf-5"}, {"--relative"}} {
		t.Run(fmt.Sprint(flags), func(t *testing.T) {
			t.Parallel()
			program, other := buildProgram(t, "gcc"), buildProgram(t, "gcc")
			want, common := everyChain(t, program, inspect.OpenOptions{}), beside(program, "common.debug")
			testtool.Run(t, "dwz", append(flags, "-m", common, program, other)...)
			require.Equal(t, want, everyChain(t, program, inspect.OpenOptions{}))

			require.NoError(t, os.Rename(buildProgram(t, "gcc"), common))
			assert.Regexp(t, "common.debug is refused: .* its id is", warningsOf(t, program))
			require.NoError(t, os.Remove(common))
			assert.Contains(t, warningsOf(t, program), "common.debug is not found; the names and types")
		})
	}
}

func TestSeparateDebugFilesAreFollowed(t *testing.T) {
	t.Parallel()
	program := buildProgram(t, "gcc")
	want, debug := everyChain(t, program, inspect.OpenOptions{}), program+".debug"
	testtool.Run(t, "objcopy", "--only-keep-debug", "--compress-debug-sections", program, debug)
	testtool.Run(t, "objcopy", "--strip-all", "--add-gnu-debuglink="+debug, program)
	assert.Equal(t, want, everyChain(t, program, inspect.OpenOptions{}))

	contents, err := os.ReadFile(debug)
	require.NoError(t, err)
	parsed, err := elffile.Parse(contents)
	require.NoError(t, err)
	id, err := parsed.BuildID()
	require.NoError(t, err)
	require.NoError(t, os.Remove(debug))
	_, err = inspect.Open(program)
	require.ErrorIs(t, err, inspect.ErrNoDebugInfo)
	require.ErrorContains(t, err, "program.debug is not found")

	options := inspect.OpenOptions{DebugDirs: []string{t.TempDir()}}
	byID := filepath.Join(options.DebugDirs[0], ".build-id", fmt.Sprintf("%x/%x.debug", id[:1], id[1:]))
	otherBuild := bytes.ReplaceAll(contents, id, bytes.Repeat([]byte{7}, len(id)))
	for _, c := range []struct {
		path     string
		contents []byte
		refusal  string
	}{
		{beside(program, ".debug/program.debug"), contents, ""},
		{filepath.Join(options.DebugDirs[0], debug), contents, ""},
		{byID, contents, ""},
		{byID, otherBuild, "its build id is 0707"},
		{debug, otherBuild, "its build id is 0707"},
		{debug, append(bytes.Clone(contents), 0), "its CRC is"},
		{debug, contents[:100], "is refused"},
	} {
		require.NoError(t, os.MkdirAll(filepath.Dir(c.path), 0o755))
		require.NoError(t, os.WriteFile(c.path, c.contents, 0o644))
		if c.refusal == "" {
			assert.Equal(t, want, everyChain(t, program, options), c.path)
		} else {
			_, err := inspect.OpenWith(program, options)
			assert.ErrorContains(t, err, c.refusal)
		}
		require.NoError(t, os.Remove(c.path))
	}
}

func TestATypeUnitDoesNotTakeAwayTheDirectory(t *testing.T) {
	t.Parallel()
	f, err := inspect.Open(buildProgram(t, "gcc", "-gdwarf-5", "-fdebug-types-section", "-gno-as-loc-support", "-Wa,--gdwarf-4"))
	require.NoError(t, err)
	assert.True(t, filepath.IsAbs(framesIn(t, f, "main", 0)[0].File))
}

func TestFunctionsAreFoundByAnySpelling(t *testing.T) {
	t.Parallel()
	for _, compiler := range []string{"gcc", "clang"} {
		f, err := inspect.Open(buildProgram(t, compiler))
		require.NoError(t, err)
		for _, name := range []string{"_ZN6shapes4growEii", "shapes::grow(int, int)", "shapes::grow(int,int)"} {
			at, err := f.In(name, 1)
			require.NoError(t, err)
			assert.Equal(t, "_ZN6shapes4growEii+0x1", at.String())
		}
		for name, count := range map[string]int{
			"grow": 2, "shapes::grow": 2, "shapes::grow(shapes::Box)": 1, "shapes::(anonymous namespace)::twice": 2,
			"put": 4, "put<int>": 4, "shapes::put<int>": 4, "other::grow": 0,
		} {
			places, _ := f.FunctionBreakpoints(name)
			assert.Len(t, places, count, "%s from %s", name, compiler)
		}
		_, err = f.In("grow", 0)
		require.ErrorIs(t, err, inspect.ErrAmbiguous)
		assert.Regexp(t, `growE.* at 0x[0-9a-f]+ in .*program.cc`, err.Error())
	}
}

// The checksum of a link follows its name and a NUL, at the next multiple of 4 bytes.
func TestADebugLinkIsFollowedWhateverTheLengthOfItsName(t *testing.T) {
	t.Parallel()
	program := buildProgram(t, "gcc", "-Wl,--build-id=none")
	for _, name := range []string{"a.debug", "ab.debug", "abc.debug", "abcd.debug"} {
		debug, stripped := beside(program, name), beside(program, "stripped")
		testtool.Run(t, "objcopy", "--only-keep-debug", program, debug)
		testtool.Run(t, "objcopy", "--strip-debug", "--add-gnu-debuglink="+debug, program, stripped)
		_, err := inspect.Open(stripped)
		assert.NoError(t, err, name)
	}
}
