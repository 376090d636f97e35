package spirv

import (
	"bytes"
	"cmp"
	"debug/dwarf"
	"debug/elf"
	"fmt"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/internal/testtool"
	"github.com/dwarfgen/dwarfgen/target"
)

func readCase(t testing.TB, name string) []byte {
	t.Helper()
	data, err := os.ReadFile("../testdata/spirv/" + name + "/module.spv")
	require.NoError(t, err)
	return data
}

func start(data []byte, t target.Target, options ...Options) (*Importer, error) {
	p, err := Parse(data)
	if err != nil {
		return nil, err
	}
	return p.Import(dwarfgen.New(t, p.Options()...), options...)
}

func mustStart(t testing.TB, data []byte, options ...Options) *Importer {
	t.Helper()
	im, err := start(data, target.X86_64, options...)
	require.NoError(t, err)
	return im
}

func (im *Importer) wordOf(id ID) Word { return im.p.definition(id).word }

// output is what was written, as Go's debug/dwarf reads it.
type output struct {
	t       testing.TB
	im      *Importer
	file    []byte
	data    *dwarf.Data
	files   []*dwarf.LineFile
	entries []*entry
	at      map[dwarf.Offset]*entry
}

type entry struct {
	*dwarf.Entry
	out      *output
	parent   *entry
	children []*entry
}

// list writes the module as its own code.
func list(t testing.TB, data []byte, options ...Options) *output {
	t.Helper()
	im := mustStart(t, data, options...)
	im.Listing("module")
	return finish(t, im)
}

func finish(t testing.TB, im *Importer) *output {
	t.Helper()
	require.NoError(t, im.Finish())
	var b bytes.Buffer
	require.NoError(t, im.m.WriteELF(&b))
	f, err := elf.NewFile(bytes.NewReader(b.Bytes()))
	require.NoError(t, err)
	out := &output{t: t, im: im, file: b.Bytes(), at: map[dwarf.Offset]*entry{}}
	out.data, err = f.DWARF()
	require.NoError(t, err)
	var parent *entry
	for r := out.data.Reader(); ; {
		next, err := r.Next()
		require.NoError(t, err)
		if next == nil {
			break
		}
		if next.Tag == 0 {
			parent = parent.parent
			continue
		}
		e := &entry{Entry: next, out: out, parent: parent}
		out.entries, out.at[e.Offset] = append(out.entries, e), e
		if parent != nil {
			parent.children = append(parent.children, e)
		}
		if e.Children {
			parent = e
		}
	}
	lines := out.lines()
	out.files = lines.Files()
	return out
}

func (o *output) lines() *dwarf.LineReader {
	lines, err := o.data.LineReader(o.entries[0].Entry)
	require.NoError(o.t, err)
	require.NotNil(o.t, lines)
	return lines
}

func (o *output) dump(args ...string) string {
	return testtool.Run(o.t, "llvm-dwarfdump", append(args, testtool.WriteTemp(o.t, "out.elf", o.file))...)
}

var locationLine = regexp.MustCompile(`(?m)\[0x0*(\w+), 0x0*(\w+)\): (.*?)\)?$|DW_AT_(?:location|const_value)\t\(([^0].*|0x\w+|0)\)$`)

// locations returns those of the variables with a name, as LLVM prints them.
func (o *output) locations(name string) []string {
	var found []string
	for _, e := range o.entries {
		if e.name() != name || e.Tag != dwarf.TagVariable && e.Tag != dwarf.TagFormalParameter {
			continue
		}
		for _, m := range locationLine.FindAllStringSubmatch(o.dump(fmt.Sprintf("--debug-info=%#x", e.Offset)), -1) {
			found = append(found, cmp.Or(strings.TrimSpace(m[4]), m[1]+"-"+m[2]+" "+m[3]))
		}
	}
	return found
}

// frames returns the line at an address and the scopes around it, innermost first.
func (o *output) frames(address uint64) string {
	var row dwarf.LineEntry
	require.NoError(o.t, o.lines().SeekPC(address, &row))
	var scopes []string
	for _, e := range slices.Backward(o.entries[1:]) {
		ranges, err := o.data.Ranges(e.Entry)
		require.NoError(o.t, err)
		if !slices.ContainsFunc(ranges, func(r [2]uint64) bool { return r[0] <= address && address < r[1] }) {
			continue
		}
		if scopes = append(scopes, cmp.Or(e.name(), "{}")); e.Tag == dwarf.TagInlinedSubroutine {
			scopes[len(scopes)-1] += fmt.Sprintf("@%d", e.number(dwarf.AttrCallLine))
		}
	}
	return fmt.Sprint(row.Line, " ", strings.Join(scopes, " "))
}

// framesOf is frames for an instruction of a listing.
func (o *output) framesOf(id ID) string { return o.frames(4 * uint64(o.im.wordOf(id))) }

func (o *output) find(tag dwarf.Tag, name string) *entry {
	i := slices.IndexFunc(o.entries, func(e *entry) bool { return e.Tag == tag && e.name() == name })
	require.GreaterOrEqual(o.t, i, 0, "no %v %q", tag, name)
	return o.entries[i]
}

func (o *output) warnings() string { return fmt.Sprint(o.im.Warnings()) }

func (e *entry) origin() *entry {
	offset, _ := cmp.Or(e.Val(dwarf.AttrAbstractOrigin), e.Val(dwarf.AttrSpecification)).(dwarf.Offset)
	return e.out.at[offset]
}

func (e *entry) value(a dwarf.Attr) any {
	if v := e.Val(a); v != nil || e.origin() == nil {
		return v
	}
	return e.origin().value(a)
}

func (e *entry) name() string { s, _ := e.value(dwarf.AttrName).(string); return s }

func (e *entry) number(a dwarf.Attr) int64 { n, _ := e.value(a).(int64); return n }

func (e *entry) typ() *entry {
	offset, _ := e.value(dwarf.AttrType).(dwarf.Offset)
	return e.out.at[offset]
}

func (e *entry) child(name string) *entry {
	i := slices.IndexFunc(e.children, func(c *entry) bool { return c.name() == name })
	require.GreaterOrEqual(e.out.t, i, 0, "%q has no %q", e.name(), name)
	return e.children[i]
}

func (e *entry) where() string {
	if e.value(dwarf.AttrDeclFile) == nil {
		return ":0"
	}
	return fmt.Sprintf("%s:%d", path.Base(e.out.files[e.number(dwarf.AttrDeclFile)].Name), e.number(dwarf.AttrDeclLine))
}

var compositeWords = map[dwarf.Tag]string{dwarf.TagStructType: "structure", dwarf.TagClassType: "class", dwarf.TagUnionType: "union"}

func (e *entry) qualified() string {
	for e.origin() != nil {
		e = e.origin()
	}
	name := cmp.Or(e.name(), "<anon>")
	if e.parent.Tag == dwarf.TagNamespace || compositeWords[e.parent.Tag] != "" {
		return e.parent.qualified() + "::" + name
	}
	return name
}

func (e *entry) owner() string {
	for e = e.parent; e.Tag == dwarf.TagLexDwarfBlock; {
		e = e.parent
	}
	if e.Tag == dwarf.TagCompileUnit {
		return "-"
	}
	return e.qualified()
}

func (e *entry) typeName() string {
	const attrVector = 0x2107
	t := e.typ()
	if t == nil {
		return "void"
	}
	switch word := strings.ToLower(strings.TrimSuffix(t.Tag.String(), "Type")); word {
	case "pointer", "reference", "const", "volatile", "restrict":
		return word + "(" + t.typeName() + ")"
	case "array":
		if t.Val(attrVector) != nil {
			word = "vector"
		}
		word += "(" + t.typeName()
		for _, subrange := range t.children {
			word += fmt.Sprint(",", subrange.number(dwarf.AttrCount))
		}
		return word + ")"
	}
	return t.qualified()
}

var encodingNames = []string{1: "address", "boolean", "complex_float", "float", "signed", "signed_char", "unsigned", "unsigned_char", 0x10: "UTF"}

// row describes an entry as a line of expected.txt does.
func (e *entry) row() []any {
	declared := e.Val(dwarf.AttrDeclaration) != nil
	unless := func(word string, a dwarf.Attr) any {
		if declared {
			return word
		}
		return e.number(a)
	}
	switch tag := e.Tag; {
	case tag == dwarf.TagSubprogram && !declared:
		return []any{"func", e.qualified(), e.where(), e.typeName(), cmp.Or(e.value(dwarf.AttrLinkageName), "-")}
	case tag == dwarf.TagVariable && e.name() != "":
		return []any{"var", e.owner(), e.name(), e.where(), e.typeName()}
	case tag == dwarf.TagFormalParameter && e.name() != "":
		return []any{"param", e.owner(), e.name(), e.where(), e.typeName()}
	case tag == dwarf.TagInlinedSubroutine:
		return []any{"inline", e.qualified(), e.owner(), e.number(dwarf.AttrCallLine)}
	case compositeWords[tag] != "":
		return []any{compositeWords[tag], e.qualified(), unless("declaration", dwarf.AttrByteSize)}
	case tag == dwarf.TagMember:
		return []any{"member", e.parent.qualified(), e.name(), unless("static", dwarf.AttrDataMemberLoc), e.typeName()}
	case tag == dwarf.TagInheritance:
		return []any{"inherit", e.parent.qualified(), e.typeName(), e.number(dwarf.AttrDataMemberLoc)}
	case tag == dwarf.TagEnumerationType:
		return []any{"enum", e.qualified(), e.number(dwarf.AttrByteSize), e.typeName()}
	case tag == dwarf.TagEnumerator:
		return []any{"enumerator", e.parent.qualified(), e.name(), e.number(dwarf.AttrConstValue)}
	case tag == dwarf.TagTypedef:
		return []any{"typedef", e.qualified(), e.typeName()}
	case tag == dwarf.TagBaseType:
		return []any{"base", e.name(), e.number(dwarf.AttrByteSize), "DW_ATE_" + encodingNames[e.number(dwarf.AttrEncoding)]}
	}
	return nil
}

// summary returns the rows, sorted and with spaces between their fields.
func (o *output) summary() []string {
	var rows []string
	for _, e := range o.entries {
		if row := e.row(); row != nil {
			rows = append(rows, strings.TrimSpace(fmt.Sprintln(row...)))
		}
	}
	slices.Sort(rows)
	return slices.Compact(rows)
}
