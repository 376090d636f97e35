package main

import (
	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/visamap"
)

// wordSize is the size in bytes of the language's one scalar type.
const wordSize = 8

type opcode int

// The virtual ISA. Below, a and b are an instruction's sources.
const (
	opEnter      opcode = iota // set up the frame
	opLeave                    // return a
	opArgument                 // dst = the argument at position n, from 0
	opConstant                 // dst = n
	opMove                     // dst = a
	opAdd                      // dst = a + b
	opSubtract                 // dst = a - b
	opMultiply                 // dst = a * b
	opLess                     // dst = 1 if a < b, else 0
	opGreater                  // dst = 1 if a > b, else 0
	opLoad                     // dst = memory[a]
	opStore                    // memory[a] = b
	opClear                    // fill memory with zeros
	opCall                     // dst = the function at label, given the sources
	opLabel                    // place label; has no machine code
	opJump                     // go to label
	opJumpIfZero               // go to label if a is 0
)

type instruction struct {
	op      opcode
	dst     *register
	sources []*register
	n       int64
	memory  memory
	label   *label
}

// register is a virtual register, of which there is no shortage.
type register struct {
	lastUse visamap.Index // it keeps its home up to this instruction
	home    *operand      // chosen by the finalizer
}

// memory is a run of words in a function's frame.
type memory struct{ first, words int }

// label is a place in the code, whose offset the finalizer sets.
type label struct{ offset int }

// lifetime says that a virtual register holds a variable over the instructions
// [first, end).
type lifetime struct {
	variable   dwarfgen.Variable
	register   *register
	first, end visamap.Index
}

// function is a kernel or a function that is really called.
type function struct {
	debug      dwarfgen.Routine
	entry      label
	first, end visamap.Index
	words      int // the size of its structs and arrays together
	parameters []dwarfgen.Variable
	lifetimes  []lifetime
	aggregates []aggregate
}

// aggregate is a struct or array variable, which stays in the frame.
type aggregate struct {
	variable dwarfgen.Variable
	memory   memory
}

// program is a kernel and, after it, the functions that it calls. They share
// one run of virtual instructions, and so one index map.
type program struct {
	debug     dwarfgen.Kernel
	code      []instruction
	functions []*function
}
