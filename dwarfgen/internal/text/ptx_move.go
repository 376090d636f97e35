package text

import "fmt"

// ptxas lists a register for the debugger only where an instruction writes it outside a list. After
//
//	ld.v2.f32 {%f1, %f2}, [%rd1];
//
// cuda-gdb finds neither register. So each that a location names is moved to itself. Such
// a move stays only in unoptimised code, where ptxas adds many like it for the variables.

// noteLocated notes a register of a declaration that a location names, as the output spells it.
func (n *ptxNames) noteLocated(d *ptxDeclaration, register string) {
	f := n.function
	if f == nil || !f.hasLists && d.elements == 1 {
		return
	}
	if f.located == nil {
		f.located = map[string]bool{}
	}
	f.located[register] = true
}

// ptxAsynchronous are the instructions whose results must not be touched until a later one has waited for them.
var ptxAsynchronous = setOf("wgmma tcgen05")

// addMoves adds the moves of a function, and returns the first instruction after which it could not.
func (f *ptxFunction) addMoves(w *writer) (unmoved *ptxInstruction) {
	if len(f.located) == 0 {
		return nil
	}
	f.findUses()
	for i := range f.instructions {
		in, moves, canMove := &f.instructions[i], "", true
		for j := range in.operands {
			o := &in.operands[j]
			d := o.declaration
			if d == nil || !(ptxUse{o, in}).isWrite() || !o.isListed && (d.elements == 1 || o.selector != "") {
				continue
			}
			for element := range uint64(max(len(d.newNames), 1)) {
				if name := d.spell(o.name, element); f.located[name] {
					moves += fmt.Sprintf(" mov%s %s, %[2]s;", d.moveType(), name)
					canMove = canMove && d.size > d.elements // mov takes no single byte
				}
			}
		}
		switch {
		case moves == "":
		case canMove && !ptxAsynchronous[in.opcode]:
			w.replace(in.end, in.end, moves)
		case unmoved == nil:
			unmoved = in
		}
	}
	return unmoved
}

func (d *ptxDeclaration) moveType() string {
	if d.elementType == ".pred" {
		return d.elementType
	}
	return fmt.Sprint(".b", 8*d.size/d.elements)
}
