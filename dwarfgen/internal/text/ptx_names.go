package text

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dwarfgen/dwarfgen/target"
)

// ptxNames holds the registers, variables and labels of a function, or of the module.
type ptxNames struct {
	module   *ptx
	function *ptxFunction // nil for the module
	top      ptxBlock
	all      []*ptxDeclaration // in the order of the text
	inner    ptxIndex          // those of all blocks but top

	lastNewName int // counts the names that have been tried for registers
}

// ptxBlock is the code between a pair of braces.
type ptxBlock struct {
	parent              *ptxBlock
	firstLine, lastLine uint32
	declared            ptxIndex
}

// ptxIndex holds declarations by their name without any digits at its end.
type ptxIndex map[string]*ptxStem

// ptxStem holds the declarations whose names differ only in the digits at their end.
type ptxStem struct {
	series  []*ptxDeclaration
	singles map[string][]*ptxDeclaration
}

type ptxDeclaration struct {
	name  string // of a series, what precedes the numbers: "%r" for %r<9>, which is %r0 to %r8
	count uint64 // of a series; 0 for a single name
	at    int    // where the name is
	block *ptxBlock
	owner *ptxNames

	space target.Space // [target.DefaultSpace] for a register or a label
	size  uint64       // in bytes; 0 if not known
	// Of a register: the number of elements, and their type.
	elements    uint64
	elementType string
	start, end  int // of the statement

	isLabel, isParameter bool
	isHoisted            bool     // see [ptxFunction.hoist]
	uses                 []ptxUse // filled in by [ptxFunction.findUses]
	// newNames is what it is called in the output, with one name for each element of
	// a vector. It is nil unless the text's own name will not do.
	newNames []string
	// isSettled says that newNames has been decided, and obstacle why no debugger can read it even so.
	isSettled bool
	obstacle  string
}

func (d *ptxDeclaration) isRegister() bool { return d.space == target.DefaultSpace && !d.isLabel }

var ptxSpaces = map[string]target.Space{
	".reg": target.DefaultSpace, ".local": target.Private, ".shared": target.Shared,
	".param": target.Param, ".const": target.Constant, ".global": target.Global,
}

func (n *ptxNames) init(module *ptx, function *ptxFunction) {
	n.module, n.function = module, function
	n.top.lastLine = math.MaxUint32
}

func stemOf(name string) string {
	for name != "" && isDigit(name[len(name)-1]) {
		name = name[:len(name)-1]
	}
	return name
}

func (n *ptxNames) declare(d *ptxDeclaration, block *ptxBlock) {
	d.block, d.owner = block, n
	n.all = append(n.all, d)
	block.declared.add(d)
	if block != &n.top {
		n.inner.add(d)
	}
}

func (x *ptxIndex) add(d *ptxDeclaration) {
	if *x == nil {
		*x = ptxIndex{}
	}
	stem := (*x)[stemOf(d.name)]
	if stem == nil {
		stem = new(ptxStem)
		(*x)[stemOf(d.name)] = stem
	}
	if d.count != 0 {
		stem.series = append(stem.series, d)
		return
	}
	if stem.singles == nil {
		stem.singles = map[string][]*ptxDeclaration{}
	}
	stem.singles[d.name] = append(stem.singles[d.name], d)
}

// declares reports whether a series holds a name.
func (d *ptxDeclaration) declares(name string) bool {
	digits, hasPrefix := strings.CutPrefix(name, d.name)
	number, err := strconv.ParseUint(digits, 10, 32)
	return hasPrefix && err == nil && number < d.count && (digits[0] != '0' || len(digits) == 1)
}

// find returns the declarations of a name. The result is not to be changed.
func (x ptxIndex) find(name string) []*ptxDeclaration {
	stem := x[stemOf(name)]
	if stem == nil {
		return nil
	}
	found := slices.Clip(stem.singles[name])
	for i, d := range stem.series {
		switch {
		case !d.declares(name):
		case found == nil:
			found = stem.series[i : i+1 : i+1]
		default:
			found = append(found, d)
		}
	}
	return found
}

// findOutward returns the innermost declaration of a name that accept takes, from a block
// out to the module. It returns nil if there is none.
func (n *ptxNames) findOutward(name string, block *ptxBlock, accept func(*ptxDeclaration) bool) *ptxDeclaration {
	for ; block != nil; block = block.parent {
		if found := block.declared.find(name); len(found) > 0 && accept(found[0]) {
			return found[0]
		}
	}
	if found := n.module.globals.top.declared.find(name); len(found) > 0 {
		return found[0]
	}
	return nil
}

// declaration reads one, if it is next. It stops before the semicolon, or before
// what follows a parameter.
func (s *ptxScanner) declaration(names *ptxNames, block *ptxBlock, isParameter bool) bool {
	start := s.start
	for s.accept(".align") { // it may precede the space
		s.number()
	}
	space, isDeclaration := ptxSpaces[string(s.token())]
	if !isDeclaration {
		return s.start != start
	}
	s.next()
	common, first := s.declaredType(), len(names.all)
	common.space, common.isParameter = space, isParameter
	isHoisted := false
	for s.isName() {
		d := common
		d.name, d.at = string(s.token()), s.start
		s.next()
		if s.accept("<") {
			d.count = max(s.number(), 1)
			s.skipPast('>')
		}
		for s.accept("[") {
			d.size *= s.number()
			if !s.is("]") {
				d.size = 0 // an expression
			}
			s.skipPast(']')
		}
		names.declare(&d, block)
		if s.accept("=") {
			isHoisted = names.function != nil && !s.linesOnly && (space == target.Global || space == target.Constant)
			for !s.atEnd() && !s.is(",") && !s.is(";") {
				s.skipBrackets()
			}
		}
		if !s.accept(",") {
			break
		}
	}
	for _, d := range names.all[first:] {
		d.start, d.end, d.isHoisted = start, s.end, isHoisted
	}
	return true
}

// declaredType moves past a declaration's type and attributes, and returns what they say.
func (s *ptxScanner) declaredType() ptxDeclaration {
	d := ptxDeclaration{elements: 1}
	for ; s.first() == '.' || s.isNumber() || s.is("("); s.skipBrackets() {
		word := string(s.token())
		if size := sizeOfType(word); size != 0 {
			d.size, d.elementType = size, word
		} else if stemOf(word) == ".v" {
			elements, _ := strconv.ParseUint(word[len(".v"):], 10, 8)
			d.elements = max(elements, 1)
		}
	}
	d.size *= d.elements
	return d
}

// sizeOfType returns the bytes of a type such as ".u32", or 0 for any other word.
func sizeOfType(word string) uint64 {
	const predicateSize = 4 // a debugger reads one as a word
	kind := stemOf(word)
	n, _ := strconv.ParseUint(word[len(kind):], 10, 8)
	switch kind {
	case ".b", ".u", ".s", ".f", ".bf":
		return n / 8
	case ".f16x", ".bf16x":
		return 2 * n
	case ".pred":
		return predicateSize
	}
	return 0
}
