package elffile

import "debug/elf"

// Types that a relocatable cubin gives to memory with no initial contents. The
// linker turns them into SHT_NOBITS.
const (
	cudaGlobal         = elf.SHT_LOPROC + 0x07
	cudaLocal          = elf.SHT_LOPROC + 0x09
	cudaShared         = elf.SHT_LOPROC + 0x0a
	cudaReservedShared = elf.SHT_LOPROC + 0x15
)

func isCUDANoBits(m elf.Machine, t elf.SectionType) bool {
	return m == elf.EM_CUDA && (t == cudaGlobal || t == cudaLocal || t == cudaShared || t == cudaReservedShared)
}
