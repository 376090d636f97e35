package text

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/resolve"
	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/target"
)

// This file answers where a debugger can read the registers and symbols that locations name.

// ptxCopy is an instruction that copies a parameter or a special register to a register.
type ptxCopy struct {
	offset, size uint64 // in bytes, within the parameter
	to           ptxUse
}

// The special registers of the PTX ISA, without any digits at their end. A copy of one
// of the first kind stays right for as long as the thread runs.
var (
	ptxFixedRegisters = setOf(`%tid %ntid %laneid %nwarpid %ctaid %nctaid %nsmid %gridid %is_explicit_cluster %clusterid %nclusterid
		%cluster_ctaid %cluster_nctaid %cluster_ctarank %cluster_nctarank %lanemask_eq %lanemask_le %lanemask_lt %lanemask_ge %lanemask_gt
		%envreg %total_smem_size %aggr_smem_size %dynamic_smem_size %current_graph_exec %reserved_smem_offset_
		%reserved_smem_offset_begin %reserved_smem_offset_end %reserved_smem_offset_cap`)
	ptxChangingRegisters = setOf("%warpid %smid %clock %clock_hi %pm %globaltimer %globaltimer_lo %globaltimer_hi")
)

func unreadable(what, name, why string) error {
	return fmt.Errorf("%w: %s %q %s", arch.ErrUnreadable, what, name, why)
}

func (n *ptxNames) undeclared(what, name string) error {
	if n.function == nil {
		return fmt.Errorf("the text declares no %s %q outside its functions", what, name)
	}
	return fmt.Errorf("the text declares no %s %q for this function", what, name)
}

// meanings returns what a name means over some lines. That is the innermost declaration
// whose block holds them all, or else each declaration whose block holds some.
func (n *ptxNames) meanings(buffer []*ptxDeclaration, name string, lines resolve.Lines) []*ptxDeclaration {
	inner, block := n.inner.find(name), &n.top
	if len(inner) > 0 {
		statements := n.function.statements
		i, _ := slices.BinarySearchFunc(statements, lines.First, func(s ptxStatement, line uint32) int { return cmp.Compare(s.line, line) })
		block = statements[min(i, len(statements)-1)].block
	}
	d := n.findOutward(name, block, func(d *ptxDeclaration) bool { return d.block.lastLine >= lines.Last })
	switch {
	case d != nil:
		return append(buffer, d)
	case len(inner) == 1:
		return inner
	}
	for _, d := range inner {
		isNested := len(buffer) > 0 && d.block.isWithin(buffer[len(buffer)-1].block)
		if d.block.firstLine <= lines.Last && d.block.lastLine >= lines.First && !isNested {
			buffer = append(buffer, d)
		}
	}
	return buffer
}

func (b *ptxBlock) isWithin(outer *ptxBlock) bool {
	for b != nil && b != outer {
		b = b.parent
	}
	return b != nil
}

// AppendHomes implements [resolve.Names].
func (n *ptxNames) AppendHomes(homes []resolve.Home, v resolve.Value) ([]resolve.Home, error) {
	name, selector := splitSelector(v.Name)
	var buffer [1]*ptxDeclaration
	found := n.meanings(buffer[:0], name, v.Lines)
	switch {
	case v.IsSymbol && len(found) == 1 && found[0].isParameter && found[0].space == target.Param && n.function.isCalled:
		return n.appendCopies(homes, v, "symbol", "is a parameter of a .func, to which ptxas gives no address")
	case v.IsSymbol:
		return homes, nil
	case len(found) > 0:
	case len(n.inner.find(name)) > 0:
		return homes, unreadable("register", name, "is declared only in blocks that lie outside the location's lines")
	case ptxFixedRegisters[stemOf(name)] && n.function != nil:
		return n.appendCopies(homes, v, "special register", "cannot be read by cuda-gdb")
	case ptxChangingRegisters[stemOf(strings.TrimSuffix(name, "_64"))]:
		return homes, unreadable("special register", v.Name, "cannot be read by cuda-gdb, and a copy of it would go out of date")
	default:
		return homes, n.undeclared("register", v.Name)
	}
	for i, d := range found {
		part := v
		if len(found) > 1 {
			if i > 0 && d.block.firstLine == found[i-1].block.lastLine {
				return homes, unreadable("register", name, fmt.Sprintf("means two different registers on line %d", d.block.firstLine))
			}
			part.Lines = resolve.Lines{First: max(v.First, d.block.firstLine), Last: min(v.Last, d.block.lastLine)}
		}
		var err error
		homes, err = n.appendRegister(homes, d, name, selector, part, 0)
		if err != nil {
			return homes, err
		}
	}
	return homes, nil
}

// appendRegister appends the homes of the bytes v in a register, or in the element of it that
// selector names. They are the part of a variable's value that starts at the byte start.
func (n *ptxNames) appendRegister(homes []resolve.Home, d *ptxDeclaration, name, selector string, v resolve.Value, start uint64) ([]resolve.Home, error) {
	element, hasElement := elementOf(selector)
	if !d.isRegister() || selector != "" && (!hasElement || d.elements == 1 || element >= d.elements) {
		return homes, n.undeclared("register", name+selector)
	}
	elementSize, room := d.size/d.elements, d.size
	if hasElement {
		room = elementSize
	}
	switch {
	case d.size == 0:
		elementSize = math.MaxUint32
	case v.Offset > 0 && v.Offset+max(v.Size, 1) > room:
		return homes, fmt.Errorf("register %s has %d bytes, but the value has %d from byte %d", name+selector, room, v.Size, v.Offset)
	case v.Size > room:
		return homes, fmt.Errorf("register %s has %d bytes, but the value has %d: place each piece of it", name+selector, room, v.Size)
	}
	d.settle()
	if d.obstacle != "" {
		return homes, unreadable("register", name, d.obstacle)
	}
	first := element*elementSize + v.Offset
	for at := first; at == first || at < first+v.Size; {
		end := (at/elementSize + 1) * elementSize
		homes = append(homes, resolve.Home{
			Lines: v.Lines, Register: d.spell(name, at/elementSize), Byte: at % elementSize,
			Start: start + at - first, Size: min(end, first+v.Size) - at,
		})
		n.noteLocated(d, homes[len(homes)-1].Register)
		at = end
	}
	return homes, nil
}

// appendCopies appends the registers that hold a copy of a value which cannot be read itself.
func (n *ptxNames) appendCopies(homes []resolve.Home, v resolve.Value, what, why string) ([]resolve.Home, error) {
	before, done := len(homes), v.Offset
	for _, c := range n.function.copiesOf(v.Name) {
		from, to := max(c.offset, done), min(c.offset+c.size, v.Offset+v.Size)
		if from >= to && (v.Size != 0 || c.offset != 0 || len(homes) > before) {
			continue
		}
		lines := n.function.lifeOf(c.to)
		part := resolve.Value{Offset: from - c.offset, Size: to - from}
		part.First, part.Last = max(lines.First, v.First), min(lines.Last, v.Last)
		if more, err := n.appendRegister(homes, c.to.declaration, c.to.name, c.to.selector, part, from-v.Offset); err == nil && part.First <= part.Last {
			homes, done = more, to
		}
	}
	if len(homes) == before {
		return homes, unreadable(what, v.Name, why+", and no register holds a copy of it that was made before the function's first branch")
	}
	return homes, nil
}

// copiesOf returns the copies of a parameter or a special register, by rising offset.
// It takes only those before the first branch, which are sure to have been made.
func (f *ptxFunction) copiesOf(name string) []ptxCopy {
	if f.copies != nil {
		return f.copies[name]
	}
	f.findUses()
	f.copies = map[string][]ptxCopy{}
	for i := range f.instructions {
		in := &f.instructions[i]
		if in.opcode == "bra" || in.opcode == "brx" {
			break
		}
		isLoad := in.opcode == "ld" && slices.Contains(in.modifiers, ".param")
		if in.isGuarded || len(in.operands) < 2 || len(in.modifiers) == 0 || !isLoad && in.opcode != "mov" {
			continue
		}
		source, size := in.operands[len(in.operands)-1], sizeOfType(in.modifiers[len(in.modifiers)-1])
		targets := in.operands[:len(in.operands)-1]
		// A mov takes a parameter's address, and may pack or unpack.
		if source.index != 1 || !isLoad && (source.declaration != nil || len(targets) > 1 || source.offset != 0) {
			continue
		}
		for j := range targets {
			if d := targets[j].declaration; d != nil && (d.elements == 1 || targets[j].selector != "") {
				key := source.name + source.selector
				f.copies[key] = append(f.copies[key], ptxCopy{source.offset + uint64(j)*size, size, ptxUse{&targets[j], in}})
			}
		}
	}
	for _, copies := range f.copies {
		slices.SortStableFunc(copies, func(a, b ptxCopy) int { return cmp.Compare(a.offset, b.offset) })
	}
	return f.copies[name]
}

// lifeOf returns the lines over which a register is sure to hold what an instruction wrote to it.
func (f *ptxFunction) lifeOf(write ptxUse) resolve.Lines {
	life := resolve.Lines{First: write.in.line + 1, Last: min(f.LastLine, write.declaration.block.lastLine)}
	uses := write.declaration.uses
	next := slices.IndexFunc(uses, func(u ptxUse) bool { return u.name == write.name && u.isWrite() && u.in != write.in })
	if next < 0 {
		return life
	}
	// It is written again, and a branch may lead from there to any label.
	for i := range f.statements {
		s := &f.statements[i]
		if s.at > write.in.at && s.afterLabel {
			life.Last = s.line - 1
			break
		}
	}
	for _, u := range uses[next:] {
		if u.name == write.name && u.isWrite() && u.in.at > write.in.at {
			life.Last = min(life.Last, u.in.line)
			break
		}
	}
	return life
}

// Symbol implements [resolve.Names].
func (n *ptxNames) Symbol(name string, lines resolve.Lines) (resolve.Symbol, error) {
	found := n.meanings(nil, name, lines)
	if len(found) == 0 && len(n.inner.find(name)) == 0 || len(found) > 0 && found[0].space == target.DefaultSpace {
		return resolve.Symbol{}, n.undeclared("symbol", name)
	}
	if len(found) != 1 {
		return resolve.Symbol{}, unreadable("symbol", name, "is declared in several blocks: give the location lines within one")
	}
	d := found[0]
	d.settle()
	if d.obstacle != "" {
		return resolve.Symbol{}, unreadable("symbol", name, d.obstacle)
	}
	return resolve.Symbol{Name: d.spell(name, 0), Space: d.space, Size: d.size}, nil
}
