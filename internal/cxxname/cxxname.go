// Package cxxname compares demangled C++ names, which tools spell differently.
// What GNU's tools and ours call
//
//	void (anonymous namespace)::tile<128, true, float>(float const*)
//
// compute-sanitizer and cu++filt call
//
//	void <unnamed>::tile<(int)128, (bool)1, float>(const T3 *)
package cxxname

import (
	"slices"
	"strconv"
	"strings"

	"github.com/dwarfgen/dwarfgen/internal/lazy"
	"github.com/dwarfgen/dwarfgen/internal/spell"
)

const (
	maxNameBytes = 1 << 16
	maxDepth     = 256
)

// Keys are forms of a name that do not depend on the tool that spelled it.
type Keys struct {
	// Signature has the name and its parameters, without the result.
	Signature string
	// Instance is only the name, with its template's arguments. It is "" for a
	// function that is no template. Tools differ too much on the parameters of some
	// templates for Signature to agree.
	Instance string

	word string // one that any symbol of the function has in it, or ""
}

// Same reports whether two demangled names are of one function.
func Same(a, b string) bool { return KeysOf(a).same(KeysOf(b)) }

func (k Keys) same(other Keys) bool {
	return k.Signature == other.Signature || k.Instance != "" && k.Instance == other.Instance
}

// Matcher returns a test of whether a symbol is the function with a name. It demangles
// only the symbols that may be, since a library has a hundred thousand.
func Matcher(name string, demangle func(symbol string) string) func(symbol string) bool {
	keys := KeysOf(demangle(name))
	return func(symbol string) bool {
		return symbol == name || strings.Contains(symbol, keys.word) && keys.same(KeysOf(demangle(symbol)))
	}
}

var (
	operator   = lazy.Regexp(`\boperator ?(\(\)|\[\]|[-<>=!+*/%^&|~,]{1,3})( ?[<(])`)
	instance   = lazy.Regexp(` \(instance (\d+)\)\]`)
	attribute  = lazy.Regexp(`__attribute__ ?\(\(\w+\("\w+"\)\)\)`)
	cast       = lazy.Regexp(`\([^()]+\)(-?\d+)`)
	suffix     = lazy.Regexp(`\b(\d+)u?l{0,2}\b`)
	token      = lazy.Regexp(`[\pL\pN_$@#]+|::|\.\.\.|\S`)
	identifier = lazy.Regexp(`^[A-Za-z_]\w*$`)
	respelling = strings.NewReplacer("<unnamed>", "@", "(anonymous namespace)", "@", "[lambda(", "{lambda(")
	synonyms   = map[string]string{"true": "1", "false": "0", "__restrict__": "", "restrict": "", "_Float16": "half"}
	closers    = map[string]string{"(": ")", "<": ">", "[": "]", "{": "}"}
)

var clone = lazy.Regexp(`^\[clone (.*?\)|\w+)\] (.+)`)

// CutClone splits compute-sanitizer's "[clone KERNEL] FUNCTION", which names a kernel's own
// copy of a function. An offset after such a name counts from the kernel's start.
func CutClone(name string) (kernel, function string, found bool) {
	if match := clone().FindStringSubmatch(name); match != nil {
		return match[1], match[2], true
	}
	return "", name, false
}

// part is a word, a mark, or a list in brackets.
type part struct {
	text  string // for a list, its opening bracket
	items [][]part
}

// KeysOf returns the keys of a demangled name.
func KeysOf(name string) Keys {
	if len(name) > maxNameBytes || !strings.ContainsAny(name, "(< ") {
		return Keys{Signature: name}
	}
	name = operator().ReplaceAllStringFunc(name, func(text string) string {
		match := operator().FindStringSubmatch(text)
		word := "operator"
		for _, c := range []byte(match[1]) { // brackets in its name need not pair
			word += "_" + strconv.Itoa(int(c))
		}
		return word + match[2]
	})
	name = instance().ReplaceAllString(respelling.Replace(attribute().ReplaceAllString(spell.Untagged(name), "")), "#$1}")
	name = suffix().ReplaceAllString(cast().ReplaceAllString(name, "$1"), "$1")
	p := parser{token().FindAllString(name, -1)}
	whole := slices.Concat(p.list("", 0)...)
	at := lastIndex(whole, "(")
	if at < 0 {
		at = len(whole)
	}
	own := withoutResult(whole[:at])
	var keys Keys
	var arguments [][]part
	keys.Signature = respell(own, nil)
	for _, p := range own {
		// Mangling spells out every name but those of operators and of parts of std.
		if identifier().MatchString(p.text) && p.text != "const" && !strings.HasPrefix(p.text, "operator") && own[0].text != "std" {
			keys.word = p.text
		}
	}
	if last := len(own) - 1; last >= 0 && own[last].text == "<" {
		keys.Instance, arguments = keys.Signature, own[last].items
	}
	keys.Signature += respell(whole[at:], arguments)
	return keys
}

func lastIndex(parts []part, text string) int {
	for i, p := range slices.Backward(parts) {
		if p.text == text {
			return i
		}
	}
	return -1
}

type parser struct{ tokens []string }

// list reads items up to a closing bracket.
func (p *parser) list(closer string, depth int) [][]part {
	items := [][]part{nil}
	for len(p.tokens) > 0 {
		next := part{text: p.tokens[0]}
		p.tokens = p.tokens[1:]
		if synonym, found := synonyms[next.text]; found {
			next.text = synonym
		}
		switch {
		case next.text == "":
			continue
		case next.text == closer:
			return items
		case next.text == ",":
			items = append(items, nil)
			continue
		case closers[next.text] != "" && depth < maxDepth:
			next.items = p.list(closers[next.text], depth+1)
		}
		items[len(items)-1] = append(items[len(items)-1], next)
	}
	return items
}

// withoutResult returns the qualified name at the end of some parts.
func withoutResult(parts []part) []part {
	for i, p := range slices.Backward(parts) {
		startsName := p.text != "::" && p.text != "const" && (p.items == nil || p.text == "{")
		if startsName && (i == 0 || parts[i-1].text != "::") {
			return parts[i:]
		}
	}
	return parts
}

// respell writes one item. It moves each const to the end, where its place does not
// matter, and puts the template's arguments in place of T1, T2 and so on. Of a function
// that a lambda or a type is declared in, and of a lambda, it leaves out the parameters.
func respell(parts []part, arguments [][]part) string {
	var expanded []part
	for _, p := range parts {
		number, isParameter := strings.CutPrefix(p.text, "T")
		if n, err := strconv.Atoi(number); isParameter && err == nil && 1 <= n && n <= len(arguments) {
			expanded = append(expanded, arguments[n-1]...)
		} else {
			expanded = append(expanded, p)
		}
		if len(expanded) > maxNameBytes {
			return ""
		}
	}
	var text, qualifiers strings.Builder
	for i, p := range expanded {
		rest := expanded[i+1:]
		if len(rest) > 0 && rest[0].text == "const" {
			rest = rest[1:]
		}
		switch {
		case p.text == "const" && len(rest) > 0 && rest[0].text == "::":
		case p.text == "const" || p.text == "volatile":
			qualifiers.WriteString(" " + p.text[:1])
		case p.text == "(" && len(rest) > 0 && (rest[0].text == "::" || strings.HasPrefix(rest[0].text, "#")):
		case p.text == "void" && i == 0 && (len(expanded) == 1 || lastIndex(expanded, "{") >= 0): // no parameters, or an outer function's result
		case p.items == nil:
			text.WriteString(p.text)
		default:
			items := make([]string, len(p.items))
			for j, item := range p.items {
				items[j] = respell(item, onlyIn(parts, p, arguments))
			}
			text.WriteString(p.text + strings.Join(items, ",") + closers[p.text])
		}
		if text.Len() > maxNameBytes {
			return ""
		}
	}
	return text.String() + qualifiers.String()
}

// onlyIn returns the template's arguments for a list that is one of some parts.
// A list that came from an argument takes none, so that no argument expands into itself.
func onlyIn(parts []part, list part, arguments [][]part) [][]part {
	if slices.ContainsFunc(parts, func(p part) bool { return p.items != nil && &p.items[0] == &list.items[0] }) {
		return arguments
	}
	return nil
}
