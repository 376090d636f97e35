package elffile

import (
	"debug/elf"
	"fmt"
)

// Relocation is an entry of a REL or RELA section.
type Relocation struct {
	Offset       uint64
	Symbol, Type uint32
	Addend       uint64 // in two's complement; 0 in REL
}

// sectionCREL is the type of LLVM's experimental compact relocations, which are not decoded.
const sectionCREL elf.SectionType = 0x40000014

// IsRelocations reports whether the section holds relocations, in any form.
func (s *Section) IsRelocations() bool {
	return s.Type == elf.SHT_REL || s.Type == elf.SHT_RELA || s.Type == sectionCREL
}

// RelocationSize returns the size of an entry in bytes, for SHT_REL or SHT_RELA.
func (e Encoding) RelocationSize(form elf.SectionType) uint64 {
	if form == elf.SHT_RELA {
		return 3 * e.WordSize()
	}
	return 2 * e.WordSize()
}

func (r *Relocation) code(c *coder, form elf.SectionType) {
	typeBits := c.byClass(8, 32)
	info := uint64(r.Symbol)<<typeBits | uint64(r.Type)
	c.word(&r.Offset, &info)
	r.Symbol, r.Type = uint32(info>>typeBits), uint32(info&(1<<typeBits-1))
	if form == elf.SHT_RELA {
		c.word(&r.Addend)
		r.Addend = signExtend(r.Addend, c.WordSize())
	}
}

// Relocations decodes data, the contents of a REL or RELA section.
func (e Encoding) Relocations(s *Section, data []byte) ([]Relocation, error) {
	if s.Type == sectionCREL {
		return nil, fmt.Errorf("cannot read section %q: its relocations are of type SHT_CREL; assemble it without --crel", s.Name)
	}
	size := int(e.RelocationSize(s.Type))
	if len(data)%size != 0 || s.Has(elf.SHF_COMPRESSED) {
		return nil, Malformedf("section %q does not hold whole entries of %d bytes", s.Name, size)
	}
	list, records := make([]Relocation, len(data)/size), e.reader(data)
	for i := range list {
		list[i].code(records, s.Type)
	}
	return list, nil
}

// EncodeRelocations returns the contents of a section of type SHT_REL or SHT_RELA.
func (e Encoding) EncodeRelocations(form elf.SectionType, list []Relocation) []byte {
	c, data := e.writer(len(list), e.RelocationSize(form))
	for _, r := range list {
		r.code(c, form)
	}
	return data
}
