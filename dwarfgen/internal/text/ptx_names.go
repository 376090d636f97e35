package text

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/target"
)

// ptxNames holds the registers and variables of a function, or of the module.
type ptxNames struct {
	outer  *ptxNames
	single map[string]ptxDeclaration
	series map[string]ptxDeclaration // by stem: "%r" for %r<9>, which is %r0 to %r8
	// unused holds the variables in shared memory that no instruction has named so far.
	unused map[string]bool
	// owners is the whole module's. It counts the variables, labels and functions
	// that have each name, since ptxas looks up those of a debug section without scopes.
	owners map[string]int
}

type ptxDeclaration struct {
	name  string       // of a series, the stem
	space target.Space // [target.DefaultSpace] for a register
	size  uint64       // in bytes; 0 if not known
	count uint64       // of a series
	// unreadable, unless empty, says why no debugger can read it.
	unreadable ptxObstacle
}

// ptxObstacle says why no debugger can read a register or a variable.
type ptxObstacle string

const (
	ptxReadable      ptxObstacle = ""
	ptxCallParameter ptxObstacle = "is a parameter of a call, to which ptxas gives no address: use the register that it is loaded into"
	ptxUnused        ptxObstacle = "is in shared memory and no instruction names it, so ptxas gives it no address"
	ptxRepeated      ptxObstacle = "is declared more than once in the function, and ptxas tells them apart by name alone"
	ptxAmbiguous     ptxObstacle = "has the name of another variable, label or function of the text, whose address ptxas may give it: rename one"
)

var ptxSpaces = map[string]target.Space{
	".reg": target.DefaultSpace, ".local": target.Private, ".shared": target.Shared,
	".param": target.Param, ".const": target.Constant, ".global": target.Global,
}

func newPTXNames(outer *ptxNames) *ptxNames {
	n := &ptxNames{outer: outer, single: map[string]ptxDeclaration{}, series: map[string]ptxDeclaration{}, unused: map[string]bool{}}
	if outer == nil {
		n.owners = map[string]int{}
	} else {
		n.owners = outer.owners
	}
	return n
}

// countOwners adds the variables to the owners of their names, once all are declared.
func (n *ptxNames) countOwners() {
	for _, declarations := range [...]map[string]ptxDeclaration{n.single, n.series} {
		for name, d := range declarations {
			if d.space != target.DefaultSpace {
				n.owners[name]++
			}
		}
	}
}

// declaration reads one, if it is next. It stops before the semicolon, or before
// what follows a parameter.
func (s *ptxScanner) declaration(names *ptxNames, obstacle ptxObstacle) bool {
	space, isDeclaration := ptxSpaces[string(s.token())]
	if !isDeclaration {
		return false
	}
	if space == target.DefaultSpace {
		obstacle = ptxReadable
	}
	s.next()
	element := s.elementSize()
	for s.isName() {
		name, into := string(s.token()), names.single
		d := ptxDeclaration{name: name, space: space, size: element, unreadable: obstacle}
		s.next()
		if s.accept("<") {
			into, d.count = names.series, s.number()
			s.skipPast('>')
		}
		for s.accept("[") {
			d.size *= s.number()
			if !s.is("]") {
				d.size = 0 // an expression
			}
			s.skipPast(']')
		}
		if before, repeated := into[name]; repeated && names.outer != nil {
			d.count, d.unreadable = max(d.count, before.count), cmp.Or(d.unreadable, ptxRepeated)
		}
		into[name] = d
		if space == target.Shared {
			names.unused[name] = true
		}
		if s.accept("=") {
			for !s.atEnd() && !s.is(",") && !s.is(";") {
				s.skipBrackets()
			}
		}
		if !s.accept(",") {
			break
		}
	}
	return true
}

// elementSize moves past a declaration's type and attributes. It returns the size
// of the type in bytes, or 0 if that is not known.
func (s *ptxScanner) elementSize() uint64 {
	const predicateSize = 4 // a debugger reads one as a word
	size, lanes := uint64(0), uint64(1)
	for s.first() == '.' || s.isNumber() || s.is("(") {
		word := string(s.token())
		kind := strings.TrimRight(word, "0123456789")
		n, _ := strconv.ParseUint(word[len(kind):], 10, 8)
		switch kind {
		case ".v":
			lanes = n
		case ".b", ".u", ".s", ".f", ".bf":
			size = n / 8
		case ".f16x", ".bf16x":
			size = 2 * n
		case ".pred":
			size = predicateSize
		}
		s.skipBrackets()
	}
	return size * lanes
}

// use notes an operand of one of the function's instructions.
func (n *ptxNames) use(name []byte) {
	for ; n != nil; n = n.outer {
		if n.unused[string(name)] {
			delete(n.unused, string(name))
			return
		}
	}
}

func (n *ptxNames) find(name string) (ptxDeclaration, bool) {
	if d, found := n.single[name]; found {
		if n.unused[name] {
			d.unreadable = ptxUnused
		}
		return d, true
	}
	// A stem may end in digits too.
	for i := len(strings.TrimRight(name, "0123456789")); i < len(name); i++ {
		number, err := strconv.ParseUint(name[i:], 10, 32)
		if d := n.series[name[:i]]; err == nil && number < d.count && (name[i] != '0' || i == len(name)-1) {
			return d, true
		}
	}
	if n.outer == nil {
		return ptxDeclaration{}, false
	}
	return n.outer.find(name)
}

// lookUp finds a register or a symbol that a debugger can read.
func (n *ptxNames) lookUp(what, name string, isRegister bool) (ptxDeclaration, error) {
	d, found := n.find(name)
	if !isRegister && n.owners[d.name] > 1 {
		d.unreadable = cmp.Or(d.unreadable, ptxAmbiguous)
	}
	switch {
	case !found && n.outer == nil:
		return d, fmt.Errorf("the text declares no %s %q outside its functions", what, name)
	case !found || isRegister != (d.space == target.DefaultSpace):
		return d, fmt.Errorf("the text declares no %s %q for this function", what, name)
	case d.unreadable != "":
		return d, fmt.Errorf("%w: %s %q %s", arch.ErrUnreadable, what, name, d.unreadable)
	default:
		return d, nil
	}
}

func (n *ptxNames) Register(name string) (uint64, error) {
	d, err := n.lookUp("register", name, true)
	return d.size, err
}

func (n *ptxNames) Symbol(name string) (target.Space, uint64, error) {
	d, err := n.lookUp("symbol", name, false)
	return d.space, d.size, err
}
