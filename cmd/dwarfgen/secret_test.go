package main

import (
	"bytes"
	"debug/elf"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/internal/testtool"
)

// secretBuild is what one binary should hold after the steps so far.
type secretBuild struct {
	t      *testing.T
	random *rand.Rand
	path   string
	steps  []string
	code   []byte
	// lines gives the "file:line" at the start of each kernel, or "" for none.
	lines map[string]string
	// present is the secrets that the debug information must hold, and gone those that no file may.
	// Under --keep, the old secrets of a kernel that is described anew are in neither.
	present, allowed, gone []string
	// dirs gives the directory that holds each secret of a directory.
	dirs    map[string]string
	isSplit bool
}

// codeOf returns the bytes of a binary's code, in the order of its sections.
func codeOf(t *testing.T, path string) (code []byte) {
	f, err := elf.NewFile(bytes.NewReader(bytesOf(t, path)))
	require.NoError(t, err)
	for _, s := range f.Sections {
		if s.Flags&elf.SHF_EXECINSTR != 0 || strings.HasPrefix(s.Name, ".nv.capmerc.") {
			data, err := s.Data()
			require.NoError(t, err)
			code = append(code, data...)
		}
	}
	require.NotEmpty(t, code)
	return code
}

func (b *secretBuild) do(stdin string, args ...string) result {
	b.steps = append(b.steps, strings.Join(args, " "))
	return invoke(stdin, args...)
}

func (b *secretBuild) mustDo(stdin string, args ...string) {
	got := b.do(stdin, args...)
	require.Zero(b.t, got.status, "%s\n%s", strings.Join(b.steps, "\n"), got.stderr)
}

func (b *secretBuild) forgetAll() {
	b.gone = slices.Concat(b.gone, b.present, b.allowed)
	b.present, b.allowed = nil, nil
	for name := range b.lines {
		b.lines[name] = ""
	}
}

// attach describes one kernel, with new secrets in its directory, file name, variable and source.
func (b *secretBuild) attach(keep bool) {
	n := len(b.steps)
	secret := func(kind string) string { return fmt.Sprintf("secret%dof%s", n, kind) }
	kernels := slices.Sorted(maps.Keys(b.lines))
	kernel := kernels[b.random.IntN(len(kernels))]
	dir := fmt.Sprintf([]string{"/%s", "/home/a=b/%s=1", "/w s/é,%s", "/x//./%s/", "/x/../%s"}[b.random.IntN(5)], secret("dir"))
	file := dir + "/" + secret("file") + ".toy"
	version := 4 + b.random.IntN(2)
	description := fmt.Sprintf(`{"version": 1, "dwarf": %d, "directory": %q, "files": {%[3]q: {"text": %q}},
		"types": {"int": {"kind": "signed", "size": 4}},
		"kernels": [{"name": %q, "file": %[3]q, "line": 1, "lines": [{"offset": 0, "line": %[6]d}],
			"variables": [{"name": %q, "type": "int", "locations": [{"constant": 7}]}]}]}`,
		version, dir+"/build", file, secret("source"), kernel, 100+n, secret("variable"))
	args := []string{"emit", "-", "--attach", b.path, "-o", b.path}
	if b.random.IntN(3) == 0 {
		args = append(args, "--build-id")
	}
	isMapped := b.random.IntN(2) == 0
	if isMapped {
		args = append(args, "--prefix-map", dir+"=/mapped=here")
	}
	var hidden []string // the old secrets whose directories are mapped now
	if keep {
		args = append(args, "--keep")
		for _, old := range slices.Sorted(maps.Keys(b.dirs)) {
			if b.random.IntN(2) == 0 {
				hidden, args = append(hidden, old), append(args, "--prefix-map", b.dirs[old]+"=/kept")
			}
		}
	}
	if keep && b.isSplit {
		require.Contains(b.t, b.do(description, args...).stderr, "split off")
		return
	}
	b.mustDo(description, args...)
	if keep {
		b.allowed, b.present, b.gone = append(b.allowed, b.present...), nil, append(b.gone, hidden...)
		for _, old := range hidden {
			for name, line := range b.lines {
				b.lines[name] = strings.Replace(line, b.dirs[old], "/kept", 1)
			}
		}
	} else {
		b.forgetAll()
	}
	b.isSplit = false
	b.lines[kernel] = fmt.Sprintf("%s.toy:%d", secret("file"), 100+n)
	b.present = append(b.present, secret("file"), secret("variable"))
	if version == 5 {
		b.present = append(b.present, secret("source"))
	} else {
		b.gone = append(b.gone, secret("source"))
	}
	if isMapped {
		b.gone, b.lines[kernel] = append(b.gone, secret("dir")), "/mapped=here/"+b.lines[kernel]
	} else {
		b.present, b.dirs[secret("dir")] = append(b.present, secret("dir")), dir
	}
}

func (b *secretBuild) step() {
	size := len(bytesOf(b.t, b.path))
	hasDebug := !b.isSplit && len(b.present) > 0
	switch choice := b.random.IntN(6); {
	case choice == 0 && hasDebug:
		b.mustDo("", "pack", b.path, "-o", b.path, "--strip-debug")
		assert.Less(b.t, len(bytesOf(b.t, b.path)), size)
		b.forgetAll()
	case choice <= 2 && hasDebug:
		b.mustDo("", "pack", b.path, "-o", b.path, "--split-debug", b.path+".debug")
		assert.Less(b.t, len(bytesOf(b.t, b.path)), size)
		b.isSplit = true
	case choice <= 2 && b.isSplit:
		b.mustDo("", "pack", b.path, "-o", b.path, "--debug", b.path+".debug")
		b.isSplit = false
	default:
		b.attach(b.random.IntN(2) == 0)
	}
}

func (b *secretBuild) check() {
	t, history := b.t, strings.Join(b.steps, "\n")
	require.True(t, bytes.Equal(b.code, codeOf(t, b.path)), "the code changed\n%s", history)
	for kernel, want := range b.lines {
		got := invoke("", "lookup", b.path, kernel+"+0").stdout
		if want == "" {
			require.NotRegexp(t, `\.\w+:[1-9]`, got, history)
		} else {
			require.Contains(t, got, want, history)
		}
	}
	holder := b.path
	if b.isSplit {
		holder += ".debug"
		for _, secret := range slices.Concat(b.present, b.allowed, b.gone) {
			require.False(t, bytes.Contains(outsideKept(t, b.path), []byte(secret)), "the binary holds %s\n%s", secret, history)
		}
	}
	for _, secret := range b.present {
		require.True(t, bytes.Contains(bytesOf(t, holder), []byte(secret)), "%s lacks %s\n%s", holder, secret, history)
	}
	for _, secret := range b.gone {
		require.False(t, bytes.Contains(outsideKept(t, holder), []byte(secret)), "%s holds %s\n%s", holder, secret, history)
	}
}

// outsideKept returns a file's bytes less those of the sections that a ZeBin's driver
// needs to compile it again, which a warning names.
func outsideKept(t *testing.T, path string) []byte {
	data := bytesOf(t, path)
	f, err := elf.NewFile(bytes.NewReader(data))
	require.NoError(t, err)
	for _, name := range []string{".spv", ".misc.buildOptions"} {
		if s := f.Section(name); s != nil {
			clear(data[s.Offset:][:s.Size])
		}
	}
	return data
}

func TestSecretsAreOnlyWhereTheyShouldBe(t *testing.T) {
	const fixtureDirectory = "/src/kernels"
	fixture := func(name string) func(*testing.T) string {
		return func(*testing.T) string { return filepath.Join("..", "..", "testdata", name) }
	}
	compiled := func(flags ...string) func(*testing.T) string {
		return func(t *testing.T) string { return compileThreeKernels(t, flags...) }
	}
	x86 := func(t *testing.T) string {
		source := testtool.WriteTemp(t, "k.c", []byte(threeKernels))
		testtool.Run(t, "clang", "-target", "x86_64-linux", "-g", "-O1", "-DDEVICE=", "-DGLOBAL=", "-DKERNEL=", "-c", source, "-o", source+".o")
		return source + ".o"
	}
	linkedWithID := func(t *testing.T) string {
		object := x86(t)
		testtool.Run(t, "ld.lld", "-shared", "--build-id", object, "-o", object+".so")
		return object + ".so"
	}
	for name, c := range map[string]struct {
		binary           func(*testing.T) string
		kernels, secrets string
	}{
		"ZeBin":             {fixture("intel/v17537_two_kernels/module.zebin"), "pair_sum shift_left", "kernel.cl"},
		"AMD code object":   {fixture("amdgpu/calls-gfx90a-O2-dw5/calls.hsaco"), "calls blend", "calls.cl /src/kernels"},
		"AMD object":        {fixture("amdgpu/calls-gfx90a-O2-dw4/calls.o"), "calls blend", "calls.cl /src/kernels"},
		"cubin":             {fixture("nvidia/saxpy/full.cubin"), "saxpy", "saxpy.cu /src/kernels ld.param"},
		"sm_100 cubin":      {compiled("-arch=sm_100f", "-lineinfo"), "a b c", "k.cu ld.param"},
		"relocatable cubin": {compiled("-arch=sm_90", "-G", "-rdc=true"), "a b c", "k.cu ld.param"},
		"x86-64 object":     {x86, "a b c", "k.c twice"},
		"x86-64 library":    {linkedWithID, "a b c", "k.c twice"},
	} {
		t.Run(name, func(t *testing.T) {
			original := c.binary(t)
			for seed := range uint64(12) {
				b := secretBuild{t: t, random: rand.New(rand.NewPCG(seed, 24)), path: filepath.Join(t.TempDir(), "k")}
				require.NoError(t, os.WriteFile(b.path, bytesOf(t, original), 0o600))
				b.code, b.present, b.lines = codeOf(t, original), strings.Fields(c.secrets), map[string]string{}
				b.dirs = map[string]string{fixtureDirectory: fixtureDirectory}
				if dir := filepath.Dir(filepath.Dir(original)); filepath.IsAbs(dir) { // it holds the source too
					b.dirs = map[string]string{dir: dir}
				}
				for kernel := range strings.FieldsSeq(c.kernels) {
					found := succeed(t, "", "lookup", original, kernel+"+0")
					b.lines[kernel] = found[max(strings.Index(found, "/"), 0):]
				}
				for range 8 {
					b.step()
					b.check()
				}
			}
		})
	}
}

func TestSecretsInText(t *testing.T) {
	for name, c := range map[string]struct {
		text, keys string
		assemble   func(t *testing.T, in, out string)
	}{
		"k.ptx": {
			".version 8.0\n.target sm_90\n.address_size 64\n.visible .entry k() {\nret;\n}\n", "",
			func(t *testing.T, in, out string) { testtool.Run(t, "ptxas", "-arch=sm_90", in, "-o", out) },
		},
		"k.s": {
			".text\n.globl k\n.type k,@function\nk:\ns_endpgm\n.size k,.-k\n", `"target": "amdgpu", "processor": "gfx942",`,
			func(t *testing.T, in, out string) {
				testtool.Run(t, "clang", "-target", "amdgcn-amd-amdhsa", "-mcpu=gfx942", "-c", in, "-o", out)
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			text := testtool.WriteTemp(t, name, []byte(c.text))
			b := secretBuild{t: t, random: rand.New(rand.NewPCG(1, 24)), path: filepath.Join(t.TempDir(), "k")}
			c.assemble(t, text, b.path)
			b.code = codeOf(t, b.path)
			b.mustDo(`{"version": 1, `+c.keys+` "kernels": [{"name": "k", "file": "/a=textdir/textfile.toy", "line": 1,
				"instructions": [{"first": 5, "line": 9}]}]}`, "emit", "-", "--attach", text, "-o", text, "--lines-only", "--prefix-map", "/a=textdir=/src")
			assert.NotContains(t, string(bytesOf(t, text)), "textdir")
			c.assemble(t, text, b.path)
			b.present, b.gone, b.lines = []string{"textfile"}, []string{"textdir"}, map[string]string{"k": "/src/textfile.toy:"}
			b.dirs = map[string]string{}
			for range 12 {
				b.check()
				b.step()
			}
		})
	}
}

func TestBuildsThatShareALinkersIDKeepTheirDebugFilesApart(t *testing.T) {
	dir := t.TempDir()
	linked, a, b := filepath.Join(dir, "linked"), filepath.Join(dir, "a"), filepath.Join(dir, "b")
	testtool.Run(t, "ld.lld", "-shared", "--build-id=sha1", filepath.Join("..", "..", "testdata", "amdgpu", "calls-gfx90a-O2-dw5", "calls.o"), "-o", linked)
	id := buildID(t, linked)
	stored := filepath.Join(dir, ".build-id", id[:2], id[2:]+".debug")
	require.NoError(t, os.MkdirAll(filepath.Dir(stored), 0o700))
	for path, line := range map[string]string{a: "71", b: "72"} {
		invoke(strings.ReplaceAll(oneKernel("calls", "", ""), "71", line), "emit", "-", "--attach", linked, "-o", path)
	}
	succeed(t, "", "pack", a, "-o", a+".split", "--split-debug", stored)
	for _, path := range []string{a, b} {
		succeed(t, "", "pack", path, "-o", path, "--strip-debug") // which leaves no link, and so no CRC
	}
	assert.Contains(t, succeed(t, "", "lookup", a, "calls+0", "--debug-dir", dir), "new.toy:71")
	assert.NotContains(t, invoke("", "lookup", b, "calls+0", "--debug-dir", dir).stdout, "new.toy")
}
