package arch

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Class tells register files apart across all vendors, so that one vendor's
// register is refused by another's target.
type Class uint8

// The register classes. Zero is no register.
const (
	ClassGRF Class = iota + 1
	ClassIntelAddress
	ClassIntelFlag
	ClassIntelAccumulator
	ClassIntelSpecial
	ClassSGPR
	ClassVGPR
	ClassAGPR
	ClassAMDSpecial
	ClassR
	ClassUR
	ClassX86
	ClassXMM
)

// Register is the underlying type of target.Register. From the top it packs
// the class (7 bits), whether the position counts elements instead of bytes
// (1), the position inside the register (8) and the number (16).
type Register uint32

const (
	maxNumber   = 0xffff
	maxPosition = 0xff
	inElements  = 1 << 24
)

// NewRegister saturates a number that does not fit, so that it is refused
// later instead of wrapping to a register that exists.
func NewRegister(c Class, number int) Register {
	if number < 0 || number > maxNumber {
		number = maxNumber
	}
	return Register(c)<<25 | Register(number)
}

// Class returns the register's class.
func (r Register) Class() Class { return Class(r >> 25) }

// Number returns the register's number within its class.
func (r Register) Number() int { return int(r & maxNumber) }

// AtByte returns the register with the value starting at the given byte.
func (r Register) AtByte(n int) Register {
	if n < 0 || n > maxPosition {
		n = maxPosition
	}
	return r&^(inElements|maxPosition<<16) | Register(n)<<16
}

// AtElement is AtByte in units of the stored element, as disassemblers count.
func (r Register) AtElement(n int) Register { return r.AtByte(n) | inElements }

// Byte returns where the value starts, for elements of the given byte size.
func (r Register) Byte(elementSize int) int {
	n := int(r >> 16 & maxPosition)
	if r&inElements != 0 {
		return n * elementSize
	}
	return n
}

// Plus returns the start of the register n after r.
func (r Register) Plus(n int) Register { return NewRegister(r.Class(), r.Number()+n) }

// RegisterFile is a run of registers with consecutive DWARF numbers.
type RegisterFile struct {
	Class  Class
	Prefix string   // spelling before the number
	Names  []string // spellings of the registers, for files with no Prefix
	First  int      // number of the first register
	Count  int
	DWARF  uint32 // DWARF number of the first register; 0 is none where there is no Class
	Bytes  int    // size, per lane in a Vector file; 0 means Processor.RegisterBytes
	Vector bool   // every lane has a copy of its own
	Lanes  int    // the lane count this numbering is for; 0 means any
}

// Name spells the register with the given number.
func (f *RegisterFile) Name(number int) string {
	if f.Names != nil {
		return f.Names[number-f.First]
	}
	return f.Prefix + strconv.Itoa(number)
}

// Number returns the DWARF number of r, which must be in the file.
func (f *RegisterFile) Number(r Register) uint32 { return f.DWARF + uint32(r.Number()-f.First) }

// FileOf returns the file that holds r when the kernel has the given lane
// count, or nil.
func (s *Spec) FileOf(r Register, lanes int) *RegisterFile {
	class, n := r.Class(), r.Number()
	for i := range s.Registers {
		f := &s.Registers[i]
		if f.Class == class && n >= f.First && n < f.First+f.Count && (f.Lanes == 0 || f.Lanes == lanes) {
			return f
		}
	}
	return nil
}

// FileOfNumber returns the file that a DWARF register number lies in and the
// register's number within its class. The file is nil for an unknown number.
func (s *Spec) FileOfNumber(dwarf uint64) (*RegisterFile, int) {
	for f := range s.RegisterFiles {
		if (f.Class != 0 || f.DWARF != 0) && dwarf-uint64(f.DWARF) < uint64(f.Count) {
			return f, f.First + int(dwarf-uint64(f.DWARF))
		}
	}
	return nil, 0
}

// RegisterFiles yields Registers and then OtherRegisters.
func (s *Spec) RegisterFiles(yield func(*RegisterFile) bool) {
	for _, files := range [...][]RegisterFile{s.Registers, s.OtherRegisters} {
		for i := range files {
			if !yield(&files[i]) {
				return
			}
		}
	}
}

// Find returns the number of the file's register that has a name, in any letter case.
func (f *RegisterFile) Find(name string) (number int, found bool) {
	if f.Names != nil {
		i := slices.IndexFunc(f.Names, func(known string) bool { return strings.EqualFold(known, name) })
		return f.First + i, i >= 0
	}
	if len(name) <= len(f.Prefix) || !strings.EqualFold(name[:len(f.Prefix)], f.Prefix) {
		return 0, false
	}
	n, err := strconv.ParseUint(name[len(f.Prefix):], 10, 16)
	return int(n), err == nil && int(n) >= f.First && int(n) < f.First+f.Count
}

// SummarizeRegisters lists the registers of some files for an error message.
func SummarizeRegisters(files []RegisterFile) string {
	var names []string
	last := map[string]int{} // by prefix
	for _, f := range files {
		names = append(names, f.Names...)
		if f.Names == nil {
			names, last[f.Prefix] = append(names, f.Prefix), max(last[f.Prefix], f.First+f.Count-1)
		}
	}
	var summary []string
	for _, name := range names {
		if n, isPrefix := last[name]; isPrefix {
			name = fmt.Sprintf("%s0-%[1]s%d", name, n)
		}
		if !slices.Contains(summary, name) {
			summary = append(summary, name)
		}
	}
	return strings.Join(summary, ", ")
}
