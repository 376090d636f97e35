package dwarfgen

import (
	"crypto/md5"
	"math"
	"path"
	"strings"

	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"
)

// File is a source file.
type File struct {
	m *Module
	h handle
}

// Pos is a place in a source file. Positions are comparable, and the zero Pos
// means no source.
type Pos struct {
	// Two words, so that the arguments of At all travel in registers.
	file  uint64 // the module's stamp in the upper half, the file's id in the lower
	place uint64 // the column in the upper half, the line in the lower
}

func (p Pos) stamp() stamp { return stamp(p.file >> 32) }

func (p Pos) position() record.Position {
	return record.Position{File: record.FileID(p.file), Line: uint32(p.place), Column: uint32(p.place >> 32)}
}

// badFile marks a Pos made from a line or column out of range.
const badFile record.FileID = math.MaxUint32

// File returns the file with the given name, absolute or relative to
// [Directory]. Naming a file again returns the same one. Text may be empty;
// otherwise DWARF 5 embeds it with its MD5 sum.
func (m *Module) File(name, text string) File {
	if !m.checkName(site{}, "file name", name) {
		return File{m: m}
	}
	name = m.cleanFileName(name)
	id := m.fileIDs.Find(name)
	if id == 0 {
		var file *record.File
		id, file = m.recorded.Files.Add(nil)
		file.Name = name
		m.fileIDs.Add(name, id)
	}
	f := File{m, handle{m.stamp, uint32(id)}}
	switch file := m.recorded.Files.At(id); {
	case text == "" || text == file.Source:
	case file.Source != "":
		m.failf(site{}, ErrConflict, "file %q is given two different texts", name)
	case strings.IndexByte(text, 0) >= 0:
		m.failf(site{}, ErrInvalid, "the text of file %q holds NUL", name)
	default:
		file.Source = text
		if !file.GivenMD5 {
			file.MD5 = md5.Sum([]byte(text))
		}
	}
	return f
}

// cleanFileName gives the spellings of one file one name.
func (m *Module) cleanFileName(name string) string {
	if !strings.Contains(name, "/") && !strings.Contains(name, `\`) {
		return name
	}
	name, mapped := mapPrefix(m.recorded.Prefixes, cleanPath(name))
	if dir := strings.TrimSuffix(m.recorded.Directory, "/"); path.IsAbs(dir) || mapped && dir != "" {
		if rest, ok := strings.CutPrefix(name, dir); ok && len(rest) > 1 && rest[0] == '/' && rest[1] != '/' {
			return rest[1:]
		}
	}
	return name
}

// SetMD5 records the file's checksum, for a file whose text is not embedded.
// DWARF 5 holds checksums only if every file has one.
func (f File) SetMD5(sum [16]byte) {
	if hasModule(f.m) && f.m.owns(site{}, f.h, "file") {
		file := f.m.recorded.Files.At(record.FileID(f.h.id))
		file.MD5, file.GivenMD5 = sum, true
	}
}

// Pos returns a position in the file. Lines and columns count from 1. Line 0
// is code that no line accounts for, and column 0 the whole line.
func (f File) Pos(line, column int) Pos {
	if uint64(line)|uint64(column) > math.MaxInt32 || f.h.id == 0 {
		return Pos{file: uint64(badFile)}
	}
	return Pos{uint64(f.h.stamp)<<32 | uint64(f.h.id), uint64(column)<<32 | uint64(line)}
}

// Line returns the position's line, or 0 for none.
func (p Pos) Line() int { return int(p.position().Line) }

// Column returns the position's column, or 0 for none.
func (p Pos) Column() int { return int(p.position().Column) }

// checkPos reports whether the module can use p. The zero Pos is fine.
func (m *Module) checkPos(at site, p Pos) bool {
	switch {
	case p.stamp() == m.stamp || p == Pos{}:
	case p.file == uint64(badFile):
		m.failf(at, ErrInvalid, "a position needs a file, and a line and column from 0 to %d", math.MaxInt32)
	default:
		m.failForeign(at, handle{stamp: p.stamp()}, "position's file")
	}
	return m.usable()
}

// posOf is the inverse of Pos.position.
func (m *Module) posOf(p record.Position) Pos {
	return Pos{uint64(m.stamp)<<32 | uint64(p.File), uint64(p.Column)<<32 | uint64(p.Line)}
}
