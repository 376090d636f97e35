package dwarfedit_test

import (
	"bytes"
	"debug/dwarf"
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/elfpack"
)

func readFile(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return data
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
	_, err := f.WriteTo(&out)
	require.NoError(t, err)
	return out.Bytes()
}

func parse(t testing.TB, data []byte) *elf.File {
	t.Helper()
	f, err := elf.NewFile(bytes.NewReader(data))
	require.NoError(t, err)
	return f
}

// rewritten returns a binary with the debug information of old, and the warnings as one text.
func rewritten(t testing.TB, binary, old []byte, kernels ...elfpack.KernelMap) (out []byte, warnings string) {
	t.Helper()
	f := model(t, binary)
	require.NoError(t, f.AttachRewritten(model(t, old), elfpack.CodeMap{Kernels: kernels}))
	for _, w := range f.Warnings() {
		warnings += w.Error() + "\n"
	}
	return written(t, f), warnings
}

// placed gives a binary addresses if it has none, so that any reader can decode it.
func placed(t testing.TB, data []byte) []byte {
	t.Helper()
	if parse(t, data).Type == elf.ET_DYN {
		return data
	}
	f := model(t, data)
	require.NoError(t, f.Pack(elfpack.Options{Type: elf.ET_EXEC, Base: 0x100000}))
	return written(t, f)
}

// compilersOutput lists the binaries of the test data that have DWARF.
func compilersOutput(t testing.TB) (paths []string) {
	for _, pattern := range []string{"amdgpu/*/*.hsaco", "amdgpu/calls*/*.o", "nvidia/saxpy/full.cubin", "intel/v17537*/module.zebin", "intel/*/igc.elf"} {
		found, err := filepath.Glob("../../testdata/" + pattern)
		require.NoError(t, err)
		require.NotEmpty(t, found, pattern)
		paths = append(paths, found...)
	}
	return paths
}

func contents(t testing.TB, data []byte, section string) []byte {
	s := parse(t, data).Section(section)
	if s == nil {
		return nil
	}
	bytes, err := s.Data()
	require.NoError(t, err)
	return bytes
}

func symbols(t testing.TB, data []byte) map[string]elf.Symbol {
	list, err := parse(t, data).Symbols()
	require.NoError(t, err)
	byName := map[string]elf.Symbol{}
	for _, s := range list {
		byName[s.Name] = s
	}
	return byName
}

func dwarfOf(t testing.TB, data []byte) *dwarf.Data {
	d, err := parse(t, data).DWARF()
	require.NoError(t, err)
	return d
}

// A node is an entry as debug/dwarf decodes it.
type node struct {
	*dwarf.Entry
	parent *node
	code   [][2]uint64
}

// A tree holds all entries of a file in order.
type tree struct {
	data     *dwarf.Data
	nodes    []*node
	byOffset map[dwarf.Offset]*node
}

func treeOf(t testing.TB, data []byte) *tree { return treeFrom(t, dwarfOf(t, data)) }

func treeFrom(t testing.TB, data *dwarf.Data) *tree {
	all := &tree{data: data, byOffset: map[dwarf.Offset]*node{}}
	var parent *node
	for r := all.data.Reader(); ; {
		e, err := r.Next()
		require.NoError(t, err)
		switch {
		case e == nil:
			return all
		case e.Tag == 0:
			parent = parent.parent
			continue
		}
		n := &node{Entry: e, parent: parent}
		n.code, err = all.data.Ranges(e)
		require.NoError(t, err)
		all.nodes, all.byOffset[e.Offset] = append(all.nodes, n), n
		if e.Children {
			parent = n
		}
	}
}

// value returns an attribute of an entry or of its abstract origin.
func (all *tree) value(n *node, name dwarf.Attr) any {
	if origin, ok := n.Val(dwarf.AttrAbstractOrigin).(dwarf.Offset); ok && n.Val(name) == nil {
		return all.value(all.byOffset[origin], name)
	}
	return n.Val(name)
}

// path names an entry by the named entries around it, which does not depend on its offset.
func (all *tree) path(n *node) (path string) {
	for ; n != nil && n.Tag != dwarf.TagCompileUnit; n = n.parent {
		if name := all.value(n, dwarf.AttrName); name != nil {
			path = fmt.Sprintf("/%v:%v@%v.%v%s", name, all.value(n, dwarf.AttrDeclLine), n.Val(dwarf.AttrCallLine), n.Val(dwarf.AttrCallColumn), path)
		}
	}
	return path
}

func holds(code [][2]uint64, address uint64) bool {
	return slices.ContainsFunc(code, func(r [2]uint64) bool { return r[0] <= address && address < r[1] })
}
