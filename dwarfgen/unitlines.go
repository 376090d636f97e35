package dwarfgen

import (
	"cmp"
	"errors"

	"github.com/dwarfgen/dwarfgen/linetable"
)

// fileUse is a file's number in the last unit that used it.
type fileUse struct {
	unit   uint32
	number linetable.FileNumber
}

// unknownFile names the source of a unit whose module has no file.
const unknownFile = "<unknown>"

// beginLines starts the unit's line table and returns the name of its main file.
func (e *encoder) beginLines() string {
	m := e.m
	offsets, rows := Offset(e.dialect.InstructionUnit), 0
	for id := e.unit.first; id <= e.unit.last; id++ {
		k := m.kernels.at(id)
		if rows += m.log.count(k); offsets&1 == 0 {
			offsets |= e.placements[id].size | m.log.offsets(k) | m.virtualOffsets(k)
		}
	}
	e.lines.Reset(linetable.Config{
		Version: e.version, AddressSize: e.addressSize, MinInstructionLength: int(offsets & -offsets), Directory: m.config.directory,
	})
	e.lines.Grow(rows)
	e.kernel.sequences = e.kernel.sequences[:0]
	if m.files.last == 0 {
		e.fileUses[0] = fileUse{e.unit.number, e.lines.AddFile(linetable.File{Name: unknownFile})}
		return unknownFile
	}
	main := fileID(1)
	if e.unit.first <= e.unit.last {
		main = cmp.Or(m.scopes.at(m.kernelSite(e.unit.first).scope).pos.file, main)
	}
	e.fileUses[0] = fileUse{e.unit.number, e.fileNumber(main)} // for rows with no source
	if e.unit.number == 1 {
		for id := fileID(1); id <= m.files.last; id++ {
			e.fileNumber(id)
		}
	}
	return m.files.at(main).Name
}

func (e *encoder) fileNumber(id fileID) linetable.FileNumber {
	if e.fileUses[id].unit != e.unit.number {
		e.addFile(id)
	}
	return e.fileUses[id].number
}

func (e *encoder) addFile(id fileID) {
	e.fileUses[id] = fileUse{e.unit.number, e.lines.AddFile(e.m.files.at(id).File)}
}

func (e *encoder) endLines() {
	data, fields, err := e.lines.Encode()
	if err != nil {
		e.failf(site{}, lineKind(err), "%w", err)
	}
	if e.err != nil {
		return
	}
	s := &e.sections[lineSection]
	for i, field := range fields {
		s.relocate(len(s.data)+field, e.kernel.sequences[i], e.addressSize)
	}
	if e.borrowedLines = e.unit.number == 1 && e.unit.last == e.m.kernels.last; e.borrowedLines {
		s.data = data
		return
	}
	s.data = append(s.data, data...)
}

// checkFiles warns of text and checksums that the output cannot hold.
func (e *encoder) checkFiles() {
	var withText, withSum, withoutSum *fileRecord
	for id := e.m.files.last; id > 0; id-- {
		f := e.m.files.at(id)
		if f.Source != "" {
			withText = f
		}
		if f.givenMD5 {
			withSum = f
		}
		if f.MD5 == [16]byte{} {
			withoutSum = f
		}
	}
	switch {
	case e.version < 5 && (withText != nil || withSum != nil):
		e.warnf(site{}, ErrUnsupported, "DWARF 4 has no room for source text or checksums, such as those of %q", cmp.Or(withText, withSum).Name)
	case withSum != nil && withoutSum != nil:
		e.warnf(site{}, ErrUnsupported, "checksums are left out: DWARF 5 needs one for every file, and %q has none", withoutSum.Name)
	}
}

func lineKind(err error) error {
	switch {
	case errors.Is(err, linetable.ErrLimit):
		return ErrLimit
	case errors.Is(err, linetable.ErrRange):
		return ErrRange
	}
	return ErrInvalid
}
