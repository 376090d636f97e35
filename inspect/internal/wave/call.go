package wave

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/callframe"
	"github.com/dwarfgen/dwarfgen/internal/cursor"
	"github.com/dwarfgen/dwarfgen/internal/eval"
)

// errOutermost means that a function has no caller.
var errOutermost = errors.New("the function has no caller")

// laneCFA is a lane's canonical frame address. It is kept because each caller's
// depends on those of all its callees.
type laneCFA struct {
	eval.Location
	err         error
	laneMatters bool
}

// ruleHost returns a host that runs the rules of .debug_frame for a lane.
func (e *evaluator) ruleHost(lane int) *host {
	h := &host{evaluator: e, lane: lane, bias: e.pc() - e.at.PC}
	h.machine = eval.Machine{Host: h, AddressSize: e.program.Image.WordSize(), Budget: e.budget}
	return h
}

// pc returns the evaluator's place as an address in the running program.
func (e *evaluator) pc() uint64 { return e.at.Address + e.LoadBias }

// frameSpace returns the DWARF number of the space that frames are in, where
// .debug_frame does not say.
func (e *evaluator) frameSpace() uint64 {
	if info := e.spec.SpaceOf(e.spec.Dialect.FrameSpace); info != nil {
		return info.Number
	}
	return 0
}

// findRules prefers .debug_frame, unless it has nothing to say.
func (e *evaluator) findRules() (*eval.Frame, error) {
	format := e.program.Context(nil, 0).Format
	rules, err := eval.FindFrame(e.binary.callFrames(), e.at.PC, format)
	if err == nil && rules.Row.CFA.Defined {
		return rules, nil
	}
	loaded, loadedErr := eval.FindFrame(e.binary.ehFrames(), e.at.PC, format)
	if loadedErr == nil || errors.Is(err, callframe.ErrNotCovered) {
		return loaded, loadedErr
	}
	return rules, err
}

// keeps reports whether a function has left alone a register that it has no rule for.
func (e *evaluator) keeps(rules *eval.Frame, number uint64, name string) bool {
	if e.isBareAMD(rules) {
		return false
	}
	file, _ := e.spec.FileOfNumber(number)
	isGeneral := file != nil && file.Class != 0 && file.Names == nil
	return slices.Contains(e.spec.Evaluation.Calls.Preserved, name) || isGeneral && e.listsOverwritten(rules)
}

// listsOverwritten reports whether the rules are LLVM's for AMD, which name every
// register that a function overwrites. Nothing else writes .eh_frame there.
func (e *evaluator) listsOverwritten(rules *eval.Frame) bool {
	lists := e.spec.Evaluation.Calls.ListsOverwritten
	s := e.program.ScopeAt(e.at.PC)
	return lists != nil && (rules.FDE.IsEH() || s != nil && lists(s.Unit.Producer))
}

func (h *host) CFA() (eval.Location, error) {
	cfa, known := h.cfas[h.lane]
	if !known {
		h.cfas[h.lane] = laneCFA{err: errors.New("the frame's address depends on itself")}
		rules, err := h.rules()
		own := h.ruleHost(h.lane)
		if err == nil {
			cfa.Location, err = rules.CFA(&own.machine)
		}
		if err == nil {
			cfa.Location, err = h.scaledCFA(rules, cfa.Location)
		}
		cfa.err, cfa.laneMatters = err, own.laneMatters
		h.cfas[h.lane] = cfa
		if h.budget.Exhausted() {
			delete(h.cfas, h.lane)
		}
	}
	h.laneMatters = h.laneMatters || cfa.laneMatters
	return cfa.Location, cfa.err
}

func (h *host) AtEntry(register uint64) (eval.Location, error) {
	rules, err := h.rules()
	if err != nil {
		return eval.Location{}, err
	}
	if h.entryLanes != nil && rules.Registers[register].Kind == callframe.NoRule && h.isExec(register) {
		return eval.Number(h.entryLanes()), nil
	}
	return h.nested(func() (eval.Location, error) {
		l, err := rules.AtEntry(&h.machine, register)
		return l.Within(h.frameSpace()), err
	})
}

// readAtEntry reads the value that a register has in the caller.
func (h *host) readAtEntry(number uint64, name string, offset uint64, into []byte) error {
	rules, err := h.rules()
	if err != nil {
		return err
	}
	calls := &h.spec.Evaluation.Calls
	var l eval.Location
	switch kind := rules.Registers[number].Kind; {
	// ptxas says that the stack pointer keeps its value even where it has moved.
	case name == calls.StackPointer && (kind == callframe.NoRule || kind == callframe.SameValue):
		l, err = h.callersStackPointer()
	case kind == callframe.NoRule && name == "s33" && h.isBareAMD(rules), h.lagsBehind(rules, number):
		l, err = h.amdScalarAtEntry(number)
	case kind == callframe.NoRule && h.keeps(rules, number, name):
		l = eval.InRegister(number)
	case kind == callframe.NoRule || kind == callframe.Undefined:
		err = fmt.Errorf("a callee may have overwritten register %s", name)
	case h.misplaced(number, rules):
		err = fmt.Errorf("a callee saves register %s elsewhere than its .debug_frame says", name)
	case h.listsOverwritten(rules):
		return h.readSavedByLLVM(rules, number, name, offset, into)
	default:
		l, err = h.AtEntry(number)
	}
	if err != nil {
		return err
	}
	return h.readFrom(l, offset, into)
}

func (h *host) readFrom(l eval.Location, offset uint64, into []byte) error {
	data, err := h.machine.Read(l.Plus(int64(offset)), 8*len(into))
	copy(into, data)
	return err
}

// hasMoved reports whether the caller's value of a register has been put elsewhere.
func (e *evaluator) hasMoved(number uint64) bool {
	rules, err := e.rules()
	return err == nil && (rules.Registers[number].Kind == callframe.Offset || rules.Registers[number].Kind == callframe.Register)
}

func (h *host) callersStackPointer() (eval.Location, error) {
	cfa, err := h.CFA()
	if err != nil {
		return cfa, err
	}
	address, known := cfa.Address()
	if unscale := h.spec.Evaluation.Calls.Unscale; known && unscale != nil {
		address, known = unscale(address, &h.vendor)
	}
	if !known {
		return cfa, errors.New("the frame's address does not give the caller's stack pointer")
	}
	return eval.Number(address), nil
}

// returnAddress returns where a lane goes when the evaluator's function returns.
func (e *evaluator) returnAddress(lane int) (uint64, error) {
	rules, err := e.rules()
	if err != nil {
		if e.isKernel() {
			err = errOutermost
		}
		return 0, err
	}
	column := rules.FDE.CIE.ReturnColumn
	switch kind := rules.Registers[column].Kind; {
	case kind == callframe.Undefined, kind == callframe.NoRule && e.isKernel():
		return 0, errOutermost
	case kind == callframe.NoRule && column == math.MaxUint32: // how ptxas marks a kernel
		return 0, errOutermost
	case kind == callframe.NoRule && e.isBareAMD(rules), e.lagsBehind(rules, column):
		return e.amdReturnAddress()
	case kind == callframe.NoRule:
		return 0, errors.New(".debug_frame does not say where the return address is")
	}
	h := e.ruleHost(lane)
	h.onEntry = column == kernelOffsetColumn
	read := func(column uint64, bits int) (uint64, error) {
		l, err := h.AtEntry(column)
		if err != nil {
			return 0, err
		}
		data, err := h.machine.Read(l, bits)
		return cursor.Uint(data), err
	}
	file, _ := e.spec.FileOfNumber(column)
	switch {
	case e.spec.Evaluation.Calls.ShortReturn:
		low, err := read(column, 32)
		return e.pc()&^math.MaxUint32 | low, err
	case file != nil && file.Bytes == WordBytes:
		low, err := read(column, 32)
		if err != nil {
			return 0, err
		}
		high, err := read(column+1, 32)
		return high<<32 | low, err
	}
	return read(column, 64)
}

// isKernel is false only where the file shows that the function is called.
func (e *evaluator) isKernel() bool {
	if suffix := e.spec.Container.Descriptor.Suffix; suffix != "" {
		return e.symbolBytes(e.at.Kernel+suffix) != nil
	}
	if s := e.program.ScopeAt(e.at.PC); s != nil && s.Function.Code.Bounds().Low != e.at.PC-e.at.Offset {
		return false // a subroutine within a kernel's code
	}
	rules, err := e.rules()
	return e.spec.Dialect.Frames.KernelsAreOutermost && (err != nil || !rules.Row.CFA.Defined)
}

// inEpilogue reports whether the function may have given up its frame. A caller
// is at a call, and so has not.
func (e *evaluator) inEpilogue() bool {
	if e.isCaller {
		return false
	}
	if returns := e.spec.Evaluation.Calls.Returns; returns != nil && returns(e.vendor.Processor, e.program.Code(e.at.PC)) {
		return true
	}
	sequence, at := e.program.RowAt(e.at.PC)
	if sequence == nil {
		return false
	}
	// An epilogue runs on from its marked row for as long as the line does.
	const mostRows = 16
	for i := at; i >= max(at-mostRows, 0) && sequence.Rows[i].Line == sequence.Rows[at].Line; i-- {
		if row := sequence.Rows[i]; row.EpilogueBegin && row.PC < e.at.PC {
			s := e.program.ScopeAt(e.at.PC)
			return s != nil && s.Function.Code.Bounds().Contains(row.PC)
		}
	}
	return false
}
