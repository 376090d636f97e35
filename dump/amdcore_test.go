package dump_test

import (
	"bytes"
	"debug/elf"
	"flag"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/dump"
	"github.com/dwarfgen/dwarfgen/target"
)

var (
	coresFolder = flag.String("amd-cores", "", "write the random AMD cores to this folder, for AMD's library to read")
	coresAnswer = flag.String("amd-answers", "testdata/amd/dbgapi.txt", "what AMD's library read in them")
)

func readDump(t testing.TB, data []byte, options dump.Options) *dump.Dump {
	t.Helper()
	d, err := dump.Read(bytes.NewReader(data), options)
	require.NoError(t, err)
	return d
}

// registerBytes returns all that can be read of a register.
func registerBytes(w *dump.Wave, name string) (data []byte) {
	for word := make([]byte, 4); w.State.ReadRegister(name, len(data), word); {
		data = append(data, word...)
	}
	return data
}

func memoryBytes(w *dump.Wave, space target.Space, lane int, address uint64) (data []byte) {
	for word := make([]byte, 4); w.State.ReadMemory(space, lane, address+uint64(len(data)), word); {
		data = append(data, word...)
	}
	return data
}

// summary spells a wave as testdata/amd/README.txt says.
func summary(w *dump.Wave, stepped bool) string {
	reasons := w.Causes.AMDNames()
	if len(reasons) == 0 {
		return "-"
	}
	pc, block := w.PC, "-"
	if stepped {
		pc += 4
	}
	if w.Block != nil {
		block = w.Block.String()
	}
	registers := slices.Concat(registerBytes(w, "exec"), registerBytes(w, "vcc"))
	for _, file := range []string{"s", "v", "a"} {
		for n := range 256 {
			registers = append(registers, registerBytes(w, file+strconv.Itoa(n))...)
		}
	}
	line := fmt.Sprintf("%#x %s %s", pc, strings.Join(reasons, "|"), block)
	for _, data := range [][]byte{
		registers, memoryBytes(w, target.Shared, 0, 0), memoryBytes(w, target.PrivateWave, 0, 0),
		memoryBytes(w, target.Private, 5, 0), memoryBytes(w, target.Generic, 5, privateAt+6), memoryBytes(w, target.Generic, 5, sharedAt+8),
	} {
		line += fmt.Sprintf(" %d:%x", len(data), crc32.ChecksumIEEE(data))
	}
	return line
}

func TestRandomCoresReadAsInAMDsLibrary(t *testing.T) {
	answers, err := os.ReadFile(*coresAnswer)
	require.NoError(t, err)
	cores := strings.Split(string(answers), "core\n")[1:]
	require.NotEmpty(t, cores)
	for seed, want := range cores {
		core, stepped := randomCore(uint64(seed))
		if *coresFolder != "" {
			require.NoError(t, os.WriteFile(filepath.Join(*coresFolder, fmt.Sprintf("%05d.core", seed)), core.bytes(), 0o600))
		}
		var got strings.Builder
		for i, w := range readDump(t, core.bytes(), dump.Options{}).Waves {
			fmt.Fprintln(&got, summary(w, stepped[i]))
		}
		assert.Equal(t, want, got.String(), "seed %d: processor %d, version %d, set up %v", seed, core.version, core.abi, core.setUp)
	}
}

func TestThreadsOfACore(t *testing.T) {
	c := blurCore(t, blurURI)
	ttmps := &c.xccs[0][0].waves[0].ttmps
	ttmps[8], ttmps[9] = 62, 4 // the last workgroup in x, which has 8 of 16 columns
	ttmps[11] |= 1
	w := readDump(t, c.bytes(), dump.Options{}).Waves[0]
	assert.Equal(t, &dump.Index{62, 4, 0}, w.Block)
	thread, ok := w.Thread(11)
	assert.True(t, ok)
	assert.Equal(t, dump.Index{3, 1, 2}, thread)
	_, ok = w.Thread(32)
	assert.False(t, ok)
}

func TestCoreCutAnywhere(t *testing.T) {
	c, _ := randomCore(3)
	data := c.bytes()
	whole := map[uint64]*dump.Wave{}
	for _, w := range readDump(t, data, dump.Options{}).Waves {
		whole[w.PC] = w
	}
	partial := false
	for end := 4; end < len(data); end += 211 {
		d, err := dump.Read(bytes.NewReader(data[:end]), dump.Options{})
		if err != nil {
			require.ErrorIs(t, err, dump.ErrMalformed)
			require.Less(t, end, 800, "the note is whole")
			continue
		}
		require.Contains(t, d.Notes()[0], "cut short")
		if len(d.Waves) < len(whole) {
			require.Contains(t, d.Notes()[1], "lacks")
			partial = partial || len(d.Waves) > 0
		}
		for _, w := range d.Waves {
			require.Equal(t, whole[w.Stop.PC].Stop, w.Stop)
			require.Equal(t, registerBytes(whole[w.PC], "v1"), registerBytes(w, "v1"))
		}
	}
	assert.True(t, partial)
}

func TestCoresThatAreNotUnderstood(t *testing.T) {
	c := blurCore(t, blurURI)
	c.version = 120500
	assert.Contains(t, readDump(t, c.bytes(), dump.Options{}).Notes()[0], "how gfx1250 saves its waves is not known")

	c = blurCore(t, blurURI)
	c.xccs[0][0].vgprs += 8
	d := readDump(t, c.bytes(), dump.Options{})
	assert.Empty(t, d.Waves)
	assert.Contains(t, d.Notes()[0], "their control stack lists")

	host := bytes.Replace(c.bytes(), []byte("AMDGPU"), []byte("OTHERS"), 1)
	host[18] = byte(elf.EM_X86_64)
	_, err := dump.Read(bytes.NewReader(host), dump.Options{})
	assert.ErrorIs(t, err, dump.ErrNotDump)

	huge := c.bytes()
	copy(huge[len(huge)-len(c.saveArea(c.xccs[0]))+4:], pack(uint32(1<<30)))
	_, err = dump.Read(bytes.NewReader(huge), dump.Options{})
	assert.ErrorIs(t, err, dump.ErrLimit)
}

// fuzzAMD reads all that a dump gives but its code, since a mutated URI could name any file.
func fuzzAMD(f *testing.F) {
	options := withProgram(f, "testdata/amd/d5.hsaco")
	f.Fuzz(func(t *testing.T, data []byte) {
		d, err := dump.Read(bytes.NewReader(data), options)
		if err != nil {
			return
		}
		defer func() { require.NoError(t, d.Close()) }()
		describeGroups(t, d)
		for _, w := range d.Waves[:min(len(d.Waves), 4)] {
			if w.Target.String() == "amdgpu" {
				require.Equal(t, pack(w.PC), registerBytes(w, "pc"))
			}
			require.LessOrEqual(t, w.Lanes, 64)
			registerBytes(w, "v0")
			w.Thread(3)
			for space := target.Global; space <= target.PrivateWave; space++ {
				w.State.ReadMemory(space, 3, 6, make([]byte, 12))
			}
		}
	})
}

func FuzzAMDCore(f *testing.F) {
	for _, version := range []int{90010, 90402, 110000, 120000} {
		c := blurCore(f, blurURI)
		c.version, c.code = version, c.code[:64]
		if version > 100000 {
			g := builtGroup{lanes: 32, vgprs: 8, sgprs: 128}
			g.waves = []builtWave{c.wave(&g, codeAt, 1)}
			c.xccs[0][0] = g
		}
		f.Add(c.bytes())
	}
	c := loadedCore(f, "../testdata/amdgpu/scale-gfx90a-O0-dw5/scale.hsaco", "scale")
	c.arguments = make([]byte, 24)
	c.addBlock(0, c.entry)
	f.Add(c.bytes())
	fuzzAMD(f)
}

func FuzzAgentText(f *testing.F) {
	f.Add(regexp.MustCompile(` \[[2-9]\].*|(?m:^ +0x0[01][2-9a-f]0.*\n)`).ReplaceAll(amdFixture(f, "agent-gfx90a.txt"), nil))
	f.Add([]byte(oldAgentText))
	fuzzAMD(f)
}
