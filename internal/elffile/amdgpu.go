package elffile

import (
	"debug/elf"
	"strings"
)

// amdKernelTest returns a test for the kernels of a code object that are no
// STT_FUNC. In version 2 they have a type of their own, and in later ones a
// label with no type is a kernel if it has a descriptor.
func (f *File) amdKernelTest(symbols []Symbol) func(*Symbol) bool {
	if f.Machine != elf.EM_AMDGPU {
		return func(*Symbol) bool { return false }
	}
	const hsaKernel = elf.STT_LOOS // STT_AMDGPU_HSA_KERNEL
	hasDescriptor := map[string]bool{}
	for _, s := range symbols {
		if kernel, ok := strings.CutSuffix(s.Name, ".kd"); ok {
			hasDescriptor[kernel] = true
		}
	}
	return func(s *Symbol) bool {
		return s.Type() == hsaKernel || s.Type() == elf.STT_NOTYPE && hasDescriptor[s.Name]
	}
}
