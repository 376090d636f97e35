package fault

import (
	"cmp"
	"encoding/binary"
	"maps"
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/crash"
	"github.com/dwarfgen/dwarfgen/internal/isa/sass"
	"github.com/dwarfgen/dwarfgen/target"
)

var accessKinds = map[sass.Op]string{
	sass.Load: "load", sass.MBarrierTest: "load", sass.Store: "store", sass.Atomic: "atomic", sass.Copy: "copy", sass.TensorCopy: "copy",
}

// accessOf returns what an instruction says of its access, or nil if it makes none.
func (s *stop) accessOf(in *sass.Instruction) *crash.Access {
	kind := accessKinds[in.Op]
	if kind == "" {
		return nil
	}
	a := &crash.Access{
		Kind: kind, Space: targetSpaces[s.faultingAddress(in).Space], Size: int(in.Bytes), Mnemonic: in.Name,
		Incidental: s.Cause == OtherCause, Base: -1,
	}
	if in.Op == sass.TensorCopy {
		a.Space = target.Global
	}
	return a
}

// faultingAddress chooses between the two addresses of a copy.
func (s *stop) faultingAddress(in *sass.Instruction) sass.Address {
	if in.Op == sass.Copy && s.Cause == OutOfRange {
		return in.SharedAddress
	}
	return in.Address
}

// describeAccess fills in the lanes' addresses, and which of them are bad.
func (q *search) describeAccess(f *Fault) {
	s, a := q.stop, f.Access
	if q.in.Op == sass.TensorCopy {
		a.Unknown = "The copy's address is worked out by the hardware, from a tensor map."
		q.describeCallers(f)
		return
	}
	if size, known := q.registers.read(q.in.Sources[0].Reg, q.possible.first()); q.in.Op == sass.Copy && a.Size == 0 && known {
		const unit = 16
		a.Size = unit * int(size&0xffff)
	}
	var places [warpLanes]location
	var found Lanes
	for lane := range q.possible.All() {
		at, known := s.locate(s.faultingAddress(&q.in), func(r sass.Reg) (uint32, bool) { return q.registers.read(r, lane) })
		if q.in.Has(sass.Partial) && at.space == sass.Global {
			at.address &^= uint64(a.Size - 1)
		}
		if known {
			places[lane], found = at, found|1<<lane
		}
	}
	if q.base > 0 && uint64(q.base-1) >= s.launch.Parameters && s.faultingAddress(&q.in) == q.in.Address {
		a.Base = q.base - 1 - int(s.launch.Parameters)
	}
	f.suspects = q.suspects(f, &places, found) & found & f.Lanes
	a.Suspects = slices.Collect(f.suspects.All())
	if q.reread != 0 && f.suspects == 0 && !q.someLooksBad(&places, found&f.Lanes) {
		found &^= q.reread // nothing bears out that memory has not changed
	}
	q.describeCallers(f)
	found &= f.Lanes
	s.listAddresses(a, &places, found)
	switch {
	case f.RanOn == notFollowed, f.RanOn == ranAgain && found != q.possible:
		a.Unknown = f.RanOn
	case found != f.Lanes:
		a.Unknown = overwritten
	case f.Others != 0:
		a.Unknown = maybeNotRun
	case f.Exited && f.suspects == 0:
		a.Unknown = someExited
	}
}

// listAddresses sets the addresses. They are generic only if they lie in several spaces.
func (s *stop) listAddresses(a *crash.Access, places *[warpLanes]location, lanes Lanes) {
	var all spaces
	for lane := range lanes.All() {
		all |= 1 << places[lane].space
	}
	if lanes != 0 && all == 1<<places[lanes.first()].space {
		a.Space = targetSpaces[places[lanes.first()].space]
	}
	for lane := range lanes.All() {
		at := places[lane]
		if a.Space == target.Generic {
			at.address += map[sass.Space]uint64{sass.Shared: s.launch.SharedWindow, sass.Local: s.launch.LocalWindow}[at.space]
		}
		a.Addresses = append(a.Addresses, crash.Address{Lane: lane, Address: at.address})
	}
}

// The bounds of the addresses at which global memory can be.
const lowestAddress, addressBits = 1 << 16, 57

// pageBytes returns the least size in which memory that the dump lacks can have
// been mapped. Only the host's has small pages, and a dump with memory has all of that.
func (s *stop) pageBytes() uint64 {
	for _, pointer := range s.pointers() {
		if s.isMapped(location{sass.Global, pointer}, s.Valid.first(), 1) {
			return 2 << 20
		}
	}
	return 4 << 10
}

// isBad reports whether an address is enough to explain the exception.
func (s *stop) isBad(at location, size int) bool {
	switch {
	case s.Cause == Misaligned:
		return size > 0 && at.address%uint64(min(size, 16)) != 0
	case s.Cause == OutOfRange && at.space == sass.Shared:
		if s.hasClusters() { // the high byte says whose shared memory it is
			at.address %= windowBytes
		}
		return s.launch.SharedSize != 0 && at.address+uint64(size) > uint64(s.launch.SharedSize)
	case s.Cause == IllegalAddress && at.space == sass.Global:
		return at.address < lowestAddress || at.address>>addressBits != 0
	case at.space == sass.Global: // an instruction for global memory cannot reach the others
		generic, known := s.resolve(at.address)
		return known && generic.space != sass.Global
	}
	return false
}

// isMapped reports whether the dump has memory at an address. One that it lacks may be good all the same.
func (s *stop) isMapped(at location, lane, size int) bool {
	var one [1]byte
	return s.read(at, lane, one[:]) && s.read(location{at.space, at.address + uint64(max(size, 1)) - 1}, lane, one[:])
}

// someLooksBad reports whether the dump lacks one of some lanes' addresses.
func (q *search) someLooksBad(places *[warpLanes]location, lanes Lanes) bool {
	return slices.ContainsFunc(slices.Collect(lanes.All()), func(lane int) bool {
		return !q.stop.isMapped(places[lane], lane, int(q.in.Bytes))
	})
}

// suspects returns the lanes whose addresses are shown to be bad.
func (q *search) suspects(f *Fault, places *[warpLanes]location, found Lanes) (bad Lanes) {
	s, size := q.stop, f.Access.Size
	for lane := range (found & f.Lanes).All() {
		if s.isBad(places[lane], size) {
			bad |= 1 << lane
		}
	}
	if bad != 0 || s.Cause != IllegalAddress && s.Cause != OutOfRange {
		return bad
	}
	// Some lane faulted. It is none whose address the dump maps, and it gets 0 as its result.
	left := f.Lanes | f.Others
	for lane := range left.All() {
		if found.Has(lane) && s.isMapped(places[lane], lane, size) || q.nonzero.Has(lane) && s.Cause == IllegalAddress {
			left &^= 1 << lane
		}
	}
	grain := uint64(1)
	if s.Cause == IllegalAddress {
		grain = s.pageBytes()
	}
	alike := left&^found == 0 && !f.Exited
	for lane := range left.All() {
		first := places[left.first()]
		alike = alike && places[lane].space == first.space && places[lane].address/grain == first.address/grain
	}
	if alike {
		return left
	}
	return q.outliers(f, places, left&found)
}

// outliers returns those of some lanes that are further from the pointer which
// they started from than a buffer is long, while the warp's others are close to it.
func (q *search) outliers(f *Fault, places *[warpLanes]location, lanes Lanes) (far Lanes) {
	const near, tooFar = 1 << 27, 1 << 37
	base, known := q.stop.pointers()[q.base-1]
	if !known || q.stop.Cause != IllegalAddress {
		return 0
	}
	anyNear := false
	for lane := range f.Lanes.All() {
		distance := min(places[lane].address-base, base-places[lane].address)
		anyNear = anyNear || distance < near
		if lanes.Has(lane) && distance >= tooFar {
			far |= 1 << lane
		}
	}
	if !anyNear {
		return 0
	}
	return far
}

// pointers returns the kernel's parameters that look like pointers, by their offsets in constant bank 0.
func (s *stop) pointers() map[int]uint64 {
	const mostBytes = 4096
	if s.pointerParameters == nil {
		s.pointerParameters = map[int]uint64{}
		var word [8]byte
		for at := s.launch.Parameters; at < s.launch.Parameters+mostBytes && s.ReadConstant(0, at, word[:]); at += 8 {
			if p := binary.LittleEndian.Uint64(word[:]); p>>32 != 0 && p>>addressBits == 0 {
				s.pointerParameters[int(at)] = p
			}
		}
	}
	return s.pointerParameters
}

// baseOf returns the one pointer among the kernel's parameters to which something
// was added to make some lanes' address, as in value.parameter.
func (q *search) baseOf(m *moment, lanes Lanes) int {
	pointers, a := q.stop.pointers(), q.in.Address
	seen, equal := map[*value]bool{}, 0
	var added []int
	for queue := []*value{m.registers[a.Base], m.registers[a.Uniform]}; len(queue) > 0; queue = queue[1:] {
		v := queue[0]
		if v == nil || seen[v] {
			continue
		}
		seen[v] = true
		if pointers[v.parameter-1] != 0 {
			added = append(added, v.parameter)
		}
		// Where the path does not say whence a value came, it may still be a parameter's low word.
		if word, same := v.shared(lanes); same && (v.from == nil || v.from.Added == 0) && word != 0 {
			for _, at := range slices.Sorted(maps.Keys(pointers)) {
				if uint32(pointers[at]) == word {
					equal = cmp.Or(equal, at+1)
				}
			}
		}
		for i := 0; v.from != nil && i < len(v.from.inputs); i++ {
			if v.from.Added>>i&1 != 0 {
				queue = append(queue, v.from.inputs[i])
			}
		}
	}
	if len(added) > 1 { // a large offset looks like a pointer too, but most pointers are larger still
		added = slices.DeleteFunc(added, func(parameter int) bool { return pointers[parameter-1] < 1<<40 })
		equal = 0
	}
	if len(added) == 1 {
		return added[0]
	}
	return equal
}

// shared returns the word that some lanes all have, if they are known to.
func (v *value) shared(lanes Lanes) (word uint32, same bool) {
	word, same = v.read(lanes.first())
	for lane := range lanes.All() {
		own, known := v.read(lane)
		same = same && known && own == word
	}
	return word, same
}
