package cuda

import (
	"debug/elf"
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/crash"
	"github.com/dwarfgen/dwarfgen/internal/cursor"
	"github.com/dwarfgen/dwarfgen/internal/elffile"
)

// The fields of a grid's entry.
const (
	gridContext    = 8
	gridEntry      = 24
	gridParameters = 48 // their offset in constant bank 0
	gridSize       = 72
	gridBlockSize  = 84
	gridCluster    = 104
)

// grid returns the entry of the warp's grid, or nil.
func (s *warp) grid() (owner, entry) { return s.find(cudaGridTable, s.gridID) }

// Launch implements [crash.Analysis].
func (s *warp) Launch() *crash.Launch {
	at, grid := s.grid()
	if grid == nil {
		return nil
	}
	c, entry := s.core, grid.u64(gridEntry)
	launch := &crash.Launch{
		Grid: grid.xyz(gridSize), Block: grid.xyz(gridBlockSize), Cluster: s.clusterSize(), SharedBytes: int(s.sharedSize),
	}
	var slots []crash.Slot
	if cubin := c.cubinAt(entry); cubin != nil {
		launch.Kernel = kernelAt(cubin, entry)
		slots = parameterSlots(cubin, launch.Kernel)
	}
	var data []byte
	if index := c.part(at, cudaParameters); index != 0 && c.sections[index].size <= crash.MaxArgumentBytes {
		data, _ = c.file.Bytes(c.sections[index].offset, c.sections[index].size)
	}
	launch.SetArguments(data, slots, c.codeAt, entry)
	return launch
}

// kernelAt returns the symbol of the kernel that starts at an address, or "".
func kernelAt(cubin *elffile.File, entry uint64) string {
	symbols, _ := cubin.Symbols(cubin.IndexOfType(elf.SHT_SYMTAB))
	at := slices.IndexFunc(symbols, func(s elffile.Symbol) bool { return s.Type() == elf.STT_FUNC && s.Value == entry })
	if at < 0 {
		return ""
	}
	return symbols[at].Name
}

// parameterSlots reads where a kernel's parameters lie from its section of
// attributes. It returns nil if that is missing or damaged.
func parameterSlots(cubin *elffile.File, kernel string) []crash.Slot {
	const (
		hasBody        = 4    // a format
		parameter      = 0x17 // an attribute
		largeParameter = 0x45 // that of a kernel with over 4 KiB of parameters
	)
	section := cubin.Section(".nv.info." + kernel)
	if section == nil {
		return nil
	}
	data, err := cubin.Contents(section)
	if err != nil {
		return nil
	}
	byOrdinal := map[int]crash.Slot{}
	for in := cursor.New(data); in.Left() > 0; {
		format, attribute, size := in.U8(), in.U8(), in.U16()
		if format != hasBody {
			size = 0
		}
		body := in.Sub(uint64(size))
		body.U32()
		ordinal, offset, sizes := body.U16(), body.U16(), body.U32()
		switch {
		case in.Failed():
			return nil
		case attribute == parameter:
			byOrdinal[int(ordinal)] = crash.Slot{Offset: int(offset), Size: int(sizes >> 18)}
		case attribute == largeParameter:
			byOrdinal[int(ordinal)] = crash.Slot{Offset: int(offset), Size: int(sizes & 0xffff)}
		}
	}
	slots := make([]crash.Slot, len(byOrdinal))
	for i := range slots {
		slots[i] = byOrdinal[i]
		if slots[i].Size == 0 {
			return nil
		}
	}
	return slots
}
