package dwarfgen

import (
	"debug/dwarf"
	"encoding/binary"
	"strings"
)

// packedName is a variable's name in one word, which keeps pointers, and so the
// garbage collector, out of the many variable records. A short name is its
// length in the low byte and then its bytes; a long one is a longNameID above a
// zero byte. The zero packedName is the empty name.
type packedName uint64

type longNameID uint32

// packName also reports whether the name is free of NUL.
func (m *Module) packName(name string) (packedName, bool) {
	if len(name) > maxInlineString {
		return packedName(m.longNames.push(name)) << 8, strings.IndexByte(name, 0) < 0
	}
	var packed packedName
	ok := true
	for i := len(name) - 1; i >= 0; i-- {
		packed, ok = (packed|packedName(name[i]))<<8, ok && name[i] != 0
	}
	return packed | packedName(len(name)), ok
}

func (n packedName) isLong() bool { return n != 0 && byte(n) == 0 }

func (m *Module) unpackName(n packedName) string {
	if n.isLong() {
		return *m.longNames.at(longNameID(n >> 8))
	}
	return string(binary.LittleEndian.AppendUint64(nil, uint64(n>>8))[:byte(n)])
}

func (e *encoder) writeName(n packedName) {
	switch w := &e.entries; {
	case n.isLong():
		e.text(dwarf.AttrName, e.m.unpackName(n))
	case n != 0:
		w.attribute(dwarf.AttrName, formString)
		// The word's zeros end the string.
		end := len(w.info.data) + int(byte(n)) + 1
		w.info.data = append(w.info.data, byte(n>>8), byte(n>>16), byte(n>>24), byte(n>>32), byte(n>>40), byte(n>>48), byte(n>>56), 0)
		w.info.data = w.info.data[:end]
	}
}
