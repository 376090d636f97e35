// Package snapshot reads what was saved of a stopped wave, and turns it into one that can be unwound.
package snapshot

import (
	"cmp"
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/target"
)

// EveryLane is the lane of a [Region] that is the same for all lanes.
const EveryLane = -1

// Snapshot is what was saved of a stopped wave.
type Snapshot struct {
	// Target has the wave's processor, where the file does not name it. Zero
	// means the file's target.
	Target   target.Target
	LoadBias uint64 // what was added to the file's addresses when it was loaded
	Kernel   string // needed only where the file's kernels share addresses
	Lanes    int    // in the wave; 0 leaves that to the file
	// Registers holds the first bytes of each register, as [wave.State] names and
	// lays them out. "pc" and "exec" may be used on every target.
	Registers map[string][]byte
	Memory    []Region // where regions overlap, the later one counts
}

// Region is a run of bytes in memory.
type Region struct {
	Space   target.Space
	Lane    int // whose memory it is in a space that each lane has its own of, or [EveryLane]
	Address uint64
	Data    []byte
}

// OfRecord reads an AMD context-save record into a snapshot, which
// shares memory with it. The target must have a processor.
func OfRecord(t target.Target, data []byte, shape target.RecordShape) (*Snapshot, error) {
	traps, err := t.Traps()
	if err != nil {
		return nil, err
	}
	record, err := traps.ParseRecord(data, shape)
	if err != nil {
		return nil, err
	}
	s := &Snapshot{Target: t, Lanes: record.Lanes, Registers: record.Registers}
	if len(record.LDS) > 0 {
		s.Memory = []Region{{Space: target.Shared, Data: record.LDS}}
	}
	return s, nil
}

// indexed is a snapshot with its memory indexed.
type indexed struct {
	registers map[string][]byte
	memories  map[memoryKey][]Region // by address, with no overlaps
}

type memoryKey struct {
	space target.Space
	lane  int
}

func newState(spec *arch.Spec, registers map[string][]byte, regions []Region) *indexed {
	s := &indexed{registers, map[memoryKey][]Region{}}
	for _, r := range regions {
		key := memoryKey{target.Space(spec.MemoryOf(arch.Space(r.Space))), EveryLane}
		if key.space == target.Private {
			key.lane = r.Lane
		}
		if len(r.Data) > 0 && !r.wraps() {
			s.memories[key] = append(s.memories[key], r)
		}
	}
	for key, list := range s.memories {
		s.memories[key] = flatten(list)
	}
	return s
}

func (r Region) last() uint64 { return r.Address + uint64(len(r.Data)) - 1 }

func (r Region) wraps() bool { return len(r.Data) > 0 && r.last() < r.Address }

// flatten joins regions that overlap, and sorts the result.
func flatten(regions []Region) []Region {
	type span struct{ first, last uint64 }
	var spans []span
	for _, r := range slices.SortedFunc(slices.Values(regions), func(a, b Region) int { return cmp.Compare(a.Address, b.Address) }) {
		if n := len(spans); n > 0 && r.Address <= spans[n-1].last {
			spans[n-1].last = max(spans[n-1].last, r.last())
		} else {
			spans = append(spans, span{r.Address, r.last()})
		}
	}
	flat := make([]Region, len(spans))
	for i, s := range spans {
		flat[i] = Region{Address: s.first, Data: make([]byte, s.last-s.first+1)}
	}
	for _, r := range regions {
		copy(bytesAt(flat, r.Address), r.Data)
	}
	return flat
}

// bytesAt returns the rest of the flattened region that holds address, or nil.
func bytesAt(flat []Region, address uint64) []byte {
	i, _ := slices.BinarySearchFunc(flat, address, func(r Region, address uint64) int { return cmp.Compare(r.last(), address) })
	if i == len(flat) || flat[i].Address > address {
		return nil
	}
	return flat[i].Data[address-flat[i].Address:]
}

func (s *indexed) ReadRegister(name string, offset int, into []byte) bool {
	data := s.registers[name]
	return offset <= len(data) && copy(into, data[offset:]) == len(into)
}

func (s *indexed) ReadMemory(space target.Space, lane int, address uint64, into []byte) bool {
	own, common := s.memories[memoryKey{space, lane}], s.memories[memoryKey{space, EveryLane}]
	for len(into) > 0 {
		data := bytesAt(own, address)
		if data == nil {
			data = bytesAt(common, address)
			if data == nil {
				return false
			}
			if len(own) > 0 {
				data = data[:1] // the lane's own bytes may start at the next address
			}
		}
		n := copy(into, data)
		into, address = into[n:], address+uint64(n)
	}
	return true
}
