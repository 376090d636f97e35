package dwarfgen

import (
	"crypto/md5"
	"math"
	"path"
	"strings"

	"github.com/dwarfgen/dwarfgen/linetable"
)

// File is a source file.
type File struct {
	m *Module
	h handle
}

type fileID uint32

type fileRecord struct {
	linetable.File
	givenMD5 bool
}

// Pos is a place in a source file. Positions are comparable, and the zero Pos
// means no source.
type Pos struct {
	// Two words, so that the arguments of At all travel in registers.
	file  uint64 // the module's stamp above a fileID
	place uint64 // the column above the line
}

func (p Pos) stamp() stamp { return stamp(p.file >> 32) }

func (p Pos) position() position {
	return position{fileID(p.file), uint32(p.place), uint32(p.place >> 32)}
}

func (p position) in(module stamp) Pos {
	return Pos{uint64(module)<<32 | uint64(p.file), uint64(p.column)<<32 | uint64(p.line)}
}

// position is a Pos that has been checked.
type position struct {
	file         fileID
	line, column uint32
}

// badFile marks a Pos made from a line or column out of range.
const badFile fileID = math.MaxUint32

// File returns the file with the given name, absolute or relative to
// [Directory]. Naming a file again returns the same one. Text may be empty;
// otherwise DWARF 5 embeds it with its MD5 sum.
func (m *Module) File(name, text string) File {
	if !m.checkName(site{}, "file name", name) {
		return File{m: m}
	}
	name = m.cleanFileName(name)
	id, known := m.fileIDs[name]
	if !known {
		var record *fileRecord
		id, record = m.files.add()
		record.Name, m.fileIDs[name] = name, id
	}
	f := File{m, handle{m.stamp, uint32(id)}}
	switch record := m.files.at(id); {
	case text == "" || text == record.Source:
	case record.Source != "":
		m.failf(site{}, ErrConflict, "file %q is given two different texts", name)
	case strings.IndexByte(text, 0) >= 0:
		m.failf(site{}, ErrInvalid, "the text of file %q holds NUL", name)
	default:
		record.Source = text
		if !record.givenMD5 {
			record.MD5 = md5.Sum([]byte(text))
		}
	}
	return f
}

// cleanFileName gives the spellings of one file one name. It leaves ".." alone,
// which a symbolic link could make mean something else.
func (m *Module) cleanFileName(name string) string {
	if !hasByte(name, '/') {
		return name
	}
	if !strings.Contains(name, "..") && !strings.Contains(name, "://") && !strings.HasPrefix(name, "//") {
		name = path.Clean(name)
	}
	if dir := strings.TrimSuffix(m.config.directory, "/"); path.IsAbs(dir) {
		if rest, ok := strings.CutPrefix(name, dir); ok && len(rest) > 1 && rest[0] == '/' && rest[1] != '/' {
			return rest[1:]
		}
	}
	return name
}

// SetMD5 records the file's checksum, for a file whose text is not embedded.
// DWARF 5 holds checksums only if every file has one.
func (f File) SetMD5(sum [16]byte) {
	if f.m != nil && f.m.owns(site{}, f.h, "file") {
		record := f.m.files.at(fileID(f.h.id))
		record.MD5, record.givenMD5 = sum, true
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
func (p Pos) Line() int { return int(p.position().line) }

// Column returns the position's column, or 0 for none.
func (p Pos) Column() int { return int(p.position().column) }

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
