package model

import (
	"debug/elf"
	"path"
	"strings"

	"github.com/dwarfgen/dwarfgen/internal/dwarfread"
	"github.com/dwarfgen/dwarfgen/internal/srcpath"
)

// File is a source file.
type File struct {
	Path  string // joined to its directory
	Index int32  // in Program.Files
	// MD5 and Source are empty unless a line table has them.
	MD5, Source []byte
}

// pathParts is a path as a line table has it.
type pathParts struct{ directory, name string }

// joinedPath is what pathParts come to. The units of a large program name the same few headers over and over.
type joinedPath struct {
	spelling string
	file     *File // nil until a file has this path
}

func (p *Program) joinPath(directory string, name []byte) joinedPath {
	r := p.reader
	joined, known := r.joined[pathParts{directory, string(name)}]
	if !known {
		joined.spelling = join(directory, string(name))
		r.joined[pathParts{directory, string(name)}] = joined
	}
	r.spend(len(joined.spelling))
	return joined
}

// directories returns a table's directories by number, each joined to the first.
func (p *Program) directories(t *Table, lines *dwarfread.Lines) []string {
	directories := make([]string, len(lines.Directories))
	for number, name := range lines.Directories {
		switch {
		case p.reader.err != nil:
		case number > 0:
			directories[number] = p.joinPath(directories[0], name).spelling
		case len(name) == 0 && t.Unit != nil:
			directories[0] = t.Unit.directory
		default:
			directories[0] = string(name)
		}
	}
	return directories
}

func (p *Program) addFiles(t *Table, lines *dwarfread.Lines) error {
	directories := p.directories(t, lines)
	t.Files, t.spellings = make([]*File, len(lines.Files)), make([]string, len(lines.Files))
	for number, from := range lines.Files {
		if number == 0 && t.Version < 5 || p.reader.err != nil {
			continue
		}
		joined := p.joinPath(directories[from.Directory], from.Name)
		if joined.file == nil {
			joined = p.addFile(joined.spelling, len(joined.spelling) > len(from.Name))
			p.reader.joined[pathParts{directories[from.Directory], string(from.Name)}] = joined
		}
		if f := joined.file; len(f.Source) == 0 && t.Version >= 5 {
			f.MD5, f.Source = from.MD5, from.Source
		}
		t.Files[number], t.spellings[number] = joined.file, joined.spelling
	}
	return p.reader.err
}

// addFile finds the file with a path, or adds it. A name that stood alone keeps its "." and "..".
func (p *Program) addFile(spelling string, hasDirectory bool) joinedPath {
	if p.Image.Machine == elf.EM_CUDA {
		spelling = unescapeCubinPath(spelling)
	}
	name := spelling
	if hasDirectory && !srcpath.IsWindows(name) {
		name = path.Clean(name)
	}
	f := p.reader.files[name]
	if f == nil {
		f = &File{Path: name, Index: int32(len(p.Files))}
		p.reader.files[name], p.Files = f, append(p.Files, f)
	}
	return joinedPath{spelling, f}
}

// join joins paths of the machine that compiled, which may not be this one's kind.
func join(directory, name string) string {
	switch {
	case directory == "" || srcpath.IsAbsolute(name):
		return name
	case srcpath.IsWindows(directory):
		return strings.TrimRight(directory, `\/`) + `\` + name
	}
	return directory + "/" + name
}
