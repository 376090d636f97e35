package spirv

import (
	"debug/dwarf"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/internal/testtool"
	"github.com/dwarfgen/dwarfgen/target"
)

func corpus(t testing.TB) map[string][]byte {
	paths, err := filepath.Glob("../testdata/*/*/module.spv")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	modules := map[string][]byte{}
	for _, path := range paths {
		modules[filepath.Base(filepath.Dir(path))], err = os.ReadFile(path)
		require.NoError(t, err)
	}
	return modules
}

func TestEveryModuleImportsAndVerifies(t *testing.T) {
	var files []string
	for name, data := range corpus(t) {
		out := list(t, data)
		assert.Empty(t, out.im.Warnings(), name)
		assert.Empty(t, out.im.m.Warnings(), name)
		assert.Equal(t, out.file, list(t, data).file, "%s differs from run to run", name)
		files = append(files, testtool.WriteTemp(t, name, out.file))
		for _, other := range target.All() {
			im, err := start(data, other)
			require.NoError(t, err, name)
			im.Listing("module")
			finish(t, im)
		}
	}
	assert.Equal(t, len(files), strings.Count(testtool.Run(t, "llvm-dwarfdump", append([]string{"--verify"}, files...)...), "No errors."))
}

func TestAgreesWithLLVM(t *testing.T) {
	compared := 0
	for name, data := range corpus(t) {
		original, _, _ := strings.Cut(name, "_ns") // the same program in a non-semantic set
		text, err := os.ReadFile("../testdata/spirv/" + original + "/expected.txt")
		if os.IsNotExist(err) {
			continue
		}
		require.NoError(t, err)
		want := strings.Split(strings.ReplaceAll(strings.TrimSpace(string(text)), "\t", " "), "\n")
		want = slices.DeleteFunc(want, func(row string) bool { return strings.Contains(row, "__ARRAY_SIZE_TYPE__") })
		assert.ElementsMatch(t, want, list(t, data).summary(), name)
		compared++
	}
	assert.Equal(t, 10, compared)
}

// stride returns the bytes between the elements of an array's outermost dimension.
func stride(t *testing.T, array *entry) int64 {
	if n := array.number(dwarf.AttrStride); n != 0 {
		return n
	}
	element, err := array.out.data.Type(array.typ().Offset)
	require.NoError(t, err)
	n := element.Size()
	for _, inner := range array.children[1:] {
		n *= inner.number(dwarf.AttrCount)
	}
	return n
}

func TestBufferOffsetsEqualReflection(t *testing.T) {
	text, err := os.ReadFile("../testdata/spirv/glsl_particles_v16/reflection.txt")
	require.NoError(t, err)
	lines := regexp.MustCompile(`(?m)^(\w+)\.(\S+): offset (\d+),.*?(?:topLevelArrayStride (\d+))?$`).FindAllStringSubmatch(string(text), -1)
	require.Len(t, lines, 15)
	for _, name := range []string{"opline", "opt", "v12", "v16"} {
		out := list(t, readCase(t, "glsl_particles_"+name))
		for _, line := range lines {
			typ, offset, strides := out.find(dwarf.TagVariable, strings.ToLower(line[1])).typ(), int64(0), []string{}
			for field := range strings.SplitSeq(line[2], ".") {
				field, index, _ := strings.Cut(strings.TrimSuffix(field, "]"), "[")
				member := typ.child(field)
				offset += member.number(dwarf.AttrDataMemberLoc)
				if typ = member.typ(); typ.Tag == dwarf.TagArrayType {
					n, _ := strconv.ParseInt(index, 10, 64)
					offset, strides = offset+n*stride(t, typ), append(strides, strconv.FormatInt(stride(t, typ), 10))
					typ = typ.typ()
				}
			}
			assert.Equal(t, line[3], strconv.FormatInt(offset, 10), "%s: %s", name, line[0])
			if line[4] != "" {
				assert.Equal(t, line[4], strides[0], "%s: %s", name, line[0])
			}
		}
		params := out.find(dwarf.TagStructType, "Params")
		assert.EqualValues(t, 112, params.number(dwarf.AttrByteSize), name)
		rowMajor := params.child("xform").typ()
		assert.Equal(t, []any{"array(vector(float,3),4)", int64(16)}, []any{params.child("xform").typeName(), stride(t, rowMajor)}, name)
		assert.EqualValues(t, 16, stride(t, out.find(dwarf.TagStructType, "Pool").child("items").typ().typ().child("basis").typ()), name)
	}
}

func TestShaders(t *testing.T) {
	for name, want := range map[string][]string{
		"glsl_particles_opline": {"func square particles.comp:10 float square(f1;", "param energy p :0 Particle", "var main gid :0 uint"},
		"glsl_particles_v12":    {"func energy particles.comp:15 float energy", "var main taps particles.comp:30 array(float,4)", "class type.2d.image declaration"},
		"glsl_particles_opt":    {"inline energy main 31", "inline square energy 16", "inline square energy 18", "var square sq particles.comp:11 float"},
		"glsl_bufref":           {"member Node next 0 pointer(Node)", "member Node weight 8 float16_t", "member Node value 16 int64_t", "func step_by step.glsl:1 uint step_by"},
		"hlsl_lights":           {"func @main lights.hlsl:18 void @main", "inline shade @main 22", "inline falloff shade 13", "member Light flags 80 array(int,2)"},
	} {
		assert.Subset(t, list(t, readCase(t, name)).summary(), want, name)
	}
}

func TestSourceTextAndChecksums(t *testing.T) {
	for _, name := range []string{"opline", "v12", "v16"} {
		assert.Contains(t, list(t, readCase(t, "glsl_particles_"+name)).dump("--debug-line"), `source: "#version 450\nlayout(local_size_x`, name)
	}
	for _, name := range []string{"cl_inline", "cl_types_ns200"} {
		dump := list(t, readCase(t, name)).dump("--debug-line")
		assert.Contains(t, dump, "md5_checksum: aaeb1e16a78b41afe42f126f38dba995", name)
		assert.NotContains(t, dump, "source:", name)
	}
}

// Each instruction must have the line that spirv-dis shows in force.
func TestAddressesAreThoseOfTheDisassembler(t *testing.T) {
	out := list(t, readCase(t, "glsl_particles_opline"))
	listing := testtool.Run(t, "spirv-dis", "--offsets", "--raw-id", "../testdata/spirv/glsl_particles_opline/module.spv")
	line, checked := "", 0
	for _, m := range regexp.MustCompile(`(?m) (Op\w+)(?: %\d+ (\d+))?.* ; 0x(\w+)$`).FindAllStringSubmatch(listing, -1) {
		switch address, _ := strconv.ParseUint(m[3], 16, 64); {
		case m[1] == "OpLine":
			line = m[2]
		case m[1] == "OpLabel" || m[1] == "OpFunctionEnd":
			line = ""
		case line != "":
			assert.Regexp(t, "^"+line+" (main|square|energy)$", out.frames(address), m[0])
			checked++
		}
	}
	assert.Greater(t, checked, 100)
}

func TestTemplatesAndImports(t *testing.T) {
	for _, name := range []string{"clcpp_templates", "clcpp_templates_ns200"} {
		out := list(t, readCase(t, name))
		vec := out.find(dwarf.TagClassType, "Vec<float, 3>")
		assert.Equal(t, "float", vec.child("T").typeName())
		assert.EqualValues(t, 3, vec.child("N").number(dwarf.AttrConstValue))
		assert.EqualValues(t, 2, vec.child("axis").number(dwarf.AttrAccessibility), "protected")
		assert.EqualValues(t, 3, vec.child("data").number(dwarf.AttrAccessibility), "private")
		assert.Equal(t, true, vec.child("at").children[0].Val(dwarf.AttrArtificial), "this")
		const tagPack = 0x4107
		assert.Len(t, out.find(tagPack, "Ts").children, 2)
		assert.Equal(t, "geo", out.at[out.find(dwarf.TagImportedModule, "").Val(dwarf.AttrImport).(dwarf.Offset)].name())
	}
}

func TestStorageClassesBecomeTheTargetsSpaces(t *testing.T) {
	im, err := start(readCase(t, "cl_types"), target.NVIDIA)
	require.NoError(t, err)
	im.Listing("module")
	out := finish(t, im)
	for name, class := range map[string]int64{"raw": 5, "scale": 4, "scratch": 8} {
		assert.Equal(t, class, out.find(dwarf.TagFormalParameter, name).typ().number(dwarf.AttrAddrClass), name)
	}
	assert.EqualValues(t, 16, out.find(dwarf.TagTypedef, "float3").typ().number(dwarf.AttrByteSize))
}
