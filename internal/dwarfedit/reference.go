package dwarfedit

import (
	"sort"

	"github.com/dwarfgen/dwarfgen/internal/limit"
)

// A fragment is a piece that may refer to entries which are not written yet.
type fragment struct {
	Piece
	references []reference
}

// A reference is a field that will hold the new offset of an entry.
type reference struct {
	at, size int
	isULEB   bool  // padded to size bytes, so that its size does not depend on the offset
	entry    int   // the entry's number
	from     *unit // what the offset counts from; nil for the start of .debug_info
}

// paddedULEBSize is the size of a reference in an expression that DWARF spells as a ULEB128 number.
const paddedULEBSize = 4

func (f *fragment) reset() {
	f.Data, f.Fields, f.references = f.Data[:0], f.Fields[:0], f.references[:0]
}

// add appends another fragment.
func (f *fragment) add(other *fragment) {
	for _, x := range other.Fields {
		x.Offset += len(f.Data)
		f.list(x)
	}
	for _, r := range other.references {
		r.at += len(f.Data)
		f.references = append(f.references, r)
	}
	f.addBytes(other.Data...)
}

// unitAt returns the unit that holds an old offset in .debug_info, or nil.
func (s *source) unitAt(offset uint64) *unit {
	i := sort.Search(len(s.infoUnits), func(i int) bool { return uint64(s.infoUnits[i].End) > offset })
	if i == len(s.infoUnits) {
		return nil
	}
	return s.infoUnits[i]
}

// start returns the unit's new offset in the pass that is under way, or 0 for no unit.
func (u *unit) start() int {
	if u == nil {
		return 0
	}
	return u.newOffset
}

// entryAt returns the number of the entry at an old offset in the unit's section.
func (u *unit) entryAt(offset uint64) (number int, found bool) {
	if u == nil {
		return 0, false
	}
	i := sort.Search(len(u.Entries), func(i int) bool { return uint64(u.Entries[i].Offset) >= offset })
	return u.first + i, i < len(u.Entries) && uint64(u.Entries[i].Offset) == offset
}

// addReference adds a field that refers to the entry at an old offset, which counts
// from a unit or else from the start of .debug_info. A size of 0 is a ULEB128 number.
func (w *writer) addReference(f *fragment, from *unit, offset uint64, size int) (ok bool) {
	r := reference{at: len(f.Data), size: size, isULEB: size == 0, from: from}
	if from == nil {
		r.entry, ok = w.unitAt(offset).entryAt(offset)
	} else {
		r.entry, ok = from.entryAt(uint64(from.Offset) + offset)
	}
	if !ok {
		w.drop("an attribute that refers to no entry is dropped")
		return false
	}
	if r.isULEB {
		r.size = paddedULEBSize
	}
	if from == nil {
		f.addField(0, r.size, Info)
	} else {
		f.addNumber(0, r.size)
	}
	if w.entryOffsets[r.entry] == 0 {
		f.references = append(f.references, r)
	} else {
		w.fail(r.fill(f.Data, w))
	}
	w.use(r.entry, false)
	return true
}

// fill writes the reference into the section that holds it.
func (r reference) fill(data []byte, w *writer) error {
	offset := uint64(w.entryOffsets[r.entry] - r.from.start())
	field, bits := data[r.at:][:r.size], 8*r.size
	if r.isULEB {
		bits = 7 * r.size
		for i := range field {
			field[i] = byte(offset>>(7*i)) | 0x80
		}
		field[r.size-1] &^= 0x80
	} else {
		putNumber(field, offset)
	}
	if bits < 64 && offset>>bits != 0 {
		return limit.Errorf("an entry now lies at offset %#x, past the limit of a reference of %d bits", offset, bits)
	}
	return nil
}
