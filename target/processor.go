package target

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/internal/arch"
)

// WithProcessor returns t for one processor, such as "pvc", "gfx942" or
// "sm_90". The processor decides the ELF flags, the size of Intel's registers
// and how AMD's stack pointer is scaled. An empty name chooses none.
//
// The other spellings of the vendors' compilers are taken too, such as
// "acm-g10", "gfx90a:xnack-" and "sm_90a".
func (t Target) WithProcessor(name string) (Target, error) {
	s := t.spec()
	switch {
	case name == "":
		return Target(arch.NewRef(arch.Ref(t).Spec(), nil)), nil
	case len(s.Processors) == 0:
		return Target{}, fmt.Errorf("%w processor %q: %s has none to choose from", ErrUnknown, name, t)
	}
	words := strings.Split(strings.ToLower(name), ":")
	var names []string
	for i := range s.Processors {
		p := &s.Processors[i]
		if p.Name != words[0] && !slices.Contains(strings.Fields(p.Aliases), words[0]) {
			names = append(names, p.Name)
			continue
		}
		r := arch.NewRef(s, p)
		for _, feature := range words[1:] {
			var ok bool
			r, ok = r.WithFeature(feature)
			if !ok {
				return Target{}, fmt.Errorf("%w feature %q in processor %q: %s lacks it, or it is given twice", ErrUnknown, feature, name, p.Name)
			}
		}
		return Target(r), nil
	}
	return Target{}, fmt.Errorf("%w %s processor %q: want one of %s", ErrUnknown, t, name, strings.Join(names, ", "))
}

// Processor returns the chosen processor's own name, without features, or "" for none.
func (t Target) Processor() string {
	if p := arch.Ref(t).Processor(); p != nil {
		return p.Name
	}
	return ""
}
