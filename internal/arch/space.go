package arch

import "fmt"

// Space is the underlying type of target.Space.
type Space uint8

// The address spaces, in the order of package target's constants.
const (
	SpaceDefault Space = iota
	SpaceGlobal
	SpaceGeneric
	SpaceConstant
	SpaceShared
	SpacePrivate
	SpaceParam
	SpaceRegion
	SpacePrivateWave
)

// SpaceInfo is one address space of a vendor. Several may share a Number;
// a reader takes the first.
type SpaceInfo struct {
	Space        Space
	Names        []string // the vendor's spelling, then other accepted ones
	Number       uint64   // in DWARF; 0 is the default space, which is left unsaid
	PointerBytes int      // 0 means the module's address size
	// HasPointerClass is set where Number is also a DW_AT_address_class that the debugger knows. See [Dialect.MergesPointers].
	HasPointerClass bool
	Unreadable      string // why no debugger can read what lies here, or ""
	NoSymbols       bool   // the vendor's binaries have no symbols for what lies here
}

// CheckReadable returns an error that wraps [ErrUnreadable] if no debugger can read the space.
func (s *SpaceInfo) CheckReadable() error {
	if s.Unreadable == "" {
		return nil
	}
	return fmt.Errorf("%w: %s", ErrUnreadable, s.Unreadable)
}

// SpaceOf returns the vendor's view of sp, or nil if it has no such space.
func (s *Spec) SpaceOf(sp Space) *SpaceInfo {
	for i := range s.Spaces {
		if s.Spaces[i].Space == sp {
			return &s.Spaces[i]
		}
	}
	return nil
}

// SpaceOfNumber returns the space with the given DWARF number, or nil.
func (s *Spec) SpaceOfNumber(n uint64) *SpaceInfo {
	for i := range s.Spaces {
		if s.Spaces[i].Number == n {
			return &s.Spaces[i]
		}
	}
	return nil
}
