package elfpack

import (
	"debug/elf"
	"fmt"
	"math"
)

func (f *File) setMachine(o Options) error {
	if !f.changesMachine(o) {
		return nil
	}
	if t, known := targetOf(o.Machine); known && f.isBare() {
		return f.declare(t, nil)
	}
	from, to := f.container(), containerOf(o.Machine)
	if f.isMovable() && !f.isObject() {
		return fmt.Errorf("cannot change the machine of a file that only a loader for %v relocates: give it a base address too", f.header.Machine)
	}
	for _, s := range f.sections {
		if !s.IsRelocations() || s.Size == 0 || from == to {
			continue
		}
		err := f.editRelocations(s, func(r *relocation) error {
			old, known := from.Relocation(r.Type)
			like, ok := to.Like(old)
			losesAddend := s.Type == elf.SHT_REL && to.RELOverwrites
			if !known || !ok || losesAddend || !f.enc.Is64() && like.Type > math.MaxUint8 {
				return fmt.Errorf("relocation %s in %q has no equal for machine %v", old.Name, s.Name, o.Machine)
			}
			r.Type = like.Type
			return nil
		})
		if err != nil {
			return err
		}
	}
	if f.isObject() {
		f.header.Type = elf.ET_REL // a vendor's own type means nothing to another machine
	}
	f.header.Machine = o.Machine
	if f.isObject() && from.DebuggerAddsFields != to.DebuggerAddsFields && f.HasDebugInformation() {
		return f.relocateAnew()
	}
	return nil
}

// relocateAnew gives an object's debug sections the relocations that its present
// machine wants. A linker needs those of offsets, which Intel's objects do without.
func (f *File) relocateAnew() error {
	t, err := f.symbols()
	if err != nil {
		return err
	}
	e := f.newEditor(t)
	p, err := e.liftOwn(func(string) bool { return true })
	var before int
	var hasAddends bool
	if err == nil {
		before, hasAddends = e.countRelocations(p)
		err = e.relocateOffsets(p)
	}
	if err != nil {
		f.warnf("the debug sections keep the relocations of the old machine: %w", err)
		return nil
	}
	after, _ := e.countRelocations(p)
	if adds := f.container().DebuggerAddsFields; adds && !hasAddends || !adds && after == before {
		return nil // as in IGC's files, which suit both
	}
	for i := range p.sections {
		p.sections[i].Fallback = false // they would yield to themselves
	}
	return f.store(t, p.sections, p.origins)
}

// countRelocations also reports whether any relocated field holds other than 0.
func (e *editor) countRelocations(p *pendingDebug) (count int, hasAddends bool) {
	for _, s := range p.sections {
		count += len(s.Relocations)
		for _, r := range s.Relocations {
			hasAddends = hasAddends || e.enc.Field(s.Data[r.Offset:][:r.Size]) != 0
		}
	}
	return count, hasAddends
}
