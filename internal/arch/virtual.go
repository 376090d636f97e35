package arch

import (
	"errors"
	"sync"
)

// Syntax is a kind of text that a target's assembler reads.
type Syntax uint8

// The syntaxes.
const (
	NoSyntax Syntax = iota
	SyntaxPTX
	SyntaxX86    // of GNU as, and of llvm-mc
	SyntaxAMDGPU // of llvm-mc
)

// ErrUnreadable is wrapped by the error for a location that is right, but that no
// debugger could read. It is left out with a warning.
var ErrUnreadable = errors.New("the location is left out")

// A virtual register has a name and no number. The classes from firstVirtualClass
// on, together with the number, are an index into a table of names.
const (
	firstVirtualClass Class = 64
	maxVirtualNames         = 1 << 22
)

// virtualNames only grows. Compilers number their registers from 0 in each
// function, so it stays as large as the largest function.
var virtualNames struct {
	sync.RWMutex
	list    []string
	indexes map[string]int
}

// NewVirtual returns the register with a name, or no register if the table is full.
func NewVirtual(name string) Register {
	names := &virtualNames
	names.Lock()
	defer names.Unlock()
	index, known := names.indexes[name]
	if !known {
		index = len(names.list)
		if index == maxVirtualNames {
			return 0
		}
		if names.indexes == nil {
			names.indexes = map[string]int{}
		}
		names.list = append(names.list, name)
		names.indexes[name] = index
	}
	return NewRegister(firstVirtualClass+Class(index>>16), index&maxNumber)
}

// VirtualName returns what [NewVirtual] was given.
func (r Register) VirtualName() (name string, isVirtual bool) {
	if r.Class() < firstVirtualClass {
		return "", false
	}
	index := int(r.Class()-firstVirtualClass)<<16 | r.Number()
	virtualNames.RLock()
	defer virtualNames.RUnlock()
	if index >= len(virtualNames.list) {
		return "", false
	}
	return virtualNames.list[index], true
}
