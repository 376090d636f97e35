package description

import (
	"bytes"
	"math"

	"github.com/dwarfgen/dwarfgen/elfpack"
)

// readPlainMap reads a map as programs write one: with keys in lower case and in any order,
// decimal numbers, and strings of ASCII without escapes. It reports false for any other
// text, sound or not, which is left to package jsonin.
//
// A map may have a move for each instruction. This reads them three times as fast as jsonin,
// which takes a fifth off the time of the whole rewrite.
func readPlainMap(text []byte) (m elfpack.CodeMap, ok bool) {
	r := plainReader{text: text}
	var hasVersion, hasKernels, hasSchema bool
	for more := r.open('{', '}'); more; more = r.more('}') {
		switch {
		case !hasVersion && r.word(`"version"`):
			hasVersion = r.colon()
			r.require(r.number() == 1)
		case !hasKernels && r.word(`"kernels"`):
			hasKernels = r.colon()
			for more := r.open('[', ']'); more; more = r.more(']') {
				m.Kernels = append(m.Kernels, r.kernel())
			}
		case !hasSchema && r.word(`"$schema"`):
			hasSchema = r.colon()
			r.string()
		default:
			r.require(false)
		}
	}
	r.peek()
	return m, hasVersion && hasKernels && !r.failed && r.at == len(text)
}

// A plainReader stands at a byte of a map's text. Once it has failed, it stands at the end.
type plainReader struct {
	text   []byte
	at     int
	failed bool
	moves  []elfpack.Move // scratch space
}

func (r *plainReader) kernel() (k elfpack.KernelMap) {
	var hasName, hasMoves, hasOrder bool
	for more := r.open('{', '}'); more; more = r.more('}') {
		switch {
		case !hasName && r.word(`"name"`):
			hasName = r.colon()
			k.Name = r.string()
		case !hasMoves && r.word(`"moves"`):
			hasMoves = r.colon()
			r.moves = r.moves[:0]
			for more := r.open('[', ']'); more; more = r.more(']') {
				r.moves = append(r.moves, r.move())
			}
			k.Moves = append(k.Moves, r.moves...)
		case !hasOrder && r.word(`"same_order"`):
			hasOrder = r.colon()
			r.peek()
			k.SameOrder = r.word("true")
			r.require(k.SameOrder || r.word("false"))
		default:
			r.require(false)
		}
	}
	r.require(hasName && hasMoves)
	return k
}

func (r *plainReader) move() (m elfpack.Move) {
	var hasFrom, hasTo, hasSize bool
	for more := r.open('{', '}'); more; more = r.more('}') {
		switch {
		case !hasFrom && r.word(`"from"`):
			hasFrom = r.colon()
			m.From = r.number()
		case !hasTo && r.word(`"to"`):
			hasTo = r.colon()
			m.To = r.number()
		case !hasSize && r.word(`"size"`):
			hasSize = r.colon()
			m.Size = r.number()
		default:
			r.require(false)
		}
	}
	r.require(hasFrom && hasTo && hasSize)
	return m
}

func (r *plainReader) require(ok bool) {
	if !ok {
		r.failed, r.at = true, len(r.text)
	}
}

// peek passes white space and returns the next byte, or 0 at the end.
func (r *plainReader) peek() byte {
	for ; r.at < len(r.text); r.at++ {
		c := r.text[r.at]
		if c > ' ' || c != ' ' && c != '\n' && c != '\r' && c != '\t' {
			return c
		}
	}
	return 0
}

// take passes c if it comes next after white space.
func (r *plainReader) take(c byte) bool {
	if r.peek() != c {
		return false
	}
	r.at++
	return true
}

// word passes s if it comes next.
func (r *plainReader) word(s string) bool {
	if len(r.text)-r.at < len(s) || string(r.text[r.at:r.at+len(s)]) != s {
		return false
	}
	r.at += len(s)
	return true
}

// open passes the start of a list or an object, and reports whether it has a first item.
func (r *plainReader) open(start, end byte) bool {
	r.require(r.take(start))
	return !r.take(end) && !r.failed
}

// more passes what follows an item, and reports whether another comes.
func (r *plainReader) more(end byte) bool {
	if r.take(',') {
		r.peek()
		return true
	}
	r.require(r.take(end))
	return false
}

// colon passes the colon after a key, and reports whether it is there.
func (r *plainReader) colon() bool {
	r.require(r.take(':'))
	return !r.failed
}

func (r *plainReader) number() (n uint64) {
	first := r.peek()
	text, at := r.text, r.at
	for ; at < len(text) && text[at]-'0' <= 9 && n <= math.MaxUint32; at++ {
		n = n*10 + uint64(text[at]-'0')
	}
	digits := at - r.at
	r.at = at
	r.require(n <= math.MaxUint32 && (digits == 1 || digits > 1 && first != '0'))
	return n
}

func (r *plainReader) string() string {
	r.require(r.take('"'))
	rest := r.text[r.at:]
	size := max(bytes.IndexFunc(rest, func(c rune) bool { return c < ' ' || c > '~' || c == '\\' || c == '"' }), 0)
	r.at += size
	r.require(r.word(`"`))
	return string(rest[:size])
}
