// Package page draws a binary's source beside its code as one HTML file. The
// content travels as JSON, and the script puts it on the page only as text.
package page

import (
	"cmp"
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"slices"
	"sort"
	"strings"

	"github.com/dwarfgen/dwarfgen/inspect/internal/fault"
	"github.com/dwarfgen/dwarfgen/inspect/internal/model"
)

const (
	bytesShown = 16 // of a row that has no listing
	barCost    = 16 // the budget that a bar takes
	// nameDiscount is how much cheaper a name is to look up than to write.
	nameDiscount = 64
)

var (
	//go:embed page.html
	layout string
	//go:embed page.css
	style template.CSS
	//go:embed page.js
	script template.JS
)

// Options says what goes on the page besides the binary.
type Options struct {
	Title, Listing string
	SourceDirs     []string
}

// content is what the script draws. Sources, calls and words are named by index.
type content struct {
	Kernels []kernel `json:"kernels"`
	Sources []source `json:"sources"`
	Calls   []call   `json:"calls"`
	Words   []string `json:"words"`
}

type kernel struct {
	Name      string     `json:"name"`
	Address   string     `json:"address"`
	Size      uint64     `json:"size"`
	Rows      []row      `json:"rows"`
	Variables []variable `json:"variables"`
}

// row is an instruction, or without a listing a run of them with one position.
type row struct {
	From      uint64 `json:"from"`
	To        uint64 `json:"to"`
	Source    int    `json:"source"` // -1 for none
	Line      int    `json:"line"`
	Column    int    `json:"column"`
	Call      int    `json:"call"` // the innermost frame; -1 for none
	Text      string `json:"text"`
	Statement bool   `json:"statement,omitempty"`
	Prologue  bool   `json:"prologue,omitempty"`
}

// call is a frame, with where its caller calls it.
type call struct {
	Name   string `json:"name"`
	Caller int    `json:"caller"` // -1 for the outermost
	Source int    `json:"source"`
	Line   int    `json:"line"`
}

type builder struct {
	content
	program *model.Program
	budget  *fault.Budget
	listing []instruction
	finder  sourceFinder

	sources   map[*model.File]int
	calls     map[call]int
	words     map[wordsKey]int
	variables map[*model.Kernel][]*model.Variable
}

// Write writes the page. It writes nothing if the content cannot be gathered.
func Write(w io.Writer, p *model.Program, o Options) error {
	if faults := p.LoadVariables(); len(faults) > 0 {
		return faults[0]
	}
	b := &builder{
		program: p, budget: fault.NewBudget(p.Image.Size + int64(len(o.Listing))), finder: sourceFinder{dirs: o.SourceDirs},
		sources: map[*model.File]int{}, calls: map[call]int{}, words: map[wordsKey]int{},
		variables: variablesByKernel(p),
	}
	if o.Listing != "" {
		var err error
		if b.listing, err = readListing(p, o.Listing); err != nil {
			return err
		}
	}
	for _, k := range p.Kernels {
		if err := b.addKernel(k); err != nil {
			return err
		}
	}
	return template.Must(template.New("page").Parse(layout)).Execute(w, struct {
		Title, Target string
		Style         template.CSS
		Script        template.JS
		Content       content
	}{cmp.Or(o.Title, "dwarfgen view"), strings.TrimSpace(p.Target.String() + " " + p.Target.Processor()), style, script, b.content})
}

func (b *builder) addKernel(k *model.Kernel) (err error) {
	out := kernel{Name: k.Name, Address: fmt.Sprintf("%#x", k.Address(k.Low)), Size: k.High - k.Low}
	if out.Rows, err = b.rowsOf(k); err != nil {
		return err
	}
	if out.Variables, err = b.variablesOf(k); err != nil {
		return err
	}
	b.Kernels = append(b.Kernels, out)
	return nil
}

// rowsOf cuts a kernel wherever a line row, a scope or an instruction starts.
func (b *builder) rowsOf(k *model.Kernel) ([]row, error) {
	starts, lines := []uint64{k.Low}, map[uint64][]model.Row{}
	for s, i := range b.program.RowsIn(k.Range) {
		r := s.Rows[i]
		starts, lines[r.PC] = append(starts, r.PC, s.RowRange(i).High), append(lines[r.PC], r)
	}
	for _, piece := range b.program.ScopesFrom(k.Low) {
		if piece.Low >= k.High {
			break
		}
		starts = append(starts, piece.Low, piece.High)
	}
	for _, in := range b.instructionsIn(k.Range) {
		starts = append(starts, in.pc)
	}
	starts = slices.DeleteFunc(starts, func(pc uint64) bool { return !k.Contains(pc) })
	slices.Sort(starts)
	starts = append(slices.Compact(starts), k.High)

	var rows []row
	var frames []model.Frame
	for i, pc := range starts[:len(starts)-1] {
		frames = b.program.AppendFrames(frames[:0], pc)
		for _, f := range frames {
			if err := b.budget.Spend(1 + len(f.Name)/nameDiscount); err != nil {
				return nil, err
			}
		}
		r := row{From: pc - k.Low, To: pc - k.Low, Source: -1, Call: b.callOf(frames)}
		if len(frames) > 0 {
			b.setPosition(&r, frames[0].Position)
		}
		for n, line := range lines[pc] { // all but the last cover no code
			if n > 0 {
				rows = append(rows, r)
			}
			b.setPosition(&r, b.program.Position(line))
			r.Statement, r.Prologue = line.IsStmt, line.PrologueEnd
		}
		r.To, r.Text = starts[i+1]-k.Low, b.textOf(model.Range{Low: pc, High: starts[i+1]})
		rows = append(rows, r)
	}
	return rows, nil
}

func (b *builder) setPosition(r *row, pos model.Position) {
	r.Source, r.Line, r.Column = b.sourceOf(pos.File), pos.Line, pos.Column
}

func (b *builder) instructionsIn(r model.Range) []instruction {
	from := func(pc uint64) int {
		return sort.Search(len(b.listing), func(i int) bool { return b.listing[i].pc >= pc })
	}
	return b.listing[from(r.Low):from(r.High)]
}

func (b *builder) textOf(r model.Range) string {
	if found := b.instructionsIn(r); len(found) > 0 {
		return found[0].text
	}
	code := b.program.Code(r.Low)
	code = code[:min(uint64(len(code)), r.High-r.Low, bytesShown)]
	if uint64(len(code)) < r.High-r.Low {
		return fmt.Sprintf("%x… %d bytes", code, r.High-r.Low)
	}
	return fmt.Sprintf("%x", code)
}

func (b *builder) sourceOf(f *model.File) int {
	if f == nil {
		return -1
	}
	return intern(b.sources, f, &b.Sources, func() source { return b.finder.find(f) })
}

func (b *builder) callOf(frames []model.Frame) int {
	index, site := -1, model.Position{}
	for _, f := range slices.Backward(frames) {
		c := call{f.Name, index, b.sourceOf(site.File), site.Line}
		index, site = intern(b.calls, c, &b.Calls, func() call { return c }), f.Position
	}
	return index
}

// intern returns the index in list of what belongs to key, building it the first time.
func intern[K comparable, V any](indexes map[K]int, key K, list *[]V, build func() V) int {
	index, ok := indexes[key]
	if !ok {
		index = len(*list)
		indexes[key], *list = index, append(*list, build())
	}
	return index
}
