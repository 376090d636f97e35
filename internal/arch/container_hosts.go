package arch

import "debug/elf"

// HostContainer describes the files of a machine that is no target, as far as
// packaging needs: the relocations of data and debug sections. It is empty for
// a machine of which nothing is known.
func HostContainer(m elf.Machine) *Container {
	if c, ok := hosts[m]; ok {
		return c
	}
	return &Container{}
}

var hosts = map[elf.Machine]*Container{
	elf.EM_386: host[elf.R_386](
		Absolute(elf.R_386_32, 4, Wrapping), Relative(elf.R_386_PC32, 4, Wrapping), Relative(elf.R_386_PLT32, 4, Wrapping)),
	elf.EM_ARM: host[elf.R_ARM](
		Absolute(elf.R_ARM_ABS32, 4, Wrapping), Relative(elf.R_ARM_REL32, 4, Wrapping)),
	elf.EM_AARCH64: host[elf.R_AARCH64](
		Absolute(elf.R_AARCH64_ABS64, 8, Wrapping), Absolute(elf.R_AARCH64_ABS32, 4, Unsigned),
		Relative(elf.R_AARCH64_PREL64, 8, Wrapping), Relative(elf.R_AARCH64_PREL32, 4, Signed)),
	elf.EM_PPC: host[elf.R_PPC](
		Absolute(elf.R_PPC_ADDR32, 4, Wrapping), Relative(elf.R_PPC_REL32, 4, Wrapping)),
	elf.EM_PPC64: host[elf.R_PPC64](
		Absolute(elf.R_PPC64_ADDR64, 8, Wrapping), Absolute(elf.R_PPC64_ADDR32, 4, Unsigned),
		Relative(elf.R_PPC64_REL64, 8, Wrapping), Relative(elf.R_PPC64_REL32, 4, Signed)),
	elf.EM_MIPS: host[elf.R_MIPS](
		Absolute(elf.R_MIPS_64, 8, Wrapping), Absolute(elf.R_MIPS_32, 4, Unsigned)),
	elf.EM_S390: host[elf.R_390](
		Absolute(elf.R_390_64, 8, Wrapping), Absolute(elf.R_390_32, 4, Unsigned), Relative(elf.R_390_PC32, 4, Signed)),
	elf.EM_RISCV: host[elf.R_RISCV](
		Absolute(elf.R_RISCV_64, 8, Wrapping), Absolute(elf.R_RISCV_32, 4, Unsigned)),
}

func host[R NamedRelocation](types ...RelocationType) *Container {
	return &Container{Relocations: append(types, Absolute(R(0), 0, Wrapping)), RelocationName: RelocationNames[R]()}
}
