package description

import (
	"cmp"
	"errors"
	"slices"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/internal/jsonin"
)

// locate returns an error from writing the module with the line and column of
// the narrowest part of the description that it names for certain. An error that
// names no part comes back as it is.
func (d *Description) locate(err error) error {
	var fault *dwarfgen.Error
	if !errors.As(err, &fault) {
		return err
	}
	if at, ok := d.root.placeOf(fault); ok {
		return d.doc.ErrorAt(at, "", err)
	}
	return err
}

// only returns the one item that matches, or nil if there are none or several.
func only[T any](items []T, match func(*T) bool) *T {
	var found *T
	for i := range items {
		if match(&items[i]) {
			if found != nil {
				return nil
			}
			found = &items[i]
		}
	}
	return found
}

func (m *module) placeOf(fault *dwarfgen.Error) (jsonin.Place, bool) {
	if fault.Kernel == "" && fault.Function == "" {
		if g := only(m.Globals, func(g *global) bool { return g.Name == fault.Variable }); g != nil {
			return g.Place, true
		}
	}
	k := only(m.Kernels, func(k *kernel) bool { return k.Name == fault.Kernel })
	if k == nil {
		return 0, false
	}
	// Without "functions", a subroutine comes from SPIR-V and its rows are the kernel's.
	if fault.Function != "" && (len(k.Functions) > 0 || fault.Variable != "") {
		if f := only(k.Functions, func(f *routine) bool { return cmp.Or(f.SourceName, f.Name) == fault.Function }); f != nil {
			return f.placeOf(fault), true
		}
		return k.Place, true
	}
	return k.placeOf(fault), true
}

func (r *routine) placeOf(fault *dwarfgen.Error) jsonin.Place {
	if fault.Variable != "" {
		if v := only(r.Variables, func(v *local) bool { return v.Name == fault.Variable }); v != nil {
			return v.Place
		}
		return r.Place
	}
	if line := uint32(fault.TextLine); line != 0 {
		for _, in := range slices.Backward(r.Instructions) {
			if line >= in.First && line-in.First < in.Count.Or(1) {
				return in.Place
			}
		}
	}
	if !fault.HasOffset {
		return r.Place
	}
	offset := uint32(fault.Offset)
	line := only(r.Lines, func(l *row) bool { return l.Offset == offset })
	entry := only(r.IndexMap, func(e *indexEntry) bool { return e.Offset == offset })
	rule := only(r.Unwind, func(u *unwindRule) bool { return u.Has("offset") && u.Offset == offset })
	switch {
	case line != nil && entry == nil && rule == nil:
		return line.Place
	case line == nil && entry != nil && rule == nil:
		return entry.Place
	case line == nil && entry == nil && rule != nil:
		return rule.Place
	}
	return r.Place
}
