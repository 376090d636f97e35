package fault

import (
	"debug/elf"
	"encoding/binary"
	"strings"

	"github.com/dwarfgen/dwarfgen/internal/elffile"
	"github.com/dwarfgen/dwarfgen/internal/isa/sass"
	"github.com/dwarfgen/dwarfgen/target"
)

const (
	wordBytes = 4
	// windowBytes is the size of the generic addresses' windows onto shared and local memory.
	windowBytes = 1 << 24
)

// stop is a warp at the time of the dump. It keeps what it has read.
type stop struct {
	*Warp
	launch    Launch
	kernel    *kernel // nil if its calls are not known
	registers *file
	// hasBanks is set if the dump has constant banks, and they are those of this launch.
	hasBanks          bool
	pointerParameters map[int]uint64
	// slots has the symbols whose addresses are in constant bank 4, by offset.
	slots map[uint64]*elffile.Symbol
}

// file has a value for each register and lane, where that is known.
type file struct {
	known [sass.Regs]Lanes
	words [sass.Regs][warpLanes]uint32
}

func (f *file) read(r sass.Reg, lane int) (uint32, bool) {
	if r == sass.RZ || r == sass.PT {
		return map[sass.Reg]uint32{sass.PT: 1}[r], true
	}
	return f.words[r][lane], f.known[r].Has(lane)
}

func (w *Warp) stop() *stop {
	s := &stop{Warp: w, launch: w.Launch()}
	s.kernel = w.Program.kernelAt(s.launch.Entry)
	var word [wordBytes]byte
	at, _ := s.sizesInBank()
	s.hasBanks = w.ReadConstant(0, at, word[:]) && binary.LittleEndian.Uint32(word[:]) == s.launch.BlockSize[0]
	return s
}

// groups returns the valid lanes, in sets that are at one PC and all active or not.
func (w *Warp) groups() (groups []Lanes) {
	for left := w.Valid; left != 0; {
		var group Lanes
		for lane := range left.All() {
			if first := left.first(); w.PC[lane] == w.PC[first] && w.Active.Has(lane) == w.Active.Has(first) {
				group |= 1 << lane
			}
		}
		groups, left = append(groups, group), left&^group
	}
	return groups
}

func (w *Warp) readRegister(r sass.Reg, lane int) (uint32, bool) {
	if r == sass.RZ || r == sass.PT {
		return map[sass.Reg]uint32{sass.PT: 1}[r], true
	}
	if r.IsUniform() {
		lane = 0
	}
	var word [wordBytes]byte
	known := w.ReadRegister(strings.ToLower(r.String()), wordBytes*lane, word[:])
	v := binary.LittleEndian.Uint32(word[:])
	if r.IsPredicate() {
		v = min(v, 1)
	}
	return v, known
}

// file returns all the registers. Each kind ends at the first that the dump lacks.
func (s *stop) file() *file {
	if s.registers != nil {
		return s.registers
	}
	s.registers = new(file)
	for lane := range (s.Valid &^ s.InDriver).All() {
		for _, kind := range [][2]sass.Reg{{sass.R0, sass.RZ}, {sass.P0, sass.PT}, {sass.UR0, sass.P0 - 1}, {sass.UP0, sass.Regs - 1}} {
			for r := kind[0]; r < kind[1]; r++ {
				word, known := s.readRegister(r, lane)
				if !known {
					break
				}
				s.registers.words[r][lane], s.registers.known[r] = word, s.registers.known[r]|1<<lane
			}
		}
	}
	return s.registers
}

// writtenByOthers returns the uniform registers that may hold what lanes outside a group wrote.
func (s *stop) writtenByOthers(group Lanes) (written registers) {
	if s.lacksLanes() { // they may have gone any way before they exited
		return allUniform
	}
	for _, other := range s.groups() {
		if other == group {
			continue
		}
		if b := s.Program.blockAt(s.PC[other.first()]); b != nil && b.op == sass.Converge {
			written.join(b.writtenByOtherLanes())
		} else {
			return allUniform
		}
	}
	return written
}

// lacksLanes reports whether the warp may have had more lanes than it has now.
func (s *stop) lacksLanes() bool {
	if s.Valid == 1<<warpLanes-1 {
		return false
	}
	// The last warp of a block may never have had them.
	size := s.launch.BlockSize
	last := warpLanes - 1
	for last > 0 && !s.Valid.Has(last) {
		last--
	}
	thread, known := s.Thread(last)
	return !known || s.Valid != 1<<(last+1)-1 || thread != [3]uint32{size[0] - 1, size[1] - 1, size[2] - 1}
}

func (s *stop) hasClusters() bool {
	size := s.launch.ClusterSize
	return max(size[0], size[1], size[2]) > 1
}

// fixed returns a lane's value of an operand that is no register.
func (s *stop) fixed(o sass.Operand, lane int) (uint32, bool) {
	switch n := o.Value; {
	case o.Kind == sass.Immediate:
		return uint32(n), true
	case o.Kind == sass.Constant:
		return s.constant(int(o.Bank), uint64(n))
	case n == sass.LaneID:
		return uint32(lane), true
	case n == sass.ClusterRank:
		return 0, !s.hasClusters() && s.launch.Entry != 0
	case n >= sass.BlockX:
		return s.launch.Block[n-sass.BlockX], true
	}
	thread, known := s.Thread(lane)
	return thread[o.Value-sass.ThreadX], known
}

// sizesInBank returns where constant bank 0 has the sizes of the block and the grid.
func (s *stop) sizesInBank() (block, grid uint64) {
	if s.Program.sm >= 100 {
		return 0x360, 0x370
	}
	return 0, 0xc
}

func (s *stop) readConstant(bank int, offset uint64, into []byte) bool {
	isParameter := bank == 0 && offset >= s.launch.Parameters
	return (s.hasBanks || isParameter) && s.ReadConstant(bank, offset, into)
}

// constant reads a word of a constant bank. A dump without those still says
// what is in some places.
func (s *stop) constant(bank int, offset uint64) (uint32, bool) {
	var word [wordBytes]byte
	if s.readConstant(bank, offset, word[:]) {
		return binary.LittleEndian.Uint32(word[:]), true
	}
	blockSize, gridSize := s.sizesInBank()
	switch {
	case offset%wordBytes != 0 || s.launch.BlockSize[0] == 0:
	case bank == 0 && offset-blockSize < 3*wordBytes:
		return s.launch.BlockSize[(offset-blockSize)/wordBytes], true
	case bank == 0 && offset-gridSize < 3*wordBytes:
		return s.launch.GridSize[(offset-gridSize)/wordBytes], true
	case bank == 4:
		if symbol := s.slot(offset &^ 7); symbol != nil {
			return uint32(symbol.Value >> (8 * (offset & 7))), true
		}
	}
	return 0, false
}

// slot returns the variable whose address the driver put at an offset of constant bank 4, or nil.
func (s *stop) slot(offset uint64) *elffile.Symbol {
	if m := s.Program.module(s.launch.Entry); m != nil && s.slots == nil {
		s.slots = map[uint64]*elffile.Symbol{}
		isBank := func(in *elffile.Section) bool { return in.Name == ".nv.constant4" }
		m.relocations(isBank, func(_ *elffile.Section, r elffile.Relocation, to *elffile.Symbol) {
			const address64 = 2 // R_CUDA_64
			if r.Type == address64 && r.Addend == 0 && to.Type() == elf.STT_OBJECT && isLoaded(to) {
				s.slots[r.Offset] = to
			}
		})
	}
	return s.slots[offset]
}

// location is an address in a space that is not generic.
type location struct {
	space   sass.Space
	address uint64
}

// locate works an address out from a lane's registers.
func (s *stop) locate(a sass.Address, register func(sass.Reg) (uint32, bool)) (location, bool) {
	known := true
	read := func(r sass.Reg, words int) (sum uint64) {
		for i := range words {
			word, has := register(r.Plus(i))
			sum, known = sum|uint64(word)<<(32*i), known && has
		}
		return sum
	}
	base, uniform := addressWords(a)
	address := read(a.Base, base)*uint64(a.Scale) + read(a.Uniform, uniform) + uint64(a.Offset)
	if uniform == 1 {
		return location{a.Space, uint64(uint32(address))}, known
	}
	if a.Space == sass.Global {
		return location{sass.Global, address}, known
	}
	at, resolved := s.resolve(address)
	return at, known && resolved
}

// addressWords returns how many registers the base and the uniform part of an address take.
func addressWords(a sass.Address) (base, uniform int) {
	switch {
	case a.Space == sass.Shared || a.Space == sass.Local:
		return 1, 1
	case a.Narrow:
		return 1, 2
	}
	return 2, 2
}

// addressRegisters returns those that an address is made from.
func addressRegisters(a sass.Address) []sass.Reg {
	if a.Space == sass.NoSpace {
		return nil
	}
	base, uniform := addressWords(a)
	return append([]sass.Reg{a.Base, a.Base.Plus(1)}[:base:base], []sass.Reg{a.Uniform, a.Uniform.Plus(1)}[:uniform]...)
}

// resolve finds the space of a generic address.
func (s *stop) resolve(address uint64) (location, bool) {
	shared, local := s.launch.SharedWindow, s.launch.LocalWindow
	switch {
	case shared == 0 || local == 0:
		return location{}, false
	case address-local < windowBytes:
		return location{sass.Local, address - local}, true
	case address-shared < windowBytes:
		return location{sass.Shared, address - shared}, true
	}
	return location{sass.Global, address}, true
}

var targetSpaces = map[sass.Space]target.Space{
	sass.Generic: target.Generic, sass.Global: target.Global, sass.Shared: target.Shared, sass.Local: target.Private,
}

func (s *stop) read(at location, lane int, into []byte) bool {
	return s.ReadMemory(targetSpaces[at.space], lane, at.address, into)
}
