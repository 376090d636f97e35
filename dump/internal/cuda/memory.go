package cuda

import (
	"debug/elf"
	"slices"
	"sort"

	"github.com/dwarfgen/dwarfgen/internal/crash"
	"github.com/dwarfgen/dwarfgen/internal/elffile"
	"github.com/dwarfgen/dwarfgen/target"
)

const (
	// windowBytes is the size of a window of generic addresses onto local memory,
	// or onto one block's shared memory. Those of a cluster's blocks lie end to end.
	windowBytes = 1 << 24
	// mostOverlapping is how many sections may start within another. Constant
	// banks are dumped again within the allocations that hold them.
	mostOverlapping = 16
)

// ReadMemory implements [inspect.State].
func (s *warp) ReadMemory(space target.Space, lane int, address uint64, into []byte) bool {
	c := s.core
	switch space {
	case target.Private:
		at, e := s.lane(lane)
		return e != nil && c.readPart(at, cudaLocalMemory, address, into)
	case target.Shared:
		// Rank 0 is also how code that knows nothing of clusters names its own block.
		if rank := address / windowBytes; rank != 0 && rank == s.clusterRank() {
			address %= windowBytes
		}
		return c.readPart(s.block, cudaSharedMemory, address, into)
	case target.Param:
		at, grid := s.grid()
		return grid != nil && c.readPart(at, cudaParameters, address-grid.u64(gridParameters), into)
	case target.Generic:
		return s.readGeneric(lane, address, into)
	}
	return space == target.Global && c.readGlobal(address, into)
}

// ReadConstant reads a constant bank of the warp's grid.
func (s *warp) ReadConstant(bank int, offset uint64, into []byte) bool {
	const bankAddress, bankSize, bankNumber = 0, 8, 12
	if bank == 0 && s.ReadMemory(target.Param, 0, offset, into) {
		return true
	}
	at, grid := s.grid()
	if grid == nil {
		return false
	}
	for _, e := range s.core.entries(at, cudaBankTable) {
		if int64(e.u32(bankNumber)) == int64(bank) && elffile.Within(offset, uint64(len(into)), uint64(e.u32(bankSize))) {
			return s.core.readGlobal(e.u64(bankAddress)+offset, into)
		}
	}
	return false
}

// find returns the entry of one of the device's tables that starts with an id, or nil.
func (s *warp) find(kind elf.SectionType, id uint64) (owner, entry) {
	for at, e := range s.core.entries(s.device, kind) {
		if e.u64(0) == id {
			return at, e
		}
	}
	return owner{}, nil
}

// windows returns the generic addresses of shared and local memory.
func (s *warp) windows() (shared, local uint64, known bool) {
	const sharedWindow, localWindow = 8, 16
	_, grid := s.grid()
	if grid == nil {
		return 0, 0, false
	}
	_, context := s.find(cudaContextTable, grid.u64(gridContext))
	if context == nil {
		return 0, 0, false
	}
	return context.u64(sharedWindow), context.u64(localWindow), true
}

// clusterSize is zero in a launch without clusters. A block's own may differ from its grid's.
func (s *warp) clusterSize() crash.Index {
	const blockCluster = 40
	blocks := s.core.table(s.block.table, cudaBlockTable)
	if int(s.block.entry) < blocks.len() && blocks.entry(int(s.block.entry)).u32(blockCluster) != 0 {
		return blocks.entry(int(s.block.entry)).xyz(blockCluster)
	}
	if _, grid := s.grid(); grid != nil {
		return grid.xyz(gridCluster)
	}
	return crash.Index{}
}

// clusterRank returns the number of the warp's block in its cluster.
func (s *warp) clusterRank() (rank uint64) {
	size := s.clusterSize()
	for i := len(size) - 1; i >= 0; i-- {
		count := max(size[i], 1)
		rank = rank*uint64(count) + uint64(s.blockIndex[i]%count)
	}
	return rank
}

func (s *warp) readGeneric(lane int, address uint64, into []byte) bool {
	shared, local, known := s.windows()
	shared += s.clusterRank() * windowBytes
	switch {
	case !known:
		return false
	case address-shared < windowBytes:
		return s.ReadMemory(target.Shared, lane, address-shared, into)
	case address-local < windowBytes:
		return s.ReadMemory(target.Private, lane, address-local, into)
	}
	return s.core.readGlobal(address, into)
}

func (c *core) readPart(of owner, kind elf.SectionType, address uint64, into []byte) bool {
	index := c.part(of, kind)
	return index != 0 && c.readSection(&c.sections[index], address, into)
}

// globalBelow returns the last few sections of global memory that start at or below an address.
func (c *core) globalBelow(address uint64) []*section {
	i := sort.Search(len(c.global), func(i int) bool { return c.global[i].address > address })
	return c.global[max(i-mostOverlapping, 0):i]
}

func (c *core) readGlobal(address uint64, into []byte) bool {
	return slices.ContainsFunc(c.globalBelow(address), func(s *section) bool { return c.readSection(s, address, into) })
}

// MappedBelow implements [crash.Analysis]. A dump without global memory has only
// constant banks, which are no map.
func (s *warp) MappedBelow(address uint64) (r crash.Range, hasMap bool) {
	const largestBank = 64 << 10
	if !slices.ContainsFunc(s.core.global, func(g *section) bool { return g.size > largestBank }) {
		return r, false
	}
	for _, g := range s.core.globalBelow(address) {
		if g.address+g.size > r.Address+r.Size {
			r = crash.Range{Address: g.address, Size: g.size}
		}
	}
	return r, true
}

func (c *core) readSection(s *section, address uint64, into []byte) bool {
	if address < s.address || !elffile.Within(address-s.address, uint64(len(into)), s.size) {
		return false
	}
	n, _ := c.file.Open(s.offset, s.size).ReadAt(into, int64(address-s.address))
	return n == len(into)
}
