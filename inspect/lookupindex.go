package inspect

import (
	"cmp"
	"path"
	"slices"
	"sync"

	"github.com/dwarfgen/dwarfgen/inspect/internal/image"
	"github.com/dwarfgen/dwarfgen/inspect/internal/model"
	"github.com/dwarfgen/dwarfgen/internal/ranges"
)

// nameIndex holds what only some queries need, each built on first use.
type nameIndex struct {
	sections func() sectionIndex
	symbols  func() functionIndex
	// These need every unit to have been read.
	sources   func() sourceIndex
	described func() functionIndex
	spelled   func() functionIndex
}

func newNameIndex(p *model.Program) nameIndex {
	return nameIndex{
		sections:  sync.OnceValue(func() sectionIndex { return indexSections(p.Image.Code) }),
		symbols:   sync.OnceValue(func() functionIndex { return indexSymbols(p) }),
		sources:   sync.OnceValue(func() sourceIndex { return indexSources(p) }),
		described: sync.OnceValue(func() functionIndex { return indexDescribed(p) }),
		spelled:   sync.OnceValue(func() functionIndex { return indexSpelled(p) }),
	}
}

// statement is a row that starts a statement.
type statement struct {
	line int
	pc   uint64
}

type sourceIndex struct {
	byBase     map[string][]*model.File
	statements [][]statement // by file, then line
}

func indexSources(p *model.Program) sourceIndex {
	x := sourceIndex{map[string][]*model.File{}, make([][]statement, len(p.Files))}
	for _, source := range p.Files {
		base := path.Base(slashed(source.Path))
		x.byBase[base] = append(x.byBase[base], source)
	}
	for sequence, i := range p.RowsIn(ranges.Everything) {
		if row := sequence.Rows[i]; row.IsStmt && row.File >= 0 && row.Line > 0 {
			x.statements[row.File] = append(x.statements[row.File], statement{int(row.Line), row.PC})
		}
	}
	for _, list := range x.statements {
		slices.SortFunc(list, func(a, b statement) int { return a.line - b.line })
	}
	return x
}

// statementsFrom returns the statements of the first line, from the given one, that has any.
func (x sourceIndex) statementsFrom(source *model.File, line int) []statement {
	list := x.statements[source.Index]
	compare := func(s statement, line int) int { return cmp.Compare(s.line, line) }
	start, _ := slices.BinarySearchFunc(list, line, compare)
	if start == len(list) {
		return nil
	}
	end := start + 1
	for end < len(list) && list[end].line == list[start].line {
		end++
	}
	return list[start:end]
}

// sectionIndex has the code sections by their address in the file.
type sectionIndex struct {
	all    ranges.Index[*image.Section]
	shared ranges.Index[*[2]*image.Section] // addresses of sections that overlap another
}

// indexSections takes the code sections in order of their address in the file.
func indexSections(code []*image.Section) sectionIndex {
	var all []ranges.Piece[*image.Section]
	var shared []ranges.Piece[*[2]*image.Section]
	var farthest *image.Section
	for _, s := range code {
		r := ranges.Range{Low: s.Addr, High: s.Addr + s.Size}
		all = append(all, ranges.Piece[*image.Section]{Range: r, Value: s})
		if farthest != nil && s.Addr < farthest.Addr+farthest.Size {
			// All of both is refused: a caller who passes addresses has not told them apart.
			both := ranges.Range{Low: farthest.Addr, High: max(r.High, farthest.Addr+farthest.Size)}
			shared = append(shared, ranges.Piece[*[2]*image.Section]{Range: both, Value: &[2]*image.Section{farthest, s}})
		}
		if farthest == nil || r.High > farthest.Addr+farthest.Size {
			farthest = s
		}
	}
	return sectionIndex{ranges.NewIndex(all), ranges.NewIndex(shared)}
}
