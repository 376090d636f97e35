package dump_test

import (
	"bytes"
	"flag"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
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
	reasons := w.Stop.Causes.AMDNames()
	if len(reasons) == 0 {
		return "-"
	}
	pc, block := w.Stop.PC, "-"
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
