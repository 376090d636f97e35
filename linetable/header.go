package linetable

import (
	"encoding/binary"
	"strings"

	"github.com/dwarfgen/dwarfgen/internal/dw"
	"github.com/dwarfgen/dwarfgen/internal/leb"
)

// FileNumber is a file's number in one table, as rows, DW_AT_decl_file and
// DW_AT_call_file give it. It counts from 1 in version 4 and from 0 in 5.
type FileNumber uint32

// File is a source file.
type File struct {
	Name string // absolute, or relative to [Config.Directory]
	// MD5 is written only in version 5, and only if every file has one. Zero means none.
	MD5 [16]byte
	// Source is the file's text, written only in version 5. Empty means none.
	Source string
}

// AddFile returns the number of f, adding it unless the table has its name
// already. The first file should be the unit's own.
func (t *Table) AddFile(f File) FileNumber {
	if !t.usable() {
		return 0
	}
	if n, ok := t.find(f.Name); ok {
		if t.files[n-t.firstFile()] != f {
			t.failf("%w: file %q was added before with other contents", ErrInvalid, f.Name)
		}
		return n
	}
	switch {
	case f.Name == "":
		t.failf("%w: a file has no name", ErrInvalid)
	case strings.IndexByte(f.Name, 0) >= 0 || f.Source != "" && strings.IndexByte(f.Source, 0) >= 0:
		t.failf("%w: the name or text of file %q holds NUL", ErrInvalid, f.Name)
	}
	n := t.firstFile() + FileNumber(len(t.files))
	if len(t.files) >= searchedFiles {
		if t.numbers == nil {
			t.numbers = map[string]FileNumber{}
		}
		t.numbers[f.Name] = n
	}
	t.files = append(t.files, f)
	return n
}

// searchedFiles is how many files are found by looking at each, which for so
// few is quicker than a map.
const searchedFiles = 8

func (t *Table) find(name string) (FileNumber, bool) {
	for i := range min(len(t.files), searchedFiles) {
		if t.files[i].Name == name {
			return t.firstFile() + FileNumber(i), true
		}
	}
	n, ok := t.numbers[name]
	return n, ok
}

func (t *Table) firstFile() FileNumber {
	if t.config.Version >= 5 {
		return 0
	}
	return 1
}

// appendHeader leaves the unit length zero.
func (t *Table) appendHeader(b []byte) []byte {
	b = append(b, 0, 0, 0, 0, byte(t.config.Version), 0)
	if t.config.Version >= 5 {
		b = append(b, byte(t.config.AddressSize), 0)
	}
	b = append(b, 0, 0, 0, 0)
	start := len(b)
	const operationsPerInstruction, defaultIsStmt = 1, 1
	b = append(b, 1<<t.shift, operationsPerInstruction, defaultIsStmt, lineBase&0xff, lineRange, opcodeBase)
	b = append(b, 0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1) // operands of each standard opcode
	dirs := t.directories()
	if t.config.Version >= 5 {
		b = t.appendFiles5(b, dirs)
	} else {
		b = t.appendFiles4(b, dirs)
	}
	binary.LittleEndian.PutUint32(b[start-4:], uint32(len(b)-start))
	return b
}

// directories lists the directories of absolute names, from number 1.
type directories struct {
	names   []string
	numbers map[string]uint64
}

func (t *Table) directories() directories {
	var d directories
	for i := range t.files {
		dir, _ := splitName(t.files[i].Name)
		if dir == "" || dir == t.config.Directory || d.numbers[dir] != 0 {
			continue
		}
		if d.numbers == nil {
			d.numbers = map[string]uint64{}
		}
		d.names = append(d.names, dir)
		d.numbers[dir] = uint64(len(d.names))
	}
	return d
}

// splitName leaves a relative name whole: readers disagree on what a relative
// directory is relative to in version 5.
func splitName(name string) (dir, base string) {
	root, separators := 1, "/"
	switch {
	case strings.HasPrefix(name, "/"):
	case strings.HasPrefix(name, `\\`):
		root, separators = 2, `\/`
	case len(name) > 2 && name[1] == ':' && (name[2] == '\\' || name[2] == '/'):
		root, separators = 3, `\/`
	default:
		return "", name
	}
	i := strings.LastIndexAny(name, separators)
	if i == len(name)-1 {
		return "", name
	}
	return name[:max(i, root)], name[i+1:]
}

func appendString(b []byte, s string) []byte { return append(append(b, s...), 0) }

func (d directories) appendName(b []byte, name string) []byte {
	dir, base := splitName(name)
	if dir == "" {
		return append(appendString(b, base), 0)
	}
	return leb.AppendUnsigned(appendString(b, base), d.numbers[dir])
}

func (t *Table) appendFiles4(b []byte, dirs directories) []byte {
	for _, dir := range dirs.names {
		b = appendString(b, dir)
	}
	b = append(b, 0)
	for i := range t.files {
		b = append(dirs.appendName(b, t.files[i].Name), 0, 0) // no time, no size
	}
	return append(b, 0)
}

func (t *Table) appendFiles5(b []byte, dirs directories) []byte {
	b = leb.AppendUnsigned(append(b, 1, dw.LNCTPath, byte(dw.FormString)), uint64(len(dirs.names))+1)
	b = appendString(b, t.config.Directory)
	for _, dir := range dirs.names {
		b = appendString(b, dir)
	}
	allMD5, anySource := true, false
	for _, f := range t.files {
		allMD5 = allMD5 && f.MD5 != [16]byte{}
		anySource = anySource || f.Source != ""
	}
	sourceForm := dw.FormString
	if t.sourceOffset != nil {
		sourceForm = dw.FormLineStrp
	}
	count := len(b)
	b = append(b, 2, dw.LNCTPath, byte(dw.FormString), dw.LNCTDirectoryIndex, byte(dw.FormUdata))
	if allMD5 {
		b = append(b, dw.LNCTMD5, byte(dw.FormData16))
		b[count]++
	}
	if anySource {
		b = append(leb.AppendUnsigned(b, dw.LNCTLLVMSource), byte(sourceForm))
		b[count]++
	}
	b = leb.AppendUnsigned(b, uint64(len(t.files)))
	for _, f := range t.files {
		b = dirs.appendName(b, f.Name)
		if allMD5 {
			b = append(b, f.MD5[:]...)
		}
		switch {
		case !anySource:
		case sourceForm == dw.FormString:
			b = appendString(b, f.Source)
		default:
			t.sourceFields = append(t.sourceFields, len(b))
			b = binary.LittleEndian.AppendUint32(b, t.sourceOffset(f))
		}
	}
	return b
}
