package arch

// Container says how a vendor's binaries are laid out and relocated.
type Container struct {
	SectionPerKernel bool   // code lies in .text.<kernel>, each at address 0 until loaded
	CodeAlign        uint64 // alignment of a kernel's first instruction
}
