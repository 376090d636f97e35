package encode

import (
	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"
	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/resolve"
	"github.com/dwarfgen/dwarfgen/linetable"
)

// lineWriter holds the current unit's line table.
type lineWriter struct {
	table      linetable.Table
	files      resolve.Files
	addedFiles int               // how many of files.Used the table has
	starts     []resolve.Address // of its sequences
	hasCalls   bool              // see [Encoder.markCalls]
	sources    map[string]uint32 // by file name: where its text is in .debug_line_str
}

func (e *Encoder) beginLines() {
	l := &e.lines
	l.table.Reset(linetable.Config{
		Version: e.m.Version, AddressSize: e.module.AddressSize, MinInstructionLength: e.unit.Alignment, Directory: e.m.Directory,
	})
	if e.unit.FirstKernel == 1 {
		clear(l.sources)
	}
	if len(e.module.Units) > 1 && e.m.Version >= 5 {
		l.table.ShareSources(e.sourceOffset)
	}
	l.table.Grow(e.unit.MostRows)
	l.files.Reset(e.m, e.unit)
	l.addedFiles, l.hasCalls = 0, false
	l.starts = l.starts[:0]
}

// sourceOffset stores a file's text once for all the units.
func (e *Encoder) sourceOffset(f linetable.File) uint32 {
	l, strings := &e.lines, &e.out.all[lineStringSection]
	offset, stored := l.sources[f.Name]
	if !stored {
		if l.sources == nil {
			l.sources = map[string]uint32{}
		}
		offset = uint32(strings.size())
		l.sources[f.Name] = offset
		strings.string(f.Source)
	}
	return offset
}

// file returns a stand-in for id 0, since a unit must name a file even if its module has none.
func (e *Encoder) file(id record.FileID) linetable.File {
	if id == 0 {
		return linetable.File{Name: "<unknown>"}
	}
	return e.m.Files.At(id).File
}

// addNewFiles hands the table the files that have been given numbers since the last call.
func (e *Encoder) addNewFiles() {
	l := &e.lines
	for _, id := range l.files.Used[l.addedFiles:] {
		l.table.AddFile(e.file(id))
	}
	l.addedFiles = len(l.files.Used)
}

// addSequence writes a kernel's rows, in a sequence that starts at the first.
func (e *Encoder) addSequence(k *resolve.Kernel) {
	if len(k.Rows) == 0 || e.module.InText {
		return
	}
	skipped := k.Rows[0].Address
	for i := 0; skipped != 0 && i < len(k.Rows); i++ {
		k.Rows[i].Address -= skipped
	}
	start := k.Start.Plus(record.Offset(skipped))
	e.lines.starts = append(e.lines.starts, start)
	rows, runs := k.Rows, k.Runs
	if e.module.MarksCalls {
		rows, runs = e.markCalls(rows)
	}
	e.addNewFiles()
	if err := e.lines.table.AddPacked(start.Offset, linetable.Offset(k.Size)-skipped, rows, runs); err != nil {
		e.Failf(record.Site{Scope: record.ScopeID(k.Rows[0].Scope)}, record.KindOf(err), "%w", err)
	}
}

func (e *Encoder) endLines() {
	if e.module.InText { // the assembler makes the table
		return
	}
	e.addNewFiles()
	data, fields, err := e.lines.table.Encode()
	if err != nil {
		e.Failf(record.Site{}, record.KindOf(err), "%w", err)
		return
	}
	if e.lines.hasCalls {
		data, fields = withNamesField(data, fields)
	}
	e.out.all[lineSection].lineTable(data, e.lines.table.SourceFields(), fields, e.lines.starts, len(e.module.Units) == 1)
}
