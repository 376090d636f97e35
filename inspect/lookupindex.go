package inspect

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"sync"

	"github.com/dwarfgen/dwarfgen/inspect/internal/image"
	"github.com/dwarfgen/dwarfgen/inspect/internal/model"
)

// statement is a row that starts a statement.
type statement struct {
	line int
	pc   uint64
}

// statementsFrom returns the statements of the first line, from the given one, that has any.
func (f *File) statementsFrom(source *model.File, line int) []statement {
	f.names.findStatements.Do(func() {
		f.names.statements = make([][]statement, len(f.program.Files))
		for sequence, i := range f.program.RowsIn(model.Everything) {
			if row := sequence.Rows[i]; row.IsStmt && row.File >= 0 && row.Line > 0 {
				f.names.statements[row.File] = append(f.names.statements[row.File], statement{int(row.Line), row.PC})
			}
		}
		for _, list := range f.names.statements {
			slices.SortFunc(list, func(a, b statement) int { return a.line - b.line })
		}
	})
	list := f.names.statements[source.Index]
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

// nameIndex holds what only some queries need, built on first use.
type nameIndex struct {
	build      sync.Once
	ranges     map[string][]model.Range
	byBase     map[string][]*model.File
	code       model.Index[*image.Section]     // by address in the file
	sharedCode model.Index[*[2]*image.Section] // addresses of sections that overlap another

	findStatements sync.Once
	statements     [][]statement // by file, then line
}

func (f *File) index() *nameIndex {
	x := &f.names
	x.build.Do(func() {
		x.addNames(f.program)
		x.addSections(f.program.Image.Code)
		x.byBase = map[string][]*model.File{}
		for _, source := range f.program.Files {
			base := path.Base(slashed(source.Path))
			x.byBase[base] = append(x.byBase[base], source)
		}
	})
	return x
}

// addNames lets a kernel's name hide a symbol's, and that a function's.
func (x *nameIndex) addNames(p *model.Program) {
	x.ranges = map[string][]model.Range{}
	for _, s := range p.Functions {
		if len(s.Code) == 0 {
			continue
		}
		r := s.Code.Bounds()
		if x.ranges[s.Name] = append(x.ranges[s.Name], r); s.LinkageName != s.Name {
			x.ranges[s.LinkageName] = append(x.ranges[s.LinkageName], r)
		}
	}
	symbols, kernels := map[string][]model.Range{}, map[string][]model.Range{}
	for _, s := range p.Image.Functions {
		symbols[s.Name] = append(symbols[s.Name], model.Range{Low: s.PC, High: s.PC + s.Size})
	}
	for _, k := range p.Kernels {
		kernels[k.Name] = append(kernels[k.Name], k.Range)
	}
	maps.Copy(x.ranges, symbols)
	maps.Copy(x.ranges, kernels)
	delete(x.ranges, "")
}

// addSections takes the code sections in order of their address in the file.
func (x *nameIndex) addSections(code []*image.Section) {
	var all []model.Piece[*image.Section]
	var shared []model.Piece[*[2]*image.Section]
	var farthest *image.Section
	for _, s := range code {
		r := model.Range{Low: s.Addr, High: s.Addr + s.Size}
		all = append(all, model.Piece[*image.Section]{Range: r, Value: s})
		if farthest != nil && s.Addr < farthest.Addr+farthest.Size {
			// All of both is refused: a caller who passes addresses has not told them apart.
			both := model.Range{Low: farthest.Addr, High: max(r.High, farthest.Addr+farthest.Size)}
			shared = append(shared, model.Piece[*[2]*image.Section]{Range: both, Value: &[2]*image.Section{farthest, s}})
		}
		if farthest == nil || r.High > farthest.Addr+farthest.Size {
			farthest = s
		}
	}
	x.code, x.sharedCode = model.NewIndex(all), model.NewIndex(shared)
}

func (f *File) named(name string) (model.Range, error) {
	switch ranges := f.index().ranges[name]; len(ranges) {
	case 0:
		return model.Range{}, fmt.Errorf("kernel or function %q %w", name, ErrNotFound)
	case 1:
		return ranges[0], nil
	default:
		return model.Range{}, fmt.Errorf("name %q is %w: %d functions have it, such as those at %s and %s",
			name, ErrAmbiguous, len(ranges), f.place(ranges[0].Low), f.place(ranges[1].Low))
	}
}
