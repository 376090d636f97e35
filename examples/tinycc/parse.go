package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/scanner"
)

// maxSource, in bytes, also bounds how deep the parser and lowering recurse.
const maxSource = 64 << 10

// node is a piece of syntax. Its kind says what the other fields hold:
//
//	kind                  name      value   operands      body
//	struct                its name          the fields
//	kernel, func, inline  its name          parameters    a block
//	global, shared,
//	constant              its name  length  first values
//	block                                   statements
//	var                   its name          first value
//	const                 its name  it
//	var struct            its name          the type
//	var array             its name  length
//	=                                       place, value
//	if, while                               condition     a block
//	return                                  value
//	number                          it
//	name                  itself
//	field, element        variable          field, index
//	call                  function          arguments
//	+ - * < >                               left, right
type node struct {
	kind     string
	pos, end scanner.Position // end is the closing brace of a block
	name     string
	value    int64
	operands []*node
	body     *node
}

// diagnostics keeps the first error in the source.
type diagnostics struct{ err error }

func (d *diagnostics) errorf(pos scanner.Position, format string, args ...any) {
	if d.err == nil {
		d.err = fmt.Errorf("%s: %s", pos, fmt.Sprintf(format, args...))
	}
}

var (
	keywords = []string{"struct", "kernel", "func", "inline", "global", "shared", "constant", "var", "const", "if", "while", "return"}
	// precedence lists the binary operators, loosest first.
	precedence = [][]string{{"<", ">"}, {"+", "-"}, {"*"}}
)

// parser accepts no token after an error, so its loops and recursion end.
type parser struct {
	diagnostics
	lexer scanner.Scanner
	token rune
}

// parse returns a block of the file's declarations.
func parse(name, text string) (*node, error) {
	if len(text) > maxSource {
		return nil, fmt.Errorf("%s: the source is longer than %d bytes", name, maxSource)
	}
	var p parser
	p.lexer.Init(strings.NewReader(text))
	p.lexer.Filename = name
	p.lexer.Mode = scanner.ScanIdents | scanner.ScanInts | scanner.ScanComments | scanner.SkipComments
	p.lexer.Error = func(s *scanner.Scanner, message string) { p.errorf(s.Pos(), "%s", message) }
	p.token = p.lexer.Scan()

	file := p.node("block")
	for p.err == nil && p.token != scanner.EOF {
		file.operands = append(file.operands, p.declaration())
	}
	file.end = p.lexer.Pos()
	return file, p.err
}

// node starts a node at the current token.
func (p *parser) node(kind string) *node { return &node{kind: kind, pos: p.lexer.Position} }

// accept passes the current token if it is one of texts.
func (p *parser) accept(texts ...string) bool {
	if p.err != nil || !slices.Contains(texts, p.lexer.TokenText()) {
		return false
	}
	p.token = p.lexer.Scan()
	return true
}

func (p *parser) expect(text string) {
	if !p.accept(text) {
		p.expected(strconv.Quote(text))
	}
}

func (p *parser) expected(what string) {
	found := strconv.Quote(p.lexer.TokenText())
	if p.token == scanner.EOF {
		found = "the end of the file"
	}
	p.errorf(p.lexer.Position, "expected %s, found %s", what, found)
}

func (p *parser) name() *node {
	n := p.node("name")
	n.name = p.lexer.TokenText()
	if p.token != scanner.Ident || slices.Contains(keywords, n.name) {
		p.expected("a name")
	}
	p.accept(n.name)
	return n
}

func (p *parser) number() *node {
	n, text := p.node("number"), p.lexer.TokenText()
	var err error
	if n.value, err = strconv.ParseInt(text, 0, 64); err != nil {
		p.expected("a number that fits 64 bits")
	}
	p.accept(text)
	return n
}

// list parses items separated by commas, and the closing token.
func (p *parser) list(item func() *node, closing string) (items []*node) {
	for p.err == nil && !p.accept(closing) {
		if items != nil {
			p.expect(",")
		}
		items = append(items, item())
	}
	return items
}

func (p *parser) declaration() *node {
	kind := p.lexer.TokenText()
	if !p.accept("struct", "kernel", "func", "inline", "global", "shared", "constant") {
		p.expected("a declaration")
	}
	n := p.name()
	n.kind = kind
	switch kind {
	case "struct":
		p.expect("{")
		n.operands = p.list(p.name, "}")
	case "global", "shared", "constant":
		p.expect("[")
		n.value = p.number().value
		p.expect("]")
		if kind != "shared" && p.accept("=") {
			p.expect("{")
			n.operands = p.list(p.number, "}")
		}
		p.expect(";")
	default:
		p.expect("(")
		n.operands = p.list(p.name, ")")
		n.body = p.block()
	}
	return n
}

func (p *parser) block() *node {
	n := p.node("block")
	p.expect("{")
	for p.err == nil && p.token != '}' && p.token != scanner.EOF {
		n.operands = append(n.operands, p.statement())
	}
	n.end = p.lexer.Position
	p.expect("}")
	return n
}

func (p *parser) statement() *node {
	n := p.node(p.lexer.TokenText())
	switch {
	case p.accept("if", "while"):
		n.operands = []*node{p.expression()}
		n.body = p.block()
		return n
	case p.accept("return"):
		n.operands = []*node{p.expression()}
	case p.accept("var"):
		n = p.variable()
	case p.accept("const"):
		n = p.name()
		p.expect("=")
		n.kind, n.value = "const", p.number().value
	default:
		place := p.place(p.name())
		p.expect("=")
		n.kind, n.operands = "=", []*node{place, p.expression()}
	}
	p.expect(";")
	return n
}

func (p *parser) variable() *node {
	n := p.name()
	switch {
	case p.accept(":"):
		n.kind, n.operands = "var struct", []*node{p.name()}
	case p.accept("["):
		n.kind, n.value = "var array", p.number().value
		p.expect("]")
	default:
		p.expect("=")
		n.kind, n.operands = "var", []*node{p.expression()}
	}
	return n
}

// place parses the field or index that may follow the name n.
func (p *parser) place(n *node) *node {
	switch {
	case p.accept("."):
		n.kind, n.operands = "field", []*node{p.name()}
	case p.accept("["):
		n.kind, n.operands = "element", []*node{p.expression()}
		p.expect("]")
	}
	return n
}

func (p *parser) expression() *node { return p.binary(0) }

func (p *parser) binary(level int) *node {
	if level == len(precedence) {
		return p.operand()
	}
	left := p.binary(level + 1)
	for {
		n := p.node(p.lexer.TokenText())
		if !p.accept(precedence[level]...) {
			return left
		}
		n.operands = []*node{left, p.binary(level + 1)}
		left = n
	}
}

func (p *parser) operand() *node {
	if p.token == scanner.Int {
		return p.number()
	}
	if p.accept("(") {
		n := p.expression()
		p.expect(")")
		return n
	}
	n := p.name()
	if p.accept("(") {
		n.kind, n.operands = "call", p.list(p.expression, ")")
		return n
	}
	return p.place(n)
}
