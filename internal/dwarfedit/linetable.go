package dwarfedit

import (
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/dw"
	"github.com/dwarfgen/dwarfgen/internal/dwarfread"
)

// writeLineTables writes a section of line tables. Each keeps its version and its
// opcodes, and its header too unless files are left out or mapped.
func (w *writer) writeLineTables(section string) {
	for _, t := range w.tables[section] {
		var files *fileTable
		use := &rowUse{files: map[uint64]bool{}}
		if section == Line {
			kept, isCut := w.keptFiles[t.Offset]
			if isCut && kept == nil {
				continue
			}
			files = kept
			w.rowFiles[t.Offset], w.tableOffsets[uint64(t.Offset)] = use, uint64(len(w.section(Line).Data))
		}
		out := w.section(section)
		end := out.beginRecord(t.OffsetSize)
		w.writeLineHeader(out, section, t, files)
		rows := sequenceWriter{writer: w, t: t, files: files, use: use, isSource: section == Line}
		rows.out = rowWriter{Piece: &out.Piece, table: t.LineTable, addAddress: w.addAddress}
		rows.writeAll()
		end()
	}
}

func (w *writer) writeLineHeader(out *fragment, section string, t *lineTable, files *fileTable) {
	data := w.Sections[section]
	start, before := t.Offset+initialLengthSize(t.OffsetSize), 2 // header_length follows the version
	if t.Version >= 5 {
		before += 2 // and the sizes of an address and a segment
	}
	lengthAt := len(out.Data) + before
	tail := t.Program - len(t.HeaderTail)
	if files == nil && (t.DefinesFiles || t.isMapped) {
		files = newFileTable(t, func(uint64) bool { return true })
	}
	if files == nil {
		w.copyWithFields(out, data[:tail], start, t.stringFields())
	} else {
		out.addBytes(data[start:t.FileTable]...)
		w.writeFiles(out, t, files)
	}
	if len(t.HeaderTail) == inlinedNamesSize && w.Spec.Consumers.InlinedCallOpcode != 0 {
		w.section(Str)
		out.addField(0, inlinedNamesSize, Str)
	} else {
		out.addBytes(t.HeaderTail...)
	}
	putNumber(out.Data[lengthAt:][:t.OffsetSize], uint64(len(out.Data)-lengthAt-t.OffsetSize))
}

// A fileTable is the files of a line table that stay.
type fileTable struct {
	numbers     []uint64 // the new one of each file; 0 for one that goes
	files       []dwarfread.LineFile
	directories [][]byte
}

// newFileTable keeps the files that are used, and their directories. File 0 and
// directory 0 always stay: they stand for none, or for those of the unit.
func newFileTable(t *lineTable, isUsed func(number uint64) bool) *fileTable {
	kept := &fileTable{numbers: make([]uint64, len(t.Files)), directories: slices.Clone(t.Directories[:min(1, len(t.Directories))])}
	directories := map[uint64]uint64{0: 0}
	for n, file := range t.Files {
		if n > 0 && !isUsed(uint64(n)) {
			continue
		}
		if _, has := directories[file.Directory]; !has {
			directories[file.Directory] = uint64(len(kept.directories))
			kept.directories = append(kept.directories, t.Directories[file.Directory])
		}
		file.Directory = directories[file.Directory]
		kept.numbers[n] = uint64(len(kept.files))
		kept.files = append(kept.files, file)
	}
	return kept
}

// number returns a file's new number. A nil table changes none.
func (t *fileTable) number(old uint64) uint64 {
	if t == nil || old >= uint64(len(t.numbers)) {
		return old
	}
	return t.numbers[old]
}

// writeFiles writes a header's directories and files.
func (w *writer) writeFiles(out *fragment, t *lineTable, kept *fileTable) {
	if t.Version < 5 {
		for _, name := range kept.directories[1:] {
			out.addString(name)
		}
		out.addBytes(0)
		for _, file := range kept.files[1:] {
			out.addString(file.Name)
			out.addULEB(file.Directory)
			out.addULEB(file.Time)
			out.addULEB(file.Size)
		}
		out.addBytes(0)
		return
	}
	out.addBytes(1, dw.LNCTPath, byte(dw.FormString))
	out.addULEB(uint64(len(kept.directories)))
	for _, name := range kept.directories {
		out.addString(name)
	}
	const md5Size = 16
	contents := []struct {
		kind uint64
		form dw.Form
		has  func(dwarfread.LineFile) bool
		add  func(dwarfread.LineFile)
	}{
		{dw.LNCTPath, dw.FormString, nil, func(f dwarfread.LineFile) { out.addString(f.Name) }},
		{dw.LNCTDirectoryIndex, dw.FormUdata, nil, func(f dwarfread.LineFile) { out.addULEB(f.Directory) }},
		{dw.LNCTTimestamp, dw.FormUdata, func(f dwarfread.LineFile) bool { return f.Time != 0 }, func(f dwarfread.LineFile) { out.addULEB(f.Time) }},
		{dw.LNCTSize, dw.FormUdata, func(f dwarfread.LineFile) bool { return f.Size != 0 }, func(f dwarfread.LineFile) { out.addULEB(f.Size) }},
		{dw.LNCTMD5, dw.FormData16, func(f dwarfread.LineFile) bool { return len(f.MD5) == md5Size }, func(f dwarfread.LineFile) {
			out.addBytes(slices.Concat(f.MD5, make([]byte, md5Size))[:md5Size]...)
		}},
		{dw.LNCTLLVMSource, dw.FormString, func(f dwarfread.LineFile) bool { return len(f.Source) > 0 }, func(f dwarfread.LineFile) { out.addString(f.Source) }},
	}
	var adders []func(dwarfread.LineFile)
	countAt := len(out.Data)
	out.addBytes(0)
	for _, c := range contents {
		if c.has == nil || slices.ContainsFunc(kept.files, c.has) {
			out.addULEB(c.kind)
			out.addULEB(uint64(c.form))
			adders = append(adders, c.add)
		}
	}
	out.Data[countAt] = byte(len(adders))
	out.addULEB(uint64(len(kept.files)))
	for _, file := range kept.files {
		for _, add := range adders {
			add(file)
		}
	}
}
