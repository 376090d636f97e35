package elfpack

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/dwarfedit"
	"github.com/dwarfgen/dwarfgen/internal/elffile"
	"github.com/dwarfgen/dwarfgen/internal/ranges"
)

// CodeMap says how a tool has rewritten the code of a binary. A function that it
// does not name has not changed, but may lie elsewhere.
type CodeMap struct {
	Kernels []KernelMap
}

// KernelMap says how one kernel, or any other function, has been rewritten.
//
// Old code that is in no move was deleted, and old code that is in several was copied. New
// code that is in no move was inserted: it has line 0, and lies in the scope of the code before it.
type KernelMap struct {
	Name  string // of its symbol, in both files
	Moves []Move // in any order; they must not overlap in the new code
	// SameOrder says that jumps make the moved instructions run in their old order, as
	// after laying out blocks anew or diverting an instruction to a stub. Each then keeps
	// all its variables. Otherwise they are taken to run in the order that they now lie in.
	SameOrder bool
}

// Move says that Size bytes at offset From of the old function are now at offset To of the new one.
type Move = struct{ From, To, Size uint64 }

// MapError is a fault in a [CodeMap].
type MapError struct {
	Kernel int // the index in CodeMap.Kernels
	Move   int // the index in that kernel's Moves, or -1 for the kernel as a whole
	Err    error
}

func (e *MapError) Error() string {
	if e.Move < 0 {
		return fmt.Sprintf("kernel %d of the map: %v", e.Kernel, e.Err)
	}
	return fmt.Sprintf("move %d of kernel %d of the map: %v", e.Move, e.Kernel, e.Err)
}

// Unwrap returns the cause.
func (e *MapError) Unwrap() error { return e.Err }

// AttachRewritten is [File.AttachFrom] for a file whose code was made by rewriting
// that of old, as m says. Old may be linked or not, whichever f is, and is not changed.
//
// A variable keeps its location, and a call-frame rule holds, only where the order
// of the instructions still guarantees it. [File.Warnings] says how much that has
// cost, and names what could not be carried over. A fault in m is a [*MapError].
func (f *File) AttachRewritten(old *File, m CodeMap) error {
	return f.change(func() error {
		err := f.checkDebugFile(old)
		if _, isTranslated := errors.AsType[otherProcessorError](err); isTranslated {
			f.warnf("%v: its locations hold only if the translated code keeps each value in the same place", err)
		} else if err != nil {
			return err
		}
		t, err := f.symbols()
		if err != nil {
			return err
		}
		oldSymbols, err := old.symbols()
		if err != nil {
			return fmt.Errorf("the debug file: %w", err)
		}
		b := regionBuilder{from: old.newEditor(oldSymbols), to: f.newEditor(t), kernels: m.Kernels}
		if err := b.build(); err != nil {
			return err
		}
		p, err := b.moveDebug()
		if err != nil {
			return fmt.Errorf("the debug file: %w", err)
		}
		return f.attach(t, []*File{old}, p)
	})
}

// moveDebug returns the old file's debug sections for the new one.
func (b *regionBuilder) moveDebug() (*pendingDebug, error) {
	old, err := b.from.liftOwn(func(string) bool { return true })
	if err != nil {
		return nil, err
	}
	if b.from.isMovable() && !slices.ContainsFunc(old.sections, func(s Section) bool { return len(s.Relocations) > 0 }) {
		return nil, errors.New("it is relocatable but has no relocations for its debug sections: its addresses cannot be moved")
	}
	if old.loadedFrames, err = b.loadedFrames(); err != nil {
		return nil, err
	}
	p, loss, err := b.from.rewrite(old, dwarfedit.NewMap(b.regions), b.functions, b.to)
	if err != nil {
		return nil, err
	}
	var missing []string
	for _, m := range b.missing {
		if m.region.HadRows {
			missing = append(missing, m.old.name)
		}
	}
	if missing != nil {
		b.to.warnf("the debug information of %s is dropped, since no such function is found in the new file", listNames(missing))
	}
	if slices.ContainsFunc(b.unnamed, func(g *dwarfedit.Region) bool { return g.HadRows }) {
		b.to.warnf("the debug information of code that no symbol names is dropped, since it cannot be found in the new file")
	}
	b.to.warnOfLoss(loss)
	p.rewritten = &rewrittenCode{
		isStale:      b.hasOldCopy(b.from.File, dwarfedit.Line) || !b.to.HasDebugInformation() && b.hasOldCopy(b.from.withCode(), elffile.DebugLinkSection),
		bringsFrames: old.replacesFrames() || old.loadedFrames != nil,
	}
	code := ranges.Union(b.code)
	for _, fn := range b.to.functions() {
		if !code.Contains(fn.Low) {
			p.rewritten.added = append(p.rewritten.added, fn.Range)
		}
	}
	return p, b.to.renewAranges(p)
}

// hasOldCopy reports whether a section of the new file has the same bytes as in an old one.
func (b *regionBuilder) hasOldCopy(from *File, name string) bool {
	old, oldErr := from.contents(from.sections[from.sectionNamed(name)])
	now, err := b.to.contents(b.to.sections[b.to.sectionNamed(name)])
	return oldErr == nil && err == nil && len(old) > 0 && bytes.Equal(old, now)
}

// loadedFrames returns the old file's .eh_frame, or nil if the new file has one that fits its code.
func (b *regionBuilder) loadedFrames() ([]byte, error) {
	old := b.from.withCode()
	index := old.sectionNamed(dwarfedit.EHFrame)
	isStale := b.isChanged && b.hasOldCopy(old, dwarfedit.EHFrame)
	if old.sections[index].FileSize() == 0 || b.to.sections[b.to.sectionNamed(dwarfedit.EHFrame)].FileSize() > 0 && !isStale {
		return nil, nil
	}
	if isStale {
		b.to.warnf("section %q still has the rules of the old code. Debuggers get the new ones in %q, "+
			"but exceptions use the former, which is loaded: the tool that rewrote the code must update it", dwarfedit.EHFrame, frameName)
	}
	t, err := old.symbols()
	if err != nil {
		return nil, err
	}
	return old.newEditor(t).relocatedContents(index)
}

func (f *File) warnOfLoss(loss dwarfedit.Loss) {
	if loss.Variables > 0 {
		f.warnf("instructions were reordered, copied or deleted, so variables are optimised out over %d of the %d bytes where they had a location (%.1f%%); %d lost some",
			loss.LostLocationBytes, loss.LocationBytes, 100*float64(loss.LostLocationBytes)/float64(loss.LocationBytes), loss.Variables)
	}
	if loss.PTXRanges > 0 {
		f.warnf("instructions were reordered, copied or deleted, so %d live ranges of PTX registers are cut short, and with them the variables that they hold", loss.PTXRanges)
	}
	if loss.LostFrameBytes > 0 {
		f.warnf("instructions were reordered, copied or deleted, so %d bytes of code have lost call-frame rules", loss.LostFrameBytes)
	}
}
