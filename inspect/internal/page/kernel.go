package page

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/dwarfgen/dwarfgen/inspect/internal/model"
	"github.com/dwarfgen/dwarfgen/internal/ranges"
)

const (
	bytesShown = 16 // of a row that has no listing
	// nameDiscount is how much cheaper a name is to look up than to write.
	nameDiscount = 64
)

type kernel struct {
	Name    string  `json:"name"`
	Symbol  string  `json:"symbol"`
	Address string  `json:"address"` // a string, since JavaScript's numbers have 53 bits
	Size    uint64  `json:"size"`
	Rows    []row   `json:"rows"`
	Scopes  []scope `json:"scopes"` // parents first
}

// row is an instruction, or without a listing a run of them in which nothing
// changes. It ends where the next row starts, and so may have no code.
type row struct {
	From uint64 `json:"from"`
	position
	Scope     int    `json:"scope"` // the innermost
	Text      string `json:"text,omitempty"`
	Statement bool   `json:"statement,omitempty"`
	Prologue  bool   `json:"prologue,omitempty"`
}

// scope is a function, an inlined call or a block. It has no ranges: its code
// is the rows that name it or a scope within it.
type scope struct {
	Parent   int  `json:"parent"`
	Block    bool `json:"block,omitempty"`
	Function int  `json:"function"` // in content.Functions; that of its frame
	position      // of the call

	Variables int                 `json:"variables"`      // in content.VariableLists
	Live      map[int][]liveRange `json:"live,omitempty"` // by index in that list
}

// function holds the names that all calls of a function share.
type function struct {
	Name   string `json:"name"`
	Symbol string `json:"symbol,omitempty"`
}

// scopeKey tells scopes apart. Frames that only a line table or a symbol gives have no entry.
type scopeKey struct {
	entry  *model.Scope
	parent int
	name   string
	call   model.Position
}

// kernelBuilder gathers one kernel.
type kernelBuilder struct {
	*builder
	kernel *model.Kernel
	scopes table[scopeKey, scope]
	cuts   []uint64 // PCs where a row must start, in any order

	frames    []model.Frame // reused
	frameCuts map[*model.Scope][]uint64
	probed    map[probeKey]int
}

func (b *builder) kernelOf(k *model.Kernel) kernel {
	kb := &kernelBuilder{builder: b, kernel: k, frameCuts: map[*model.Scope][]uint64{}, probed: map[probeKey]int{}}
	rows := kb.rows()
	return kernel{model.Demangle(k.Name), k.Name, fmt.Sprintf("%#x", k.Address(k.Low)), k.High - k.Low, rows, kb.scopes.all()}
}

// rows cuts the kernel wherever a line row, a scope or an instruction starts,
// or a variable's location changes.
func (b *kernelBuilder) rows() []row {
	k := b.kernel
	lines := map[uint64][]model.Row{}
	for s, i := range b.program.RowsIn(k.Range) {
		r := s.Rows[i]
		lines[r.PC] = append(lines[r.PC], r)
		b.cuts = append(b.cuts, r.PC, s.RowRange(i).High)
	}
	for _, piece := range b.program.ScopesFrom(k.Low) {
		if piece.Low >= k.High {
			break
		}
		b.rowAt(max(piece.Low, k.Low)) // adds the scopes, and their variables' cuts
		b.cuts = append(b.cuts, piece.Low, piece.High)
	}
	if stop := b.options.Stop; stop != nil {
		b.cuts = append(b.cuts, stop.PC)
	}
	for _, in := range b.listing.within(k.Range) {
		b.cuts = append(b.cuts, in.pc, max(in.pc, in.end))
	}

	var rows []row
	for _, code := range cut(k.Range, b.cuts) {
		r := b.rowAt(code.Low)
		for n, line := range lines[code.Low] {
			pos := b.program.Position(line)
			r.position, r.Statement, r.Prologue = b.positionOf(pos), line.IsStmt, line.PrologueEnd
			if n+1 < len(lines[code.Low]) { // all but the last cover no code
				empty := r
				empty.Scope = b.scopeOf(framesAround(pos, b.frames))
				rows = append(rows, empty)
			}
		}
		r.Text = b.textOf(code)
		rows = append(rows, r)
	}
	return rows
}

// cut splits a range at those of the PCs that lie in it. It overwrites them.
func cut(whole ranges.Range, pcs []uint64) []ranges.Range {
	pcs = slices.DeleteFunc(append(pcs, whole.Low), func(pc uint64) bool { return !whole.Contains(pc) })
	slices.Sort(pcs)
	pcs = append(slices.Compact(pcs), whole.High)
	parts := make([]ranges.Range, len(pcs)-1)
	for i := range parts {
		parts[i] = ranges.Range{Low: pcs[i], High: pcs[i+1]}
	}
	return parts
}

// rowAt returns a row with the position and the scope at pc. It leaves the inline stack there in b.frames.
func (b *kernelBuilder) rowAt(pc uint64) row {
	b.frames = b.frames[:0]
	if b.err == nil {
		b.frames = b.program.AppendFrames(b.frames, pc)
	}
	r := row{From: pc - b.kernel.Low, position: position{Source: -1}, Scope: b.scopeOf(b.frames)}
	if len(b.frames) > 0 {
		r.position = b.positionOf(b.frames[0].Position)
	}
	return r
}

// scopeOf returns the index of the innermost scope of an inline stack.
func (b *kernelBuilder) scopeOf(frames []model.Frame) int {
	innermost, call := -1, model.Position{}
	for _, f := range slices.Backward(frames) {
		innermost, call = b.addScope(f, f.Scope, innermost, call), f.Position
	}
	return innermost
}

// framesAround returns the stack of a line row that covers no code, given that of the next
// instruction. Such a row is often a caller's: ptxas puts one before each inlined call.
// It goes to the function that is on its line, or else to the nearest in its file.
func framesAround(pos model.Position, frames []model.Frame) []model.Frame {
	depth, nearest := 0, math.MaxInt
	for i, f := range frames {
		distance := max(pos.Line-f.Line, f.Line-pos.Line)
		if distance > 0 && f.Scope != nil && f.Scope.Frame.Decl.File == pos.File {
			distance = pos.Line - f.Scope.Frame.Decl.Line // negative before the function starts
		}
		if f.File == pos.File && 0 <= distance && distance < nearest {
			depth, nearest = i, distance
		}
	}
	return frames[depth:]
}

// addScope returns the index of a scope of a frame, which is called at a position in parent.
func (b *kernelBuilder) addScope(f model.Frame, s *model.Scope, parent int, call model.Position) int {
	b.spend(1 + len(f.Name)/nameDiscount)
	isBlock := s != nil && s != s.Frame
	if isBlock {
		parent, call = b.addScope(f, s.Parent, parent, call), model.Position{}
	}
	return b.scopes.add(scopeKey{s, parent, f.Name, call}, func() scope {
		added := scope{Parent: parent, Block: isBlock, position: b.positionOf(call)}
		added.Function = b.functionOf(f)
		added.Variables, added.Live = b.variablesOf(s)
		return added
	})
}

func (b *builder) functionOf(f model.Frame) int {
	names := function{cmp.Or(b.program.Demangled(f), "??"), f.LinkageName}
	b.spend(len(names.Name) / nameDiscount)
	return b.functions.add(names, func() function { return names })
}

func (b *builder) textOf(r ranges.Range) string {
	if found := b.listing.within(r); len(found) > 0 {
		return found[0].text
	}
	code := b.program.Code(r.Low)
	code = code[:min(uint64(len(code)), r.High-r.Low, bytesShown)]
	if uint64(len(code)) < r.High-r.Low {
		return fmt.Sprintf("%x… %d bytes", code, r.High-r.Low)
	}
	return fmt.Sprintf("%x", code)
}
