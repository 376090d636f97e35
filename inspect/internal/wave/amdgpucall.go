package wave

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/cursor"
	"github.com/dwarfgen/dwarfgen/internal/eval"
	"github.com/dwarfgen/dwarfgen/internal/isa/amdgpu"
	"github.com/dwarfgen/dwarfgen/target"
)

// Upstream clang 22 gives each AMD function an FDE with no rules. This file finds
// the return address and the caller's frame pointer all the same, from the
// instructions with which LLVM saves and restores them.

// amdCode keeps what reading a function's code has shown, since every lane of
// every variable in every caller asks again.
type amdCode struct {
	homes  map[uint32]amdgpu.Slot // by SGPR
	saves  map[uint32]amdgpu.Save // by VGPR
	values map[amdgpu.Slot]uint64
}

func remember[K comparable, V any](table *map[K]V, key K, value V) {
	if *table == nil {
		*table = map[K]V{}
	}
	(*table)[key] = value
}

// isBareAMD reports whether a function's rules are those that clang leaves empty.
func (e *evaluator) isBareAMD(rules *eval.Frame) bool {
	return !rules.Row.CFA.Defined && amdgpu.For(e.vendor.Processor) != nil
}

// functionCode returns the code that the evaluator's FDE covers, and the offset of its place in that.
func (e *evaluator) functionCode() (code []byte, offset int) {
	rules, err := e.rules()
	if err != nil {
		return nil, 0
	}
	code = e.program.Code(rules.FDE.Low)
	return code[:min(uint64(len(code)), rules.FDE.High-rules.FDE.Low)], int(e.at.PC - rules.FDE.Low)
}

// amdAtEntry returns the value that an SGPR had when the function was entered.
func (e *evaluator) amdAtEntry(sgpr uint32) (uint64, error) {
	code, offset := e.functionCode()
	slot, known := e.amdCode.homes[sgpr]
	if !known {
		slot, known = amdgpu.For(e.vendor.Processor).Follow(code, offset, sgpr)
	}
	if known {
		remember(&e.amdCode.homes, sgpr, slot)
	}
	// A function that never returns makes its calls without saving the return address.
	overwritten := e.isCaller && slot.IsReturnAddress()
	if !known || overwritten || code == nil || sgpr == amdgpu.StackPointer {
		return 0, fmt.Errorf(".debug_frame does not say where s%d is saved, and the code does not show it", sgpr)
	}
	return e.amdRead(slot)
}

// amdScalarAtEntry is amdAtEntry for a register's DWARF number.
func (e *evaluator) amdScalarAtEntry(number uint64) (eval.Location, error) {
	file, n := e.spec.FileOfNumber(number)
	if file.Class != arch.ClassSGPR {
		return eval.Location{}, fmt.Errorf("the function is restoring register %s", file.Name(n))
	}
	value, err := e.amdAtEntry(uint32(n))
	return eval.Number(value), err
}

// amdRead returns what a slot holds in the evaluator's own call. A caller counts
// on its callee to give that back.
func (e *evaluator) amdRead(slot amdgpu.Slot) (value uint64, err error) {
	if value, known := e.amdCode.values[slot]; known {
		return value, nil
	}
	var word [WordBytes]byte
	switch {
	case e.isCaller && e.callee == nil:
		err = fmt.Errorf("a callee may have overwritten register %s", slot.Register())
	case e.isCaller && slot.IsLane:
		value, err = e.callee.amdLaneAtEntry(slot)
	case e.isCaller:
		value, err = e.callee.amdAtEntry(slot.Number)
	case e.State.ReadRegister(slot.Register(), WordBytes*int(slot.Lane), word[:]):
		value = cursor.Uint(word[:])
	default:
		err = fmt.Errorf("register %s is not known", slot.Register())
	}
	if err == nil {
		remember(&e.amdCode.values, slot, value)
	}
	return value, err
}

// amdReturnAddress accepts only an address that follows a call.
func (e *evaluator) amdReturnAddress() (uint64, error) {
	low, lowErr := e.amdAtEntry(amdgpu.ReturnLow)
	high, highErr := e.amdAtEntry(amdgpu.ReturnLow + 1)
	if err := cmp.Or(lowErr, highErr); err != nil {
		return 0, err
	}
	address := high<<32 | low
	before := cursor.New(e.program.Code(address - WordBytes - e.pc() + e.at.PC))
	if !amdgpu.For(e.vendor.Processor).IsCall(before.U32()) {
		return 0, errors.New(".debug_frame does not say where the return address is, and its usual place holds none")
	}
	return address, nil
}

// amdRepeats is [evaluator.repeats] for frames that have only a frame pointer to tell them apart.
func (e *evaluator) amdRepeats(callee *evaluator) bool {
	own, err := e.amdRead(amdgpu.Slot{Number: amdgpu.FramePointer})
	other, _ := callee.amdRead(amdgpu.Slot{Number: amdgpu.FramePointer})
	return err == nil && own == other
}

// saveOf follows a VGPR through the evaluator's function, up to its place.
func (e *evaluator) saveOf(vgpr uint32) amdgpu.Save {
	save, known := e.amdCode.saves[vgpr]
	if !known {
		code, offset := e.functionCode()
		save = amdgpu.For(e.vendor.Processor).SaveOf(code, offset, vgpr)
		remember(&e.amdCode.saves, vgpr, save)
	}
	return save
}

// amdLaneAtEntry returns what a lane of a VGPR held when the function was entered.
func (e *evaluator) amdLaneAtEntry(slot amdgpu.Slot) (uint64, error) {
	save := e.saveOf(slot.Number)
	switch {
	case save.Elsewhere:
		return 0, fmt.Errorf(".debug_frame does not say where a callee saved register %s", slot.Register())
	case !save.InFrame:
		return e.amdRead(slot)
	case !save.AllLanes && e.enteredLanes()>>slot.Lane&1 == 0:
		return 0, fmt.Errorf("a callee saved only the active lanes of register %s, and lane %d may not be one", slot.Register(), slot.Lane)
	}
	base, err := e.amdRead(amdgpu.Slot{Number: save.Base})
	if err != nil {
		return 0, err
	}
	if e.vendor.Processor.ScaledStack {
		base /= uint64(max(e.vendor.Lanes, 1))
	}
	var word [WordBytes]byte
	at := arch.Access{Space: arch.SpacePrivate, Lane: int(slot.Lane), Address: base + uint64(save.Offset)}
	if e.vendor.Lanes == 0 || !e.spec.Evaluation.Read(&e.vendor, at, word[:]) {
		return 0, fmt.Errorf("a callee saved register %s in %v memory, which is not known", slot.Register(), target.Private)
	}
	return cursor.Uint(word[:]), nil
}

// enteredLanes returns the lanes that are known to have entered the function, as
// those have that are active in the innermost one.
func (e *evaluator) enteredLanes() uint64 {
	for e.callee != nil {
		e = e.callee
	}
	mask, known := e.vendor.Register("exec")
	if !known || e.isCaller || amdgpu.For(e.vendor.Processor) == nil || e.saveOf(0).Forced {
		return 0
	}
	return mask
}
