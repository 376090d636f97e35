package text

import (
	"slices"
	"strings"
)

// The scanner passes over operands. The few texts whose operands matter are read again here.

// ptxOperand is a name among the operands of a statement.
type ptxOperand struct {
	name      string
	from, to  int    // its bytes
	selector  string // what follows it at once, such as ".x"
	index     int    // of the operand that it is part of; -1 for the guard
	isAddress bool   // it stands in square brackets
	isListed  bool   // it stands in braces, or after |
	offset    uint64 // the number that is added to it

	declaration *ptxDeclaration // nil for a function or a special register
}

// ptxInstruction is a statement with its operands read.
type ptxInstruction struct {
	*ptxStatement
	opcode    string   // such as "ld"
	modifiers []string // such as ".param" and ".u32"
	operands  []ptxOperand
	isGuarded bool
	end       int // after its semicolon
}

// ptxUse is an operand that names a declaration.
type ptxUse struct {
	*ptxOperand
	in *ptxInstruction
}

// isWrite reports whether an instruction may assign to the operand.
func (u ptxUse) isWrite() bool { return u.index == 0 && !u.isAddress }

// findUses reads the function's instructions, unless that has been done, and tells
// each declaration of its uses.
func (f *ptxFunction) findUses() {
	if f.instructions != nil {
		return
	}
	f.instructions = make([]ptxInstruction, len(f.statements))
	for i := range f.statements {
		in := &f.instructions[i]
		in.ptxStatement = &f.statements[i]
		in.read(&ptxTokens{source: f.module.source, end: in.at})
		for j := range in.operands {
			o := &in.operands[j]
			o.declaration = f.findOutward(o.name, in.block, func(d *ptxDeclaration) bool { return d.at < in.at || d.isLabel })
			if o.declaration != nil {
				o.declaration.uses = append(o.declaration.uses, ptxUse{o, in})
			}
		}
	}
}

// allUses returns the operands that name a declaration.
func (d *ptxDeclaration) allUses() []ptxUse {
	if f := d.owner.function; f != nil {
		f.findUses()
		return d.uses
	}
	for _, f := range d.owner.module.functions {
		f.findUses()
	}
	return d.uses
}

func (in *ptxInstruction) read(t *ptxTokens) {
	t.next()
	in.isGuarded = t.accept("@")
	if in.isGuarded {
		t.accept("!")
		in.operands = append(in.operands, ptxOperand{name: string(t.token()), from: t.start, to: t.end, index: -1})
		t.next()
	}
	in.opcode = string(t.token())
	for t.next(); t.first() == '.' || t.is(":"); t.next() {
		if t.accept(":") { // the first of two, as in .shared::cta
			t.next()
			continue
		}
		in.modifiers = append(in.modifiers, string(t.token()))
	}
	for index, depth, isAddress, isListed := 0, 0, false, false; !t.atEnd() && !t.is(";"); {
		if t.isName() {
			in.operands = append(in.operands, ptxOperand{index: index, isAddress: isAddress, isListed: isListed})
			in.operands[len(in.operands)-1].read(t)
			continue
		}
		isListed = isListed || t.is("{") || t.is("|")
		switch c := t.first(); {
		case c == '(' || c == '{' || c == '[':
			depth++
			isAddress = isAddress || c == '['
		case c == ')' || c == '}' || c == ']':
			depth--
			isAddress = isAddress && c != ']'
		case c == ',' && depth == 0:
			index++
			isListed = false
		}
		t.next()
	}
	in.end = t.end
}

func (o *ptxOperand) read(t *ptxTokens) {
	o.name, o.from, o.to = string(t.token()), t.start, t.end
	t.next()
	if t.first() == '.' && t.start == o.to {
		o.selector = string(t.token())
		t.next()
	}
	if t.accept("+") {
		o.offset = t.number()
	}
}

// elementOf returns the element of a vector that a selector such as ".y" stands for.
func elementOf(selector string) (element uint64, ok bool) {
	i := slices.Index([]string{".x", ".y", ".z", ".w", ".r", ".g", ".b", ".a"}, selector)
	return uint64(max(i, 0) % 4), i >= 0
}

// splitSelector splits "%v.y" into "%v" and ".y".
func splitSelector(name string) (register, selector string) {
	if dot := strings.IndexByte(name, '.'); dot >= 0 {
		return name[:dot], name[dot:]
	}
	return name, ""
}
