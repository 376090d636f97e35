package query_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/query"
	"github.com/dwarfgen/dwarfgen/target"
)

// image has one kernel, with 16 bytes of code for each of some lines of k.cu.
type image struct {
	processor, kernel string
	address           uint64
	lines             []int
}

// library returns a static library of the images.
func library(t *testing.T, images ...image) *bytes.Reader {
	archive := []byte("!<arch>\n")
	for _, img := range images {
		gpu, err := target.AMDGPU.WithProcessor(img.processor)
		require.NoError(t, err)
		m := dwarfgen.New(gpu)
		src := m.File("k.cu", "")
		k := m.Kernel(img.kernel, src.Pos(img.lines[0], 1), make([]byte, 16*len(img.lines)))
		k.SetAddress(img.address)
		for i, line := range img.lines {
			k.At(dwarfgen.Offset(16*i), src.Pos(line, 3))
		}
		var elf bytes.Buffer
		require.NoError(t, m.WriteELF(&elf))
		archive = fmt.Appendf(archive, "%-48s%-10d`\n%s%s", img.kernel+".o/", elf.Len(), elf.Bytes(), "\n"[:elf.Len()%2])
	}
	return bytes.NewReader(archive)
}

// Line 20 has code in two of these, and address 0x1000 in two.
var threeImages = []image{
	{"gfx90a", "first", 0x1000, []int{10, 20, 40}},
	{"gfx90a", "second", 0x2000, []int{5, 20, 30}},
	{"gfx90a", "third", 0x1000, []int{50}},
}

func lookupIn(t *testing.T, options query.Options, images ...image) (*query.Lookup, error) {
	b, err := query.Read(library(t, images...), "lib.a", options)
	if err != nil {
		return nil, err
	}
	t.Cleanup(func() { assert.NoError(t, b.Close()) })
	return b.Lookup()
}

func TestStopsAreJoinedFromAllImages(t *testing.T) {
	l, err := lookupIn(t, query.Options{}, threeImages...)
	require.NoError(t, err)
	for asked, want := range map[string]string{
		"k.cu:1":  "second+0x0 of 2 at line 5",
		"k.cu:6":  "first+0x0 of 1 at line 10",
		"k.cu:11": "first+0x10 of 1 at line 20, second+0x10 of 2 at line 20",
		"k.cu:21": "second+0x20 of 2 at line 30",
		"k.cu:40": "first+0x20 of 1 at line 40",
		"k.cu:41": "third+0x0 of 3 at line 50",
		"third":   "third+0x0 of 3 at line 50",
	} {
		a := l.Ask(asked)
		require.NoError(t, a.Err, asked)
		var got []string
		for _, at := range a.Stops {
			got = append(got, fmt.Sprintf("%s+%#x of %d at line %d", at.Kernel, at.Offset, at.Image, at.Frames[0].Line))
		}
		assert.Equal(t, want, strings.Join(got, ", "), asked)
	}
	for _, asked := range []string{"k.cu:51", "other.cu:10", "fourth", "fourth+0"} {
		assert.ErrorIs(t, l.Ask(asked).Err, inspect.ErrNotFound, asked)
	}
}

func TestAnAddressIsAnsweredByTheOneImageThatHasIt(t *testing.T) {
	l, err := lookupIn(t, query.Options{}, threeImages...)
	require.NoError(t, err)
	for asked, line := range map[string]int{"0x101f": 20, "0x1020": 40, "0x2000": 5, "second+0x2f": 30, "third+4": 50} {
		a := l.Ask(asked)
		require.NoError(t, a.Err, asked)
		require.Len(t, a.Code.Frames, 1, asked)
		assert.Equal(t, line, a.Code.Frames[0].Line, asked)
	}
	nowhere := l.Ask("0x3000")
	require.NoError(t, nowhere.Err)
	assert.Empty(t, nowhere.Code.Frames)
	assert.ErrorIs(t, l.Ask("0x1000").Err, query.ErrChoice)
	assert.ErrorContains(t, l.Ask("0x10000000000000000").Err, "64 bits")
}

func TestImagesThatAgreeNeedNoChoice(t *testing.T) {
	l, err := lookupIn(t, query.Options{}, threeImages[0], image{"gfx90a", "first", 0x1000, []int{10, 21}})
	require.NoError(t, err)
	assert.NoError(t, l.Ask("first+0").Err)
	assert.ErrorIs(t, l.Ask("first+0x10").Err, query.ErrChoice)
}

func TestOptionsChooseAnImage(t *testing.T) {
	images := []image{{"gfx90a", "k", 0x1000, []int{1}}, {"gfx942", "k", 0x1000, []int{2}}}
	for _, c := range []struct {
		options query.Options
		line    int
		refusal string
	}{
		{query.Options{Arch: "gfx90a"}, 1, ""},
		{query.Options{Arch: "GFX942"}, 2, ""},
		{query.Options{Image: 2}, 2, ""},
		{query.Options{}, 0, "lib.a: it holds code for gfx90a, gfx942; choose with --arch and one of those in full"},
		{query.Options{Image: 3}, 0, "lib.a: no image is numbered 3; it holds 2 GPU images, for gfx90a, gfx942"},
		{query.Options{Arch: "gfx942", Image: 1}, 0, "no image is for gfx942 and numbered 1"},
	} {
		l, err := lookupIn(t, c.options, images...)
		if c.refusal != "" {
			assert.ErrorContains(t, err, c.refusal)
			continue
		}
		require.NoError(t, err)
		assert.Equal(t, c.line, l.Ask("k+0").Code.Frames[0].Line, "%+v", c.options)
	}
}

func TestAKernelsNameChoosesItsFile(t *testing.T) {
	b, err := query.Read(library(t, threeImages...), "lib.a", query.Options{})
	require.NoError(t, err)
	file, err := b.File("second")
	require.NoError(t, err)
	assert.Equal(t, "second", file.Kernels()[0].Name)
	_, err = b.File("")
	assert.ErrorIs(t, err, query.ErrChoice)

	files, err := b.Files(func(symbol string) bool { return symbol != "second" })
	require.NoError(t, err)
	require.Len(t, files, 2)
	assert.Equal(t, []string{"first", "third"}, []string{files[0].Kernels()[0].Name, files[1].Kernels()[0].Name})
}

func TestBatchesKeepTheirOrderAndTheLoadBias(t *testing.T) {
	l, err := lookupIn(t, query.Options{}, threeImages[:2]...)
	require.NoError(t, err)
	l.LoadBias = 0x70000
	answers := func(format query.Format, queries ...string) (texts []string) {
		l.AskAll(queries, format, func(i int, text []byte, err error) {
			assert.Len(t, texts, i)
			assert.Equal(t, queries[i] == "fourth", err != nil, queries[i])
			texts = append(texts, string(text))
		})
		return texts
	}
	assert.Equal(t, []string{
		"0x72024 in second+0x24\n  second at k.cu:30:3\n",
		"k.cu:20 0x71010 in first+0x10 of image 1\n  first at k.cu:20:3\nk.cu:20 0x72010 in second+0x10 of image 2\n  second at k.cu:20:3\n",
		"",
		"0x71000 in first+0x0\n  first at k.cu:10:3\n",
		"0x1000\n  ??\n",
	}, answers(query.Text(false), "0x72024", "k.cu:20", "fourth", "0x71000", "0x1000"))

	const frames = `"frames": [{"function": "second", "file": "k.cu", "line": 30, "column": 3}]`
	assert.JSONEq(t, `{"query": "k.cu:25", `+frames+`, "addresses": [{"address": "0x72020", "kernel": "second", "offset": "0x20", "image": 2, `+frames+`}]}`,
		answers(query.JSON(false), "k.cu:25")[0])
}

func TestATaggedAddressNamesItsSpace(t *testing.T) {
	l, err := lookupIn(t, query.Options{}, threeImages[0])
	require.NoError(t, err)
	l.AddressMask = 0x00ffffffffffffff
	var text []byte
	l.AskAll([]string{"0x1010", "0x0300000000001010", "0x7f00000000000008"}, query.Text(false), func(_ int, answer []byte, err error) {
		require.NoError(t, err)
		text = append(text, answer...)
	})
	assert.Equal(t, "0x1010 global#0x1010 in first+0x10\n  first at k.cu:20:3\n"+
		"0x0300000000001010 local#0x1010\n  ??\n0x7f00000000000008 space 127#0x8\n  ??\n", string(text))
}

func TestAnAmbiguousAddressNamesTheImages(t *testing.T) {
	l, err := lookupIn(t, query.Options{}, threeImages...)
	require.NoError(t, err)
	assert.Regexp(t, `choice of image 1 .*first.*, image 3 .*third.*; choose with --image`, l.Ask("0x1000").Err)
	assert.ErrorContains(t, l.Ask("second+0x30").Err, "second has 0x30 bytes")
}
