package elffile

import (
	"bytes"
	"debug/elf"
	"iter"
)

// Note is an entry of a section of type SHT_NOTE or a segment of type PT_NOTE.
type Note struct {
	Owner string // without its NUL
	Type  uint32
	Data  []byte
}

// Notes visits the notes in data, up to the first that is cut short. Align is
// that of the section or segment: notes are padded to 8 bytes if it is 8, and
// otherwise to 4.
func (e Encoding) Notes(data []byte, align uint64) iter.Seq[Note] {
	const headerSize = 12
	if align != 8 {
		align = 4
	}
	return func(yield func(Note) bool) {
		for rest := data; len(rest) >= headerSize; {
			ownerSize, size := e.Field(rest[:4]), e.Field(rest[4:8])
			start := AlignUp(headerSize+ownerSize, align)
			if !Within(start, size, uint64(len(rest))) {
				return
			}
			owner := bytes.TrimRight(rest[headerSize:][:ownerSize], "\x00")
			if !yield(Note{string(owner), e.Order.Uint32(rest[8:]), rest[start:][:size:size]}) {
				return
			}
			rest = rest[min(AlignUp(start+size, align), uint64(len(rest))):]
		}
	}
}

// FindNote returns the data of the first of [Encoding.Notes] that has an owner and type, or nil.
func (e Encoding) FindNote(data []byte, align uint64, owner string, typ uint32) []byte {
	for n := range e.Notes(data, align) {
		if n.Owner == owner && n.Type == typ {
			return n.Data
		}
	}
	return nil
}

// EncodeNote returns the bytes of a note, padded to 4.
func (e Encoding) EncodeNote(n Note) []byte {
	var data []byte
	for _, word := range []uint32{uint32(len(n.Owner) + 1), uint32(len(n.Data)), n.Type} {
		data = e.Order.AppendUint32(data, word)
	}
	return pad(append(pad(append(data, n.Owner+"\x00"...)), n.Data...))
}

// pad extends data with zeros to a multiple of 4 bytes.
func pad(data []byte) []byte { return append(data, make([]byte, -len(data)&3)...) }

// Note returns the data of the first note of an owner and type in the file's
// sections, or nil.
func (f *File) Note(owner string, typ uint32) ([]byte, error) {
	for i := range f.Sections {
		s := &f.Sections[i]
		if s.Type != elf.SHT_NOTE {
			continue
		}
		data, err := f.Contents(s)
		if err != nil {
			return nil, err
		}
		if found := f.FindNote(data, s.Addralign, owner, typ); found != nil {
			return found, nil
		}
	}
	return nil, nil
}
