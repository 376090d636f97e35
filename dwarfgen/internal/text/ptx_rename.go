package text

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dwarfgen/dwarfgen/target"
)

// ptxas and cuda-gdb cannot use every name that PTX allows:
//
//   - A register's DWARF number is its name, which must start with % and fit in 8 bytes.
//   - Registers are told apart by name alone, whichever block declares them.
//   - ptxas's table of registers has wrong entries for a vector.
//   - A symbol in a debug section is looked up in the whole module, without regard to scopes.
//
// So a declaration that a location names gets another name where it needs one, and
// a vector becomes a register for each element.

const longestRegisterName = 8

// settle decides, once, what a declaration is called in the output.
func (d *ptxDeclaration) settle() {
	if d.isSettled {
		return
	}
	d.isSettled = true
	if d.isRegister() {
		d.settleRegister()
	} else {
		d.settleSymbol()
	}
}

// spell returns what one of the declaration's names, or an element of it, is called in the output.
func (d *ptxDeclaration) spell(name string, element uint64) string {
	if d.newNames == nil {
		return name
	}
	return d.newNames[element] + name[len(d.name):]
}

func (d *ptxDeclaration) settleRegister() {
	const widest, mostElements = 8, 4
	digits := 0
	if d.count != 0 {
		digits = len(strconv.FormatUint(d.count-1, 10))
	}
	switch {
	case d.size/d.elements > widest:
		d.obstacle = "has 128 bits, and cuda-gdb can read no part of such a register: name the registers that it is packed from or unpacked to"
	case d.elements > 1 && (d.elements > mostElements || d.isParameter || d.owner.function == nil || slices.ContainsFunc(d.allUses(), needsVector)):
		d.obstacle = "is a vector that is passed to a function, and cuda-gdb can read no part of it: name the registers that its elements are moved to"
	case d.elements > 1 || d.name[0] != '%' || len(d.name)+digits > longestRegisterName || d.hasNamesake():
		for range d.elements {
			d.newNames = append(d.newNames, d.owner.newRegisterName())
		}
		if len(d.newNames[d.elements-1])+digits > longestRegisterName {
			d.newNames, d.obstacle = nil, fmt.Sprintf("is one of a series of %d, whose numbers leave no room for a name within 8 bytes", d.count)
		}
	}
}

// needsVector reports whether a list of elements cannot stand for the vector in an operand.
func needsVector(u ptxUse) bool {
	_, isElement := elementOf(u.selector)
	return u.in.opcode == "call" || u.selector != "" && !isElement
}

// hasNamesake reports whether another declaration of the function may declare one of the same names.
func (d *ptxDeclaration) hasNamesake() bool {
	count := 0
	for _, index := range [...]ptxIndex{d.owner.top.declared, d.owner.inner} {
		if stem := index[stemOf(d.name)]; d.count == 0 {
			count += len(index.find(d.name))
		} else if stem != nil {
			count += len(stem.series)
			for name := range stem.singles {
				if d.declares(name) {
					return true
				}
			}
		}
	}
	return count > 1
}

// newRegisterName returns the next of %A to %Z, %AA and so on that the text does not use.
// The function's names and the module's come from separate alphabets.
func (n *ptxNames) newRegisterName() string {
	const letters = 26
	for {
		n.lastNewName++
		name := ""
		for rest := n.lastNewName; rest > 0; rest = (rest - 1) / letters {
			name = string(rune('A'+(rest-1)%letters)) + name
		}
		if n.function == nil {
			name = "$" + name
		}
		name = "%" + name
		isStackPointer := name == "%SP" || name == "%SPL"
		if !isStackPointer && n.top.declared[name] == nil && n.inner[name] == nil && n.module.globals.top.declared[name] == nil {
			return name
		}
	}
}

func (d *ptxDeclaration) settleSymbol() {
	f := d.owner.function
	switch {
	case d.space == target.Param && f != nil && (f.isCalled || !d.isParameter):
		d.obstacle = "is a parameter of a call, to which ptxas gives no address: use the register that it is loaded into"
	case d.space == target.Shared && len(d.allUses()) == 0:
		d.obstacle = "is in shared memory and no instruction names it, so ptxas gives it no address"
	default:
		d.makeUnique()
	}
}

// makeUnique renames a symbol that shares its name. If the host can see it, the others are renamed instead.
func (d *ptxDeclaration) makeUnique() {
	p := d.owner.module
	namesakes := p.symbolsNamed(d.name)
	switch {
	case len(namesakes) == 1:
	case d.isPrivate():
		p.renameSymbol(d)
	default:
		for _, other := range namesakes {
			if other.isPrivate() {
				p.renameSymbol(other)
			} else if other != d && (other.owner != d.owner || d.owner.function != nil) { // not just declared twice
				d.obstacle = "has the name of another symbol that the host can see, whose address ptxas may give it: rename one"
			}
		}
	}
}

// isPrivate reports whether a variable or label is known by name only within its function.
func (d *ptxDeclaration) isPrivate() bool {
	return d.owner != nil && d.owner.function != nil && (d.isHoisted || d.space != target.Global && d.space != target.Constant)
}

// symbolsNamed returns the variables, labels and functions of the whole module that have a name.
func (p *ptx) symbolsNamed(name string) []*ptxDeclaration {
	if p.symbols != nil {
		return p.symbols[name]
	}
	p.symbols = map[string][]*ptxDeclaration{}
	add := func(all ...*ptxDeclaration) {
		for _, d := range all {
			if !d.isRegister() {
				p.symbols[d.name] = append(p.symbols[d.name], d)
			}
		}
	}
	add(p.globals.all...)
	for _, f := range p.functions {
		add(f.all...)
		add(&ptxDeclaration{name: f.Name, isLabel: true})
	}
	return p.symbols[name]
}

func (p *ptx) renameSymbol(d *ptxDeclaration) {
	if d.newNames != nil {
		return
	}
	if p.symbolSuffix == "" {
		p.symbolSuffix = unusedPrefix(p.source, "_dwarf")
	}
	p.renamedSymbols++
	d.newNames = []string{fmt.Sprint(d.name, p.symbolSuffix, p.renamedSymbols, "_")}
}

// rename makes the edits that give the declarations their new names.
func (n *ptxNames) rename(w *writer) {
	for _, d := range n.all {
		if d.newNames == nil {
			continue
		}
		switch {
		case d.isHoisted:
		case len(d.newNames) == 1:
			w.replace(d.at, d.at+len(d.name), d.newNames[0])
		default:
			d.declareElements(w)
		}
		for _, u := range d.allUses() {
			element, isElement := elementOf(u.selector)
			switch {
			case len(d.newNames) == 1:
				w.replace(u.from, u.to, d.spell(u.name, 0))
			case isElement:
				w.replace(u.from, u.to+len(u.selector), d.spell(u.name, element))
			default:
				number := u.name[len(d.name):]
				w.replace(u.from, u.to, "{"+strings.Join(d.newNames, number+", ")+number+"}")
			}
		}
	}
}

// hoist moves out of the function the statements that give a variable an initializer, since
// ptxas crashes on them if it reads debugging entries. A variable gets another name if it shares its own.
func (f *ptxFunction) hoist(w *writer) {
	done := 0 // how much of the current statement has been printed
	for i, d := range f.all {
		if !d.isHoisted {
			continue
		}
		d.settle()
		w.print(string(f.module.source[max(done, d.start):d.at]) + d.spell(d.name, 0))
		done = d.at + len(d.name)
		if i+1 == len(f.all) || f.all[i+1].start != d.start {
			w.linef("%s", f.module.source[done:d.end])
			w.insertAt(f.before)
			w.replace(d.start, d.end, "")
		}
	}
}

// declareElements declares a register for each element, after the vector, which is left unused.
func (d *ptxDeclaration) declareElements(w *writer) {
	count := ""
	if d.count != 0 {
		count = fmt.Sprintf("<%d>", d.count)
	}
	w.replace(d.end, d.end, " .reg "+d.elementType+" "+strings.Join(d.newNames, count+", ")+count+";")
}
