package description

import (
	"bytes"
	"debug/dwarf"
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/internal/testtool"
)

// The description at frozenPath is never edited: whatever reads version 1 must
// go on reading it. These tests check what it means, not how that is encoded.

func frozenELF(t *testing.T) []byte {
	text, err := os.ReadFile(frozenPath)
	require.NoError(t, err)
	out, err := emit(string(text), FilesIn(filepath.Dir(frozenPath)))
	require.NoError(t, err)
	return out
}

func TestFrozenDescriptionsCode(t *testing.T) {
	path := testtool.WriteTemp(t, "frozen.elf", frozenELF(t))
	for address, want := range map[string]string{
		"0x10010": "shade k.toy:4:5",
		"0x10050": "lerp lib/geo.toy:22:0 clamp lib/geo.toy:31:9 shade k.toy:7:13",
		"0x10060": "shade k.toy:0:0",
		"0x10080": "clamp lib/geo.toy:32:0 shade k.toy:9:0",
		"0x10120": "walk lib/geo.toy:41:0",
		"0x20020": "mapped k.toy:52:0",
		"0x20030": "mapped k.toy:51:4",
		"0x30168": "saxpy k.toy:62:0",
	} {
		assert.Equal(t, want, strings.ReplaceAll(framesAt(t, path, address), "/src/kernels/", ""), address)
	}
	dump := dumpOf(t, "--debug-info", "--debug-line", "--debug-frame", path)
	for _, want := range []string{
		`source: "kernel shade\n"`, "md5_checksum: 000102030405060708090a0b0c0d0e0f",
		"10010 4 5 0 0 0 0 is_stmt 0x", "10020 6 0 0 0 0 0 is_stmt prologue_end", "10050 22 0 1 0 2 0 is_stmt",
		"10070 8 0 0 0 0 0 0x", "100f0 10 0 0 0 0 0 is_stmt epilogue_begin", "101b0 41 0 1 0 0 0 is_stmt end_sequence",
		"[0x0000000000010010, 0x0000000000010040): ", "[0x0000000000010060, 0x0000000000010080): DW_OP_breg6 +64",
		"[0x0000000000020020, 0x0000000000020030): DW_OP_implicit_value 0x4 0xf9 0xff 0xff 0xff",
		"reg18=undefined, reg76=[CFA+32]", "reg76=same",
	} {
		assert.Contains(t, dump, want)
	}
}

// frozenEntries describes each entry by the named entries around it, its tag and its
// attributes. A reference shows as the name or tag of what it refers to.
func frozenEntries(t *testing.T) []string {
	file, err := elf.NewFile(bytes.NewReader(frozenELF(t)))
	require.NoError(t, err)
	data, err := file.DWARF()
	require.NoError(t, err)
	label := func(e *dwarf.Entry) string {
		if name, ok := e.Val(dwarf.AttrName).(string); ok {
			return name
		}
		return e.Tag.String()
	}
	var lines, outer []string
	for r := data.Reader(); ; {
		e, err := r.Next()
		require.NoError(t, err)
		if e == nil {
			return lines
		}
		if e.Tag == 0 {
			outer = outer[:len(outer)-1]
			continue
		}
		path := append(slices.Clip(outer), label(e))
		line := fmt.Sprintf("%s Tag=%v", strings.Join(path[1:], "/"), e.Tag)
		for _, f := range e.Field {
			if f.Class == dwarf.ClassReference {
				other := data.Reader()
				other.Seek(f.Val.(dwarf.Offset))
				referred, err := other.Next()
				require.NoError(t, err)
				f.Val = label(referred)
			}
			line += strings.ReplaceAll(fmt.Sprintf("|%v=%v", f.Attr, f.Val), " ", "_")
		}
		lines = append(lines, strings.ReplaceAll(line, "|", " ")+" ")
		if e.Children {
			outer = path
		}
	}
}

func TestFrozenDescriptionsEntries(t *testing.T) {
	entries := frozenEntries(t)
	for _, want := range [][2]string{
		{"", `Producer=toy_1.0_(address_spaces_as_in_clang_based_Intel(R)_oneAPI) Language=33 CompDir=/src/kernels Attr(12289)=-O2`},
		{"int", "Encoding=5 ByteSize=4"},
		{"unsigned long", "Encoding=7 ByteSize=8"},
		{"char", "Encoding=6"},
		{"uchar", "Encoding=8"},
		{"bool", "Encoding=2"},
		{"address", "Encoding=1"},
		{"half", "Encoding=4 ByteSize=2"},
		{"complex", "Encoding=3"},
		{"nullptr_t", "Tag=UnspecifiedType"},
		{"geo/real", "Tag=Typedef Type=float DeclLine=2"},
		{"ConstType", "Type=real"},
		{"VolatileType", "Type=int"},
		{"AtomicType", "Type=int"},
		{"RestrictType", "Type=PointerType"},
		{"PointerType", "Type=node"},
		{"ReferenceType", "Type=int AddrClass=1"},
		{"RvalueReferenceType", "Type=int"},
		{"PtrToMemberType", "Type=int ContainingType=node"},
		{"ArrayType/SubrangeType", "Count=64"},
		{"ArrayType/SubrangeType", "Count=4 LowerBound=1"},
		{"ArrayType", "Type=float Stride=16"},
		{"ArrayType", "Attr(8455)=true ByteSize=16"},
		{"ArrayType", "Type=ArrayType"},
		{"geo/Namespace", "Tag=Namespace"},
		{"opaque", "Declaration=true"},
		{"pair/hi", "Type=float DataMemberLoc=4"},
		{"either", "Tag=UnionType ByteSize=4"},
		{"geo/node", "Tag=ClassType ByteSize=24 LinkageName=N3geo4nodeE"},
		{"geo/node/Inheritance", "Type=pair Accessibility=1"},
		{"geo/node/T", "Type=float"},
		{"geo/node/N", "ConstValue=-3"},
		{"geo/node/C", "Attr(8464)=list"},
		{"geo/node/Rest/TemplateTypeParameter", "Type=char"},
		{"geo/node/next", "DataMemberLoc=8 Accessibility=3 DeclLine=5"},
		{"geo/node/depth", "BitSize=5 DataBitOffset=131"},
		{"geo/node/tag", "Type=side Artificial=true"},
		{"geo/node/total", "Declaration=true"},
		{"geo/node/side", "EnumClass=true Type=int"},
		{"geo/node/side/right", "ConstValue=16"},
		{"geo/node/walk", "Type=int Accessibility=2 LinkageName=_ZN3geo4node4walkEv"},
		{"geo/node/walk/FormalParameter", "Artificial=true"},
		{"SubroutineType/UnspecifiedParameters", ""},
		{"geo/ImportedDeclaration", "Import=pair"},
		{"geo/lerp", "Type=real"},
		{"lerp/unused", "DeclLine=21"},
		{"tile", "AddrClass=1"},
		{"pi", "ConstValue=[0_0_80_64] LinkageName=_ZN3geo2piE"},
		{"shade", "LinkageName=_Z5shadev Prototyped=true Attr(9216)=32 Attr(12290)=true Attr(12291)=-2 Attr(12292)=[48_159]"},
		{"shade/ImportedModule", "Import=geo"},
		{"shade/a", "Tag=FormalParameter Type=float"},
		{"shade/mask", "ConstValue=-1"},
		{"shade/raw", "Artificial=true Location=[55_159] Attr(12293)=1"},
		{"shade/gone", "Type=ArrayType"},
		{"shade/LexDwarfBlock/h", "Type=half"},
		{"shade/LexDwarfBlock/InlinedSubroutine/FormalParameter", "AbstractOrigin=v Location=[158_4_0_0_0_64]"},
		{"walk", "Specification=walk"},
		{"walk/slot", "Type=int"},
	} {
		found := slices.ContainsFunc(entries, func(entry string) bool {
			lacks := func(attribute string) bool { return !strings.Contains(entry, " "+attribute+" ") }
			return strings.HasPrefix(entry, want[0]+" Tag=") && !slices.ContainsFunc(strings.Fields(want[1]), lacks)
		})
		assert.True(t, found, "no entry %q with %s", want[0], want[1])
	}
	clamps := slices.DeleteFunc(entries, func(entry string) bool { return !strings.HasPrefix(entry, "clamp ") })
	assert.Len(t, clamps, 1, "two calls share one function")
}
