package sass

import "encoding/binary"

// The relocations of instructions that linked cubins keep, without "R_CUDA_".
const (
	abs32Low32  = 56
	abs32High32 = 57
	abs47At34   = 58
	abs55At16   = 75 // ABS55_16_34: eight bits at 16, and the rest at 34
	abs56At16   = 114
)

// Relocate puts an address into the instruction at the start of code. An address
// of 0 is one that is not known. Where the result would not be the instruction
// that ran, it leaves one that [Decode] declines.
func Relocate(code []byte, relocation uint32, address uint64) {
	if len(code) < Size {
		return
	}
	w := word{low: binary.LittleEndian.Uint64(code), high: binary.LittleEndian.Uint64(code[8:])}
	switch {
	case relocation == abs47At34:
		w.put(34, 48, address>>2)
	case relocation == abs55At16 || relocation == abs56At16:
		w.put(16, 8, address>>2)
		w.put(34, 48, address>>10)
	case relocation == abs32Low32 && address != 0:
		w.put(32, 32, address)
	case relocation == abs32High32 && address != 0:
		w.put(32, 32, address>>32)
	default:
		w.put(9, 3, 0) // no instruction has this form
	}
	binary.LittleEndian.PutUint64(code, w.low)
	binary.LittleEndian.PutUint64(code[8:], w.high)
}

// put sets a field that starts in the low word.
func (w *word) put(at, count int, v uint64) {
	mask := uint64(1)<<count - 1
	v &= mask
	w.low = w.low&^(mask<<at) | v<<at
	w.high = w.high&^(mask>>(64-at)) | v>>(64-at)
}
