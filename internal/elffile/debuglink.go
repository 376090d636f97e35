package elffile

import "bytes"

// The names and numbers by which a binary and its separate debug file find each other.
const (
	BuildIDSection   = ".note.gnu.build-id"
	BuildIDOwner     = "GNU"
	BuildIDType      = 3
	DebugLinkSection = ".gnu_debuglink"
	// DebugIDSection holds a hash of the DWARF that was attached to a file with a
	// linker's build id. A binary and its debug file have the same one, or none.
	DebugIDSection = ".dwarfgen.id"
)

// BuildID returns the file's GNU build id, or nil.
func (f *File) BuildID() ([]byte, error) { return f.Note(BuildIDOwner, BuildIDType) }

// DebugLink names the file that holds a binary's debug sections.
type DebugLink struct {
	Name string // with no directory
	CRC  uint32 // IEEE CRC-32 of the whole debug file
}

// DebugLink returns the file's link, whose Name is empty if it has none.
func (f *File) DebugLink() (DebugLink, error) {
	s := f.Section(DebugLinkSection)
	if s == nil || s.FileSize() == 0 {
		return DebugLink{}, nil
	}
	data, err := f.Contents(s)
	if err != nil {
		return DebugLink{}, err
	}
	name, _, _ := bytes.Cut(data, []byte{0})
	at := AlignUp(uint64(len(name))+1, 4)
	if !Within(at, 4, uint64(len(data))) {
		return DebugLink{}, Malformedf("section %q ends before its checksum", s.Name)
	}
	return DebugLink{string(name), f.Order.Uint32(data[at:])}, nil
}

// EncodeDebugLink returns the contents of the section [DebugLinkSection].
func (e Encoding) EncodeDebugLink(l DebugLink) []byte {
	return e.Order.AppendUint32(pad([]byte(l.Name+"\x00")), l.CRC)
}
