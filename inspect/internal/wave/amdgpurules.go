package wave

import (
	"bytes"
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
	operators, _ := expr.Decode(rule.Expression, e.program.Context(nil, 0).Format) // running the rule reports its damage
	for _, o := range operators {
		if number, isRegister := o.Register(); isRegister {
			file, n := e.spec.FileOfNumber(number)
			return file != nil && file.Class == arch.ClassVGPR && e.saveOf(uint32(n)).Reloaded
		}
	}
	return false
}

// readSavedByLLVM reads a caller's register that has a rule.
func (h *host) readSavedByLLVM(number uint64, name string, offset uint64, into []byte) error {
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
