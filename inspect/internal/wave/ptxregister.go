package wave

import (
	"fmt"
	"slices"

	"github.com/dwarfgen/dwarfgen/inspect/internal/image"
	"github.com/dwarfgen/dwarfgen/inspect/internal/value"
	"github.com/dwarfgen/dwarfgen/internal/cursor"
	"github.com/dwarfgen/dwarfgen/internal/ranges"
)

// ptxRegisterSection is where ptxas says what became of each virtual register.
// Each function has its name and a 32-bit count of entries. An entry has:
//
//	u32 word, name, u32 class<<24 | number, u32 start, u32 end
const ptxRegisterSection = ".nv_debug_info_reg_sass"

// The classes of place, from CUDBGRegClass in cudadebugger.h. With the class in
// its top byte, a whole register's number is its DWARF number.
const (
	classPredicate        = 0x02
	classHalfRegister     = 0x04
	classRegister         = 0x05
	classStackSlot        = 0x07
	classUniformPredicate = 0x09
	classUniformHalf      = 0x0a
	classUniformRegister  = 0x0b

	classShift = 24
	numberMask = 1<<classShift - 1
)

// ptxWord is where 32 bits of a virtual register are, over a range of code.
type ptxWord struct {
	ranges.Range
	index uint64 // 0 for the lowest word
	place uint64
}

// ptxRegisters lists the words of each virtual register. It is nil for a file
// with no table.
type ptxRegisters map[ptxRegister][]ptxWord

type ptxRegister struct {
	section *image.Section
	name    string
}

func readPTXRegisters(img *image.Image) (ptxRegisters, error) {
	at := slices.IndexFunc(img.Sections, func(s *image.Section) bool { return s.Name == ptxRegisterSection })
	if at < 0 {
		return nil, nil
	}
	functions := map[string]image.Symbol{}
	for _, s := range img.Functions {
		functions[s.Name] = s
	}
	table := ptxRegisters{}
	c := cursor.New(img.Sections[at].Data)
	for c.Left() > 0 && !c.Failed() {
		function := functions[string(c.CString())]
		for count := c.U32(); count > 0 && !c.Failed(); count-- {
			word := ptxWord{index: uint64(c.U32())}
			key := ptxRegister{function.Home, string(c.CString())}
			word.place = uint64(c.U32())
			// The instruction at start writes the word, and the one at end may read it.
			word.Low = function.PC + uint64(c.U32()) + 1
			word.High = function.PC + uint64(c.U32()) + 1
			table[key] = append(table[key], word)
		}
	}
	if c.Failed() {
		return nil, fmt.Errorf("%s: %w", ptxRegisterSection, c.Err())
	}
	return table, nil
}

// virtualWords returns the words of a virtual register all over the function
// at the evaluator's place, and false if the number is of no virtual register.
func (e *evaluator) virtualWords(number uint64) (words []ptxWord, isVirtual bool, err error) {
	nameOf := e.spec.Consumers.VirtualRegister
	if nameOf == nil || nameOf(number) == "" {
		return nil, false, nil
	}
	table, err := e.binary.ptxRegisters()
	if table == nil && err == nil {
		err = fmt.Errorf("it is in the virtual register %s", nameOf(number))
	}
	words = table[ptxRegister{e.program.Image.CodeAt(e.at.PC), nameOf(number)}]
	if err == nil {
		err = e.budget.Spend(len(words))
	}
	return words, true, err
}

func virtualBytes(words []ptxWord) int {
	var last uint64
	for _, w := range words {
		last = max(last, w.index)
	}
	return int(min((last+1)*WordBytes, widestRegister))
}

func (h *host) readVirtual(words []ptxWord, offset uint64, into []byte) error {
	for len(into) > 0 {
		at := slices.IndexFunc(words, func(w ptxWord) bool { return w.index == offset/WordBytes && w.Contains(h.at.PC) })
		if at < 0 {
			return value.ErrOptimisedOut
		}
		n := min(len(into), int(WordBytes-offset%WordBytes))
		if err := h.readWord(words[at].place, offset%WordBytes, into[:n]); err != nil {
			return err
		}
		into, offset = into[n:], offset+uint64(n)
	}
	return nil
}

func (h *host) readWord(place, offset uint64, into []byte) error {
	const halfBytes = WordBytes / 2
	switch class, number := place>>classShift, place&numberMask; class {
	case classRegister, classUniformRegister, classPredicate, classUniformPredicate:
		return h.readReal(place, offset, into)
	case classHalfRegister, classUniformHalf:
		if int(offset)+len(into) > halfBytes {
			return fmt.Errorf("the location runs past the end of a register of %d bytes", halfBytes)
		}
		// Halves are counted through the registers of the next class.
		return h.readReal((class+1)<<classShift|number/2, number%2*halfBytes+offset, into)
	case classStackSlot:
		var base [WordBytes]byte
		if err := h.readReal(classRegister<<classShift|number>>16, 0, base[:]); err != nil {
			return err
		}
		return h.Memory(h.frameSpace(), cursor.Uint(base[:])+number&0xffff+offset, into)
	default:
		return fmt.Errorf("%s gives a place of class %d, which is not understood", ptxRegisterSection, class)
	}
}
