package target_test

import (
	"encoding/binary"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/testtool"
	"github.com/dwarfgen/dwarfgen/target"
)

func TestEveryProcessorThatTheCompilersListIsTaken(t *testing.T) {
	_, amd, _ := testtool.Try(t, "", "llvm-mc", "-triple=amdgcn", "-mcpu=help")
	for on, matches := range map[target.Target][][]string{
		target.AMDGPU: regexp.MustCompile(`Select the (\S+) processor`).FindAllStringSubmatch(amd, -1),
		target.NVIDIA: regexp.MustCompile(`'((?:sm|compute)_\w+)'`).FindAllStringSubmatch(testtool.Run(t, "ptxas", "--help"), -1),
	} {
		require.NotEmpty(t, matches)
		for _, match := range matches {
			if _, err := on.WithProcessor(match[1]); match[1] != "generic" && match[1] != "generic-hsa" {
				assert.NoError(t, err)
			}
		}
	}
}

func TestEachAMDProcessorHasTheFlagsThatClangWrites(t *testing.T) {
	const flagsAt = 48
	clang := func(args ...string) string {
		stdout, stderr, err := testtool.Try(t, "", "clang-23", append(args, "--target=amdgcn-amd-amdhsa")...)
		require.NoError(t, err, stderr)
		return stdout + stderr
	}
	names := regexp.MustCompile(`gfx\S+`).FindAllString(clang("-print-supported-cpus"), -1)
	require.Contains(t, names, "gfx1310")
	for _, name := range names {
		p := arch.Ref(amdProcessor(t, name))
		if p.Processor().Generation >= arch.GFX11 { // the older ones do not change
			object := clang("-mcpu="+name, "-x", "assembler", "-c", "-", "-o", "-")
			assert.Equal(t, binary.LittleEndian.Uint32([]byte(object[flagsAt:])), p.Flags(), name)
		}
		for family := range strings.FieldsSeq(p.Processor().RunsAlso) {
			assert.Contains(t, names, family)
		}
	}
}

func TestFeaturesGiveLLVMsFlags(t *testing.T) {
	const flagsAt = 48
	for name, features := range map[string]string{"gfx90a:xnack-": "-xnack", "gfx90a:sramecc+:xnack+": "+sramecc,+xnack"} {
		object, _, err := testtool.Try(t, "", "llvm-mc", "-triple=amdgcn-amd-amdhsa", "-mcpu=gfx90a", "-mattr="+features, "-filetype=obj")
		require.NoError(t, err)
		assert.Equal(t, binary.LittleEndian.Uint32([]byte(object[flagsAt:])), arch.Ref(amdProcessor(t, name)).Flags(), name)
	}
	for _, name := range []string{"gfx1100:xnack-", "gfx90a:xnack-:xnack+", "gfx90a:xnack"} {
		_, err := target.AMDGPU.WithProcessor(name)
		assert.ErrorIs(t, err, target.ErrUnknown, name)
	}
}
