package wave

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/callframe"
	"github.com/dwarfgen/dwarfgen/internal/eval"
	"github.com/dwarfgen/dwarfgen/internal/expr"
	"github.com/dwarfgen/dwarfgen/internal/isa/amdgpu"
)

// ROCm's compiler and clang 23 write rules for AMD, which hold at a call. They do not
// say which lanes entered a function, and they lag behind its prologue and its epilogue.

// scaledCFA corrects an address in the whole wave's scratch that is given as a stack
// pointer plus an offset. clang 23 writes that even where the pointer counts one lane's bytes.
func (e *evaluator) scaledCFA(rules *eval.Frame, cfa eval.Location) (eval.Location, error) {
	rule, space := rules.Row.CFA, e.spec.SpaceOf(arch.SpacePrivateWave)
	switch {
	case space == nil || rule.Expression != nil || rule.Space != space.Number || e.vendor.Processor.ScaledStack:
		return cfa, nil
	case e.vendor.Processor.Name == "" && !e.listsOverwritten(rules): // others write it only where it is right
		return cfa, nil
	case e.vendor.Processor.Name == "" || e.Lanes == 0:
		return cfa, errors.New("how the stack pointer is scaled depends on the processor and the lane count")
	}
	pointer, _ := cfa.Plus(-rule.Offset).Address()
	return eval.InSpace(space.Number, pointer*uint64(e.Lanes)).Plus(rule.Offset), nil
}

// lagsBehind reports whether LLVM's rule for a scalar register is out of date, so that
// only the code can say where the caller's value is. The prologue replaces the frame pointer before
// it gives a rule for it, and the epilogue takes back none of the rules that name a VGPR's lanes.
func (e *evaluator) lagsBehind(rules *eval.Frame, number uint64) bool {
	file, n := e.spec.FileOfNumber(number)
	if e.isCaller || file == nil || file.Vector || amdgpu.For(e.vendor.Processor) == nil || !e.listsOverwritten(rules) {
		return false
	}
	rule := rules.Registers[number]
	if rule.Kind == callframe.NoRule {
		return file.Class == arch.ClassSGPR && n == amdgpu.FramePointer
	}
	file, n = e.firstRegister(rule.Expression)
	return file != nil && file.Class == arch.ClassVGPR && e.saveOf(uint32(n)).Reloaded
}

// firstRegister returns the first register that a rule's expression names, or a nil file.
func (e *evaluator) firstRegister(expression []byte) (*arch.RegisterFile, int) {
	operators, _ := expr.Decode(expression, e.program.Context(nil, 0).Format) // running the rule reports its damage
	for _, o := range operators {
		if number, isRegister := o.Register(); isRegister {
			return e.spec.FileOfNumber(number)
		}
	}
	return nil, 0
}

// savedApartFromCFA reports whether a VGPR was stored at an offset from another register than the
// CFA now counts from. That is so in a prologue and an epilogue, and matters if they align the frame.
func (e *evaluator) savedApartFromCFA(rules *eval.Frame, vgpr uint32) bool {
	if e.isCaller || amdgpu.For(e.vendor.Processor) == nil {
		return false
	}
	_, base := e.spec.FileOfNumber(rules.Row.CFA.Register)
	if rules.Row.CFA.Expression != nil {
		_, base = e.firstRegister(rules.Row.CFA.Expression)
	}
	save := e.saveOf(vgpr)
	return save.Reloaded || save.InFrame && int(save.Base) != base
}

// readLanesAtEntry reads bytes of a caller's VGPR from where the code has put them.
func (e *evaluator) readLanesAtEntry(vgpr uint32, offset uint64, into []byte) error {
	for len(into) > 0 {
		word, err := e.amdLaneAtEntry(amdgpu.Slot{IsLane: true, Number: vgpr, Lane: uint32(offset / WordBytes)})
		if err != nil {
			return err
		}
		n := copy(into, binary.LittleEndian.AppendUint32(nil, uint32(word))[offset%WordBytes:])
		into, offset = into[n:], offset+uint64(n)
	}
	return nil
}

// readSavedByLLVM reads a caller's register that has a rule.
func (h *host) readSavedByLLVM(rules *eval.Frame, number uint64, name string, offset uint64, into []byte) error {
	if file, n := h.spec.FileOfNumber(number); file != nil && file.Class == arch.ClassVGPR && h.savedApartFromCFA(rules, uint32(n)) {
		return h.readLanesAtEntry(uint32(n), offset, into)
	}
	// A VGPR is saved for the lanes that entered. Those that are active did, and any other may have.
	dependsOnLanes := false
	read := func(lanes func() uint64, into []byte) error {
		h.entryLanes = func() uint64 {
			dependsOnLanes = true
			return lanes()
		}
		l, err := h.AtEntry(number)
		if err != nil {
			return err
		}
		return h.readFrom(l, offset, into)
	}
	err := read(func() uint64 { return math.MaxUint64 }, into)
	if err != nil || !dependsOnLanes {
		return err
	}
	other := make([]byte, len(into))
	if read(h.enteredLanes, other) != nil || !bytes.Equal(into, other) {
		return fmt.Errorf("a callee saved only the active lanes of register %s, and lane %d may not be one", name, offset/WordBytes)
	}
	return nil
}

func (e *evaluator) isExec(number uint64) bool {
	file, n := e.spec.FileOfNumber(number)
	return file != nil && file.Name(n) == "exec"
}
