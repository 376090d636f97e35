package container

import (
	"fmt"

	"github.com/dwarfgen/dwarfgen/internal/cursor"
	"github.com/dwarfgen/dwarfgen/internal/filetype"
	"github.com/dwarfgen/dwarfgen/internal/lazy"
)

// Intel's legacy program, made of patch tokens, and its debug data have the
// same magic number and headers of the same size. ocloc puts both in an ELF file,
// and writes the debug data to a .dbg file too.
const (
	intelHeaderSize     = 28
	intelProgramSection = "Intel(R) OpenCL Device Binary"
	intelDebugSection   = "Intel(R) OpenCL Device Debug"

	intelDebugKernelSize   = 12
	intelProgramKernelSize = 40
)

func (f *finder) readIntel(p part) error {
	header, err := p.read(0, intelHeaderSize)
	if err != nil {
		return fmt.Errorf("the header of Intel's binary: %w", err)
	}
	word := func(index int) uint64 { return cursor.Uint(header[4*index:][:4]) }
	kernels, offset, readKernel := word(4), intelHeaderSize+word(6), intelProgramKernel
	if isIntelDebugData(p) {
		kernels, offset, readKernel = word(6), intelHeaderSize, intelDebugKernel
	}
	for range kernels {
		kernel, next, err := readKernel(p, offset)
		if err != nil {
			return fmt.Errorf("Intel's kernel at %#x: %w", offset, err) //nolint:staticcheck // a proper name
		}
		if err := f.visit(kernel); err != nil {
			return err
		}
		offset = next
	}
	return nil
}

func isIntelDebugData(p part) bool {
	kernel, _, err := intelDebugKernel(p, intelHeaderSize)
	if err != nil {
		return false
	}
	t, _ := kernel.fileType() // a failure is no match
	return t == filetype.ELF
}

// intelDebugKernel reads three sizes, then what they measure: the name, an ELF
// file, and the finalizer's own stream.
func intelDebugKernel(p part, offset uint64) (kernel part, next uint64, err error) {
	header, err := p.read(offset, intelDebugKernelSize)
	if err != nil {
		return part{}, 0, err
	}
	c := cursor.New(header)
	nameSize, elfSize, streamSize := (uint64(c.U32())+3)&^3, uint64(c.U32()), uint64(c.U32())
	offset += intelDebugKernelSize
	kernel, err = intelKernel(p, offset, nameSize, elfSize, ELF)
	return kernel, offset + nameSize + elfSize + streamSize, err
}

// intelProgramKernel reads a header of sizes, then the name, the code, three
// heaps of state and the patch tokens.
func intelProgramKernel(p part, offset uint64) (kernel part, next uint64, err error) {
	header, err := p.read(offset, intelProgramKernelSize)
	if err != nil {
		return part{}, 0, err
	}
	c := cursor.At(header, 12) // after the checksum and the hash
	nameSize, tokensSize, codeSize := uint64(c.U32()), uint64(c.U32()), uint64(c.U32())
	stateSize := uint64(c.U32()) + uint64(c.U32()) + uint64(c.U32())
	offset += intelProgramKernelSize
	kernel, err = intelKernel(p, offset, nameSize, codeSize, ISA)
	return kernel, offset + nameSize + codeSize + stateSize + tokensSize, err
}

func intelKernel(p part, offset, nameSize, size uint64, format Format) (part, error) {
	name, err := p.text(offset, nameSize)
	if err != nil {
		return part{}, err
	}
	kernel, err := p.slice(offset+nameSize, size)
	kernel.Format, kernel.Kernel = format, name
	return kernel.named(name), err
}

// A member of ocloc's fat binary is named for its pointer size and the version
// of its GPU, such as 64.12.10.0. Others are there to align those.
var (
	oclocMember  = lazy.Regexp(`^(?:32|64)\.(\d+\.\d+)\.\d+$`)
	oclocPadding = lazy.Regexp(`^pad_\d+/$`)
)

// oclocProcessors names GPU versions, as "ocloc ids" gives them.
var oclocProcessors = map[string]string{
	"8.0": "bdw", "9.0": "skl", "9.1": "kbl", "9.2": "cfl", "9.3": "apl", "9.4": "glk",
	"11.0": "icllp", "11.1": "lkf", "11.2": "ehl",
	"12.0": "tgllp", "12.1": "rkl", "12.2": "adl-s", "12.3": "adl-p", "12.4": "adl-n", "12.10": "dg1",
	"12.55": "dg2", "12.56": "dg2", "12.57": "dg2", "12.60": "pvc",
}

// oclocArch returns the architecture that a member's name gives, or "". Later
// GPUs have only ZeBins, which say it themselves.
func oclocArch(member string) string {
	match := oclocMember().FindStringSubmatch(member)
	if match == nil {
		return ""
	}
	return oclocProcessors[match[1]]
}
