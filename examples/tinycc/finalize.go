package main

import (
	"encoding/binary"
	"slices"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/target"
	"github.com/dwarfgen/dwarfgen/visamap"
)

var (
	argumentRegisters = []target.Register{target.RDI, target.RSI, target.RDX, target.RCX, target.R8, target.R9}
	// homeRegisters survive a call. rbp is one of them, not a frame pointer.
	homeRegisters = []target.Register{target.RBX, target.RBP, target.R12, target.R13, target.R14, target.R15}
)

// frame is a function's stack. From the canonical frame address (CFA) down, it
// holds the return address, the saved registers, spills, then aggregates.
type frame struct {
	saved []target.Register
	words int // of spills and aggregates
}

// size returns the distance from the stack pointer up to the CFA.
func (f frame) size() int64 { return int64(1+len(f.saved)+f.words) * wordSize }

// location returns o in the terms of dwarfgen, whose frame base is the CFA.
func (f frame) location(o operand) dwarfgen.Location {
	if o.register != 0 {
		return dwarfgen.Uniform(o.register)
	}
	return dwarfgen.Frame(int64(o.word)*wordSize - f.size())
}

// finalizer turns virtual instructions into x86-64. It tells dwarfgen what only
// a back end knows: offsets, registers and how to unwind.
type finalizer struct {
	assembler
	function *function
	frame    frame
}

func finalize(p *program) {
	var z finalizer
	var indexMap []visamap.Entry
	for _, f := range p.functions {
		z.function, z.frame = f, allocate(p.code, f)
		for i := f.first; i < f.end; i++ {
			start := len(z.code)
			z.instruction(p.code[i])
			p.code[i].record(i, i+1)
			if len(z.code) > start {
				indexMap = append(indexMap, visamap.Entry{Offset: visamap.Offset(start), Index: i})
			}
		}
		for _, l := range f.lifetimes {
			l.variable.debug.LiveIndexes(l.first, l.end, z.frame.location(*l.register.home))
		}
		for _, a := range f.aggregates {
			a.debug.Always(z.frame.location(operand{word: a.memory.first}))
		}
	}
	p.debug.SetCode(z.link())
	p.debug.SetIndexMap(indexMap)
}

// allocate gives each virtual register of f a home, by linear scan: the first
// machine register that is free, or else a new word of the frame.
func allocate(code []instruction, f *function) frame {
	layout := frame{words: f.words}
	holders := make([]*register, len(homeRegisters))
	for i := f.first; i < f.end; i++ {
		r := code[i].dst
		if r == nil || r.home != nil {
			continue
		}
		free := slices.IndexFunc(holders, func(holder *register) bool { return holder == nil || holder.lastUse < i })
		if free < 0 {
			r.home = &operand{word: layout.words}
			layout.words++
			continue
		}
		holders[free], r.home = r, &operand{register: homeRegisters[free]}
		layout.saved = homeRegisters[:max(len(layout.saved), free+1)]
	}
	return layout
}

func (z *finalizer) here() dwarfgen.Offset { return dwarfgen.Offset(len(z.code)) }

// instruction computes in rax, and then stores the result in its home.
func (z *finalizer) instruction(in instruction) {
	source := func(i int) operand { return *in.sources[i].home }
	if len(in.sources) > 0 && in.op != opCall {
		z.op(x86Load, target.RAX, source(0))
	}
	switch in.op {
	case opEnter:
		z.enter()
	case opLeave:
		z.leave()
	case opArgument:
		z.argument(in)
	case opConstant, opThread: // the only thread is 0
		z.code = binary.LittleEndian.AppendUint64(append(z.code, x86LoadRAX...), uint64(in.n))
	case opAdd, opSubtract, opMultiply:
		z.op(x86Arithmetic[in.op], target.RAX, source(1))
	case opLess, opGreater:
		z.op(x86Compare, target.RAX, source(1))
		z.raw(x86Condition[in.op])
	case opLoad:
		z.op(x86Load, target.RAX, z.element(in.memory))
	case opStore:
		z.op(x86Load, target.RCX, source(1))
		z.op(x86Store, target.RCX, z.element(in.memory))
	case opClear:
		z.op(x86Address, target.RDI, operand{word: in.memory.first})
		z.immediate(x86LoadECX, in.memory.words)
		z.raw(x86FillWithZeros)
	case opCall:
		for i := range in.sources {
			z.op(x86Load, argumentRegisters[i], source(i))
		}
		z.branch(x86Call, &in.callee.entry)
	case opLabel:
		in.label.offset = len(z.code)
	case opJump:
		z.branch(x86Jump, in.label)
	case opJumpIfZero:
		z.branch(x86JumpIfZero, in.label)
	}
	if in.dst != nil {
		z.op(x86Store, target.RAX, *in.dst.home)
	}
}

// element returns the word of m that rax selects, after a check that traps.
func (z *finalizer) element(m memory) operand {
	z.immediate(x86CompareRAX, m.words)
	z.raw(x86TrapUnlessBelow)
	return operand{word: m.first, indexed: true}
}

// argument fetches an argument from the register that it arrived in, where a
// debugger finds it until it reaches its home.
func (z *finalizer) argument(in instruction) {
	f, arrival := z.function, argumentRegisters[in.n]
	z.op(x86Load, target.RAX, operand{register: arrival})
	// The entry label, opEnter and the earlier arguments come before this one.
	end := f.first + 2 + visamap.Index(in.n) + 1
	f.parameters[in.n].debug.LiveIndexes(f.first, end, dwarfgen.Uniform(arrival))
}

// enter records each rule just after the instruction that makes it true. The
// code calls only itself, so the stack needs no more than a word's alignment.
func (z *finalizer) enter() {
	depth := int64(wordSize) // the return address
	for _, r := range z.frame.saved {
		z.stackOp(x86Push, r)
		depth += wordSize
		z.function.debug.Unwind(z.here(), dwarfgen.CFA(target.RSP, depth), dwarfgen.SavedAt(r, -depth))
	}
	z.immediate(x86AddRSP, -z.frame.words*wordSize)
	z.function.debug.Unwind(z.here(), dwarfgen.CFA(target.RSP, z.frame.size()))
}

func (z *finalizer) leave() {
	depth := int64(1+len(z.frame.saved)) * wordSize
	z.immediate(x86AddRSP, z.frame.words*wordSize)
	z.function.debug.Unwind(z.here(), dwarfgen.CFA(target.RSP, depth))
	for _, r := range slices.Backward(z.frame.saved) {
		z.stackOp(x86Pop, r)
		depth -= wordSize
		z.function.debug.Unwind(z.here(), dwarfgen.CFA(target.RSP, depth), dwarfgen.Preserved(r))
	}
	z.raw(x86Return)
}
