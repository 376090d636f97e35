// Package amdcode finds the code objects that AMD's core files and logs name but
// do not hold, makes sure that they are the code that ran, and reads in that code
// what a wave waits for.
package amdcode

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/crash"
)

// Limits on a core file or a log. A node of eight of the largest GPUs runs 80,000
// waves, and a program that loads every ROCm library has a few thousand code objects.
const (
	MaxWaves   = 1 << 18
	MaxObjects = 1 << 16
)

// NoteNotStopped is the note of a wave that has no cause.
const NoteNotStopped = "The dump gives this wave no stop reason, so it is taken to have been running."

// maxLoadedBytes is how far a code object is taken to reach where the dump gives only its start.
const maxLoadedBytes = 1 << 32

// Object is what an AMD dump says of a code object. It holds none of them.
type Object struct {
	Bias uint64
	Size uint64 // as loaded; 0 if not known
	URI  string // "" if not known
}

// Process is the code objects of one process.
type Process struct {
	dump    *crash.Dump
	memory  io.ReaderAt // nil for a dump that has none
	objects map[Object]*object
	sorted  []*object                  // by falling address; nil after an object is added
	loose   map[crash.Function]*object // for the kernels that are in no object that the dump names
	waits   map[waitKey]*Wait
}

// object is a code object, and what the dump shows of its code.
type object struct {
	Object
	module   crash.Module
	evidence evidence
	faulting bool // a wave in it faulted, or it holds the dump's first wave
}

// NewProcess takes the process's memory, or nil.
func NewProcess(d *crash.Dump, memory io.ReaderAt) *Process {
	return &Process{dump: d, memory: memory, objects: map[Object]*object{}, loose: map[crash.Function]*object{}, waits: map[waitKey]*Wait{}}
}

// Add lists a code object, unless it is listed already.
func (p *Process) Add(from Object) {
	if p.objects[from] != nil {
		return
	}
	o := p.newObject(from)
	p.objects[from], p.sorted = o, nil
	p.dump.Modules = append(p.dump.Modules, &o.module)
}

func (p *Process) newObject(from Object) *object {
	o := &object{Object: from}
	o.module = crash.Module{
		Name: cmp.Or(from.URI, fmt.Sprintf("the code object at %#x", from.Bias)), Bias: from.Bias, URI: from.URI, Holds: o.holds,
		Open:   func() (*inspect.File, error) { return p.open(o) },
		Binary: func() (*inspect.Container, error) { return p.container(from.URI) },
	}
	return o
}

func (o *object) holds(pc uint64) bool { return pc-o.Bias < cmp.Or(o.Size, maxLoadedBytes) }

var errSharedAddress = errors.New("several processes have code at this address, and the log does not say which this wave is of")

// at returns the nearest object below an address if that reaches it, or nil.
func (p *Process) at(address uint64) (*object, error) {
	if p.sorted == nil {
		for _, o := range p.objects {
			p.sorted = append(p.sorted, o)
		}
		slices.SortFunc(p.sorted, func(a, b *object) int {
			return cmp.Or(cmp.Compare(b.Bias, a.Bias), cmp.Compare(b.URI, a.URI), cmp.Compare(a.Size, b.Size))
		})
	}
	i, _ := slices.BinarySearchFunc(p.sorted, address, func(o *object, address uint64) int { return cmp.Compare(address, o.Bias) })
	if i == len(p.sorted) || !p.sorted[i].holds(address) {
		return nil, nil
	}
	o := p.sorted[i]
	if i+1 < len(p.sorted) {
		if next := p.sorted[i+1]; next.URI != "" && next.URI != o.URI && next.Size != 0 && next.holds(address) {
			return nil, errSharedAddress
		}
	}
	return o, nil
}

// Bind gives a wave its code, once all the objects have been added. Own is the
// object that the dump names for the wave's PC, or nil. The wave's functions and
// any listing of its instructions must then agree with a file for that to be used.
func (p *Process) Bind(w *crash.Wave, own *Object, listing []Listed) {
	var first *object
	if own != nil {
		first = p.objects[*own]
	}
	find := func(address uint64) (*object, error) {
		if first != nil && first.holds(address) {
			return first, nil
		}
		o, err := p.at(address)
		if o != nil || err != nil {
			return o, err
		}
		if f := cmp.Or(w.Function, w.Kernel); f.Name != "" {
			return p.placedBy(f), nil
		}
		return nil, fmt.Errorf("the dump has no code at %#x", address)
	}
	for _, f := range []crash.Function{w.Kernel, w.Function} {
		if o, _ := find(f.Address); o != nil && f.Address != 0 {
			o.evidence.addFunction(f)
		}
	}
	if o, _ := find(w.PC); o != nil {
		o.evidence.addListing(listing)
		o.faulting = o.faulting || w.Faulted() || w.Number == 0
	}
	w.Code = func(pc uint64) (*inspect.File, uint64, error) {
		o, err := find(pc)
		if err != nil {
			return nil, 0, err
		}
		file, err := o.module.File() // which may find the bias
		return file, o.module.Bias, err
	}
}

// placedBy returns the object of a function that is in none that the dump names.
// Only the user's program can stand in for it, at the address that the function implies.
func (p *Process) placedBy(f crash.Function) *object {
	if p.loose[f] == nil {
		o := p.newObject(Object{})
		o.module.Name, o.evidence.unplaced = "the code of "+f.Name, true
		p.loose[f] = o
	}
	return p.loose[f]
}

// BiasAt returns where the code object that holds an address was loaded.
func (p *Process) BiasAt(address uint64) (uint64, bool) {
	o, _ := p.at(address)
	if o == nil {
		return 0, false
	}
	return o.Bias, true
}
