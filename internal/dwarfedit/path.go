package dwarfedit

import (
	"bytes"
	"cmp"
	"debug/dwarf"
	"path"
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/internal/dw"
	"github.com/dwarfgen/dwarfgen/internal/dwarfread"
	"github.com/dwarfgen/dwarfgen/internal/srcpath"
)

// A PathMap spells directories another way.
type PathMap struct {
	// Path returns the new spelling of a path, and whether a directory was replaced in it.
	Path func(old string) (_ string, mapped bool)
	// Hidden lists absolute directories that Path replaces. They are replaced within other strings
	// too, such as a command line, a macro, or a type that is named after its place in the source.
	Hidden []string
}

// within returns the new spelling of a name in a directory, which is itself mapped. A replaced
// directory may reach from the one into the other, and the name then becomes the whole new path.
func (m *PathMap) within(dir, name string) (_ string, mapped bool) {
	whole, mapped := m.Path(srcpath.Join(dir, name))
	if !mapped {
		return m.Path(name)
	}
	newDir, _ := m.Path(dir)
	if !srcpath.IsAbsolute(name) && path.Clean(srcpath.Join(newDir, name)) == path.Clean(whole) {
		return name, false
	}
	return whole, true
}

// wordEnds holds the characters that set a path off from the text around it.
const wordEnds = " \t\n\x00\"'`=,:;()<>[]{}"

// inText replaces each hidden directory that starts a path within a text. A nil map replaces none.
func (m *PathMap) inText(text []byte) []byte {
	if m == nil || !slices.ContainsFunc(m.Hidden, func(dir string) bool { return bytes.Contains(text, []byte(dir)) }) {
		return text
	}
	var out []byte
	mayStart, isOption := true, false // an option may have its path right after it, as in -I/usr/include
	for len(text) > 0 {
		var dir string
		if mayStart || isOption {
			dir = m.hiddenAt(text)
		}
		if dir == "" {
			endsWord := strings.IndexByte(wordEnds, text[0]) >= 0
			isOption = mayStart && text[0] == '-' || isOption && text[0] != '/' && !endsWord
			out, text, mayStart = append(out, text[0]), text[1:], endsWord
			continue
		}
		replacement, _ := m.Path(dir)
		text, mayStart, isOption = text[len(dir):], false, false
		if replacement == "" || strings.HasSuffix(replacement, "/") {
			text = bytes.TrimPrefix(text, []byte("/"))
		}
		out = append(out, replacement...)
	}
	return out
}

// hiddenAt returns the longest hidden directory that a text starts with, or "".
func (m *PathMap) hiddenAt(text []byte) (longest string) {
	for _, dir := range m.Hidden {
		rest, found := bytes.CutPrefix(text, []byte(dir))
		if found && len(dir) > len(longest) && (len(rest) == 0 || strings.IndexByte(`/\`+wordEnds, rest[0]) >= 0) {
			longest = dir
		}
	}
	return longest
}

// compilationDirectory returns the directory that a unit's relative paths start from.
func compilationDirectory(u *dwarfread.Unit) string {
	f := find(u, u.RootEntry, dwarf.AttrCompDir)
	if f == nil {
		return ""
	}
	text, _ := u.Text(u.RootEntry, f) // a string that cannot be read is dropped when it is written
	return string(text)
}

// mapLineTables maps the directories and files that were read from the line tables.
func (s *source) mapLineTables() {
	directories := map[int]string{}
	for _, u := range s.units {
		offset, found := lineTableOf(u.Unit)
		if found && directories[offset] == "" {
			directories[offset] = compilationDirectory(u.Unit)
		}
	}
	for _, t := range s.tables[Line] {
		base := directories[t.Offset]
		if t.Version >= 5 && len(t.Directories) > 0 {
			base = string(t.Directories[0])
		}
		respell := func(dir string, name *[]byte) bool {
			text, mapped := s.Paths.within(dir, string(*name))
			mapped = mapped && len(*name) > 0
			if mapped {
				*name, t.isMapped = []byte(cmp.Or(text, ".")), true // an empty name would end the list
			}
			return mapped
		}
		for i := range t.Files {
			file, dir := &t.Files[i], base
			if file.Directory != 0 {
				dir = srcpath.Join(base, string(t.Directories[file.Directory]))
			}
			if respell(dir, &file.Name) {
				file.Directory = 0
			}
		}
		for i := range t.Directories {
			dir := base
			if i == 0 {
				dir = ""
			}
			respell(dir, &t.Directories[i])
		}
	}
}

// writeMappedString writes an attribute in place if it holds a string that the map of
// paths changes, and reports whether it did.
func (w *unitWriter) writeMappedString(f *dwarfread.Field) bool {
	old, _ := w.Text(w.entry, f)
	if len(old) == 0 {
		return false
	}
	var text string
	var mapped bool
	switch {
	case f.Attr == dwarf.AttrCompDir:
		text, mapped = w.Paths.Path(string(old))
	case f.Attr == dwarf.AttrName && w.current == w.first, f.Attr == dwarf.AttrDwoName, f.Attr == dw.AttrGNUDwoName:
		text, mapped = w.Paths.within(compilationDirectory(w.Unit), string(old))
	default:
		text = string(w.Paths.inText(old))
		mapped = text != string(old)
	}
	if f.Attr == dwarf.AttrConstValue { // a value is the program's own, and must not change with .debug_str
		text = string(old)
	}
	if mapped {
		w.addSpec(f.Attr, dw.FormString)
		w.body.addString([]byte(text))
		w.fail(w.budget.Spend(len(text)))
	}
	return mapped
}
