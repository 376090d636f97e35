package jsonin

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"math/bits"
	"reflect"
	"strconv"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// Marshalled stands in for JSON text in [Read]. It is what Python's marshal.dumps makes of
// the same value, in version 4 of its format. Python writes that six times as fast as
// JSON, and it needs no parsing, which together saves over a quarter of a JIT's call.
//
// It gives the values that the JSON would, or else fails. Its errors have no position, and
// some values that Python can write as JSON are refused, so after a failure read the JSON.
type Marshalled struct {
	Data    []byte
	decoder *Decoder // holds the lists that were read
}

// Read only makes it an [io.Reader]: [Read] takes the bytes where they are.
func (*Marshalled) Read([]byte) (int, error) { return 0, io.EOF }

func (m *Marshalled) decode(v any) (Document, error) {
	if len(m.Data) == 0 || len(m.Data) > MaxSize {
		return Document{}, errMarshalled
	}
	d := idleDecoders.Get().(*Decoder)
	d.marshal.data = m.Data
	doc, err := d.document(v)
	if err == nil {
		m.decoder = d
	}
	return doc, err
}

// Release ends the use of the value that was read, so that the next can have its memory.
func (m *Marshalled) Release() {
	const worthKeeping = 1 << 20
	if m.decoder != nil && len(m.Data) <= worthKeeping {
		m.decoder.release()
	}
	m.decoder = nil
}

// listStore keeps the memory of the lists of one type. A JIT's descriptions are alike,
// so each list mostly fits where the same list of the last one was. Lists are a third of what a call would allocate.
type listStore struct {
	lists reflect.Value // a slice of them
	lent  int
}

func (d *Decoder) newListStore(t reflect.Type) *listStore {
	store := &listStore{lists: reflect.New(reflect.SliceOf(t)).Elem()}
	d.stores = append(d.stores, store)
	return store
}

// lend sets v to a list of n zero items.
func (s *listStore) lend(v reflect.Value, n int) {
	if s.lent == s.lists.Len() {
		s.lists.Grow(1)
		s.lists.SetLen(s.lent + 1)
	}
	list := s.lists.Index(s.lent)
	s.lent++
	list.Clear()
	list.SetLen(0)
	list.Grow(n)
	list.SetLen(n)
	v.Set(list)
	v.SetCap(n) // an append must not write where the next list expects zeros
}

var errMarshalled = errors.New("the marshalled value has to be read as JSON")

// The codes that start a value, from CPython's Python/marshal.c.
const (
	typeNull               = '0' // ends a dict
	typeNone               = 'N'
	typeFalse              = 'F'
	typeTrue               = 'T'
	typeInt                = 'i'
	typeLong               = 'l'
	typeBinaryFloat        = 'g'
	typeInterned           = 't'
	typeUnicode            = 'u'
	typeASCII              = 'a'
	typeASCIIInterned      = 'A'
	typeShortASCII         = 'z'
	typeShortASCIIInterned = 'Z'
	typeTuple              = '('
	typeSmallTuple         = ')'
	typeList               = '['
	typeDict               = '{'
	typeRef                = 'r'  // repeats an earlier value, by its number
	flagRef                = 0x80 // gives the value the next number
)

// marshalToken is a token of marshalled data. It holds no pointer, so that the collector passes over a list of them.
type marshalToken struct {
	kind     Kind
	code     byte
	isRepeat bool
	// from and size give the bytes of a string or a number. The items of a list or a dict start at from, and size counts those of a list.
	from, size uint32
}

// marshalReader stands at one token of marshalled data.
type marshalReader struct {
	marshalToken
	data      []byte
	at        int            // of the next token
	refs      []marshalToken // by number
	repeating int            // the open lists and dicts that are being read again
}

// repeat goes back to the items of a list or dict that the token repeats, and returns what undoes that.
func (r *marshalReader) repeat() (resume func()) {
	after := r.at
	r.at = int(r.from)
	r.repeating++
	return func() {
		r.at = after
		r.repeating--
	}
}

// take moves past n bytes, and makes them the token's.
func (r *marshalReader) take(n uint64) bool {
	if n > uint64(len(r.data)-r.at) {
		return false
	}
	r.from, r.size = uint32(r.at), uint32(n)
	r.at += int(n)
	return true
}

func (r *marshalReader) bytes() []byte { return r.data[r.from : r.from+r.size] }

// count moves past a number of 1 or 4 bytes. If the data ends, the result is more than it can hold.
func (r *marshalReader) count(size uint64) uint64 {
	switch {
	case !r.take(size):
		return math.MaxUint32
	case size == 1:
		return uint64(r.data[r.from])
	}
	return uint64(binary.LittleEndian.Uint32(r.data[r.from:]))
}

// next moves to the next token, and reports whether there is one that JSON has too.
func (r *marshalReader) next() (ok bool) {
	if r.at == len(r.data) {
		return false
	}
	code := r.data[r.at]
	r.at++
	r.code, r.isRepeat, ok = code&^flagRef, false, true
	switch r.code {
	case typeRef:
		number := r.count(4)
		if number >= uint64(len(r.refs)) {
			return false
		}
		r.marshalToken = r.refs[number]
		r.isRepeat = true
		return true
	case typeShortASCII, typeShortASCIIInterned:
		r.kind, ok = String, r.take(r.count(1)) && bytes.IndexByte(r.bytes(), 0) < 0
	case typeASCII, typeASCIIInterned, typeUnicode, typeInterned:
		r.kind, ok = String, r.take(r.count(4)) && bytes.IndexByte(r.bytes(), 0) < 0 && utf8.Valid(r.bytes())
	case typeInt:
		r.kind, ok = Numeral, r.take(4)
	case typeBinaryFloat:
		r.kind, ok = Numeral, r.take(8)
	case typeLong: // the number of its digits, with its sign, and then the digits
		digits := int64(int32(r.count(4)))
		r.at = int(r.from)
		r.kind, ok = Numeral, r.take(4+2*uint64(max(digits, -digits)))
	case typeTrue, typeFalse:
		r.kind = Bool
	case typeNone:
		r.kind = Null
	case typeDict:
		r.kind, r.from = Object, uint32(r.at)
	case typeNull:
		r.kind = jsontext.KindEndObject
	case typeList, typeTuple:
		r.kind, ok = List, r.items(r.count(4))
	case typeSmallTuple:
		r.kind, ok = List, r.items(r.count(1))
	default:
		return false
	}
	if code&flagRef != 0 && r.repeating == 0 {
		r.refs = append(r.refs, r.marshalToken)
	}
	return ok
}

// items notes the length of a list, and reports whether the data has room for it.
func (r *marshalReader) items(n uint64) bool {
	r.from, r.size = uint32(r.at), uint32(n)
	return n <= uint64(len(r.data)-r.at)
}

// short is [Decoder.short].
func (r *marshalReader) short() (n uint64, ok bool) {
	if r.code != typeInt {
		return 0, false
	}
	n = uint64(binary.LittleEndian.Uint32(r.data[r.from:]))
	return n, n <= math.MaxInt32
}

// number spells the token, which is a [Numeral].
func (r *marshalReader) number() (Number, error) {
	const digitBits = 15
	data := r.bytes()
	if r.code == typeBinaryFloat {
		f := math.Float64frombits(binary.LittleEndian.Uint64(data))
		if math.IsNaN(f) || math.IsInf(f, 0) {
			return "", errMarshalled
		}
		return Number(strconv.FormatFloat(f, 'g', -1, 64)), nil
	}
	first := int32(binary.LittleEndian.Uint32(data))
	if r.code == typeInt {
		return Number(strconv.Itoa(int(first))), nil
	}
	var magnitude uint64
	for at := len(data) - 2; at >= 4; at -= 2 {
		if bits.LeadingZeros64(magnitude) < digitBits {
			return "", errMarshalled
		}
		magnitude = magnitude<<digitBits | uint64(binary.LittleEndian.Uint16(data[at:]))
	}
	digits := strconv.FormatUint(magnitude, 10)
	if first < 0 {
		digits = "-" + digits
	}
	return Number(digits), nil
}
