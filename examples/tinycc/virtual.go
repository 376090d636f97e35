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
	opThread                   // dst = the number of this thread
	opMove                     // dst = a
	opAdd                      // dst = a + b
	opSubtract                 // dst = a - b
	opMultiply                 // dst = a * b
	opLess                     // dst = 1 if a < b, else 0
	opGreater                  // dst = 1 if a > b, else 0
	opLoad                     // dst = memory[a]
	opStore                    // memory[a] = b
	opClear                    // fill memory with zeros
	opCall                     // dst = callee, given the sources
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
	callee  *function
	// Where it came from. A label came from nowhere.
	scope dwarfgen.Scope
	pos   dwarfgen.Pos
}

// flags mark a function's end. Its setup code needs none: at the declaration's
// position, it is known for the prologue.
var flags = map[opcode]dwarfgen.Flag{opLeave: dwarfgen.EpilogueBegin}

// record tells dwarfgen that a back end knows the instruction by the indexes
// [first, end). Line rows and the extent of every scope follow from this one
// pair of Begin and End.
func (in instruction) record(first, end visamap.Index) {
	if in.op != opLabel { // which does not execute
		in.scope.Begin(first, in.pos, flags[in.op])
		in.scope.End(end)
	}
}

// register is a virtual register, of which there is no shortage.
type register struct {
	lastUse visamap.Index // it keeps its home up to this instruction
	home    *operand      // chosen by the finalizer
	name    string        // chosen by the PTX printer
}

// memory is a run of words in a function's frame, or an array outside any function.
type memory struct {
	first, words int
	isStruct     bool
	array        *node // the declaration of the array outside
}

// label is a place in the code.
type label struct {
	index  visamap.Index // of the instruction that places it
	offset int           // set by the finalizer
}

// lifetime says that a virtual register holds a variable over the instructions
// [first, end).
type lifetime struct {
	variable   *variable
	register   *register
	first, end visamap.Index
}

// function is a kernel or a function that is really called.
type function struct {
	name       string
	debug      dwarfgen.Routine
	entry      label
	first, end visamap.Index
	words      int // the size of its structs and arrays together
	parameters []*variable
	lifetimes  []lifetime
	aggregates []*variable // its structs and arrays
}

// program is a kernel and, after it, the functions that it calls. They share
// one run of virtual instructions.
type program struct {
	debug     dwarfgen.Kernel
	code      []instruction
	functions []*function
	arrays    []*variable // those outside any function
}
