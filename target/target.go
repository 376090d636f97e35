// Package target holds all that differs between GPU vendors: the ELF machine
// and its relocations, section naming, registers, address spaces, the
// expressions that find a lane's value, and traps.
//
// A compiler picks one of [Intel], [AMDGPU], [NVIDIA], [PTX] and [X86_64], and
// names registers with [GRF], [VGPR], [R], [Virtual] and their kin.
package target

import (
	"debug/elf"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/internal/arch"
)

// Target is a vendor and, optionally, one of its processors. Targets are
// comparable. The zero Target is none.
type Target arch.Ref

// The targets. X86_64 lets ordinary linkers and debuggers check a compiler's
// use of the library.
var (
	Intel  = Target(arch.NewRef(&intelSpec, nil))
	AMDGPU = Target(arch.NewRef(&amdSpec, nil))
	NVIDIA = Target(arch.NewRef(&nvidiaSpec, nil))
	X86_64 = Target(arch.NewRef(&x86Spec, nil)) //nolint:staticcheck,revive // as in elf.EM_X86_64
)

var specs = []*arch.Spec{&intelSpec, &amdSpec, &nvidiaSpec, &x86Spec}

// ErrUnknown is wrapped by the error for a target, processor, register or
// address space that does not exist.
var ErrUnknown = errors.New("unknown")

// All returns every target that has binaries, with no processor chosen.
func All() []Target {
	all := make([]Target, len(specs))
	for i, s := range specs {
		all[i] = Target(arch.NewRef(s, nil))
	}
	return all
}

// Parse returns the target called name ("intel", "amdgpu", "nvidia",
// "x86-64" or "ptx"), in any letter case.
func Parse(name string) (Target, error) {
	var names []string
	for _, s := range append(slices.Clip(specs), &ptxSpec) {
		if strings.EqualFold(s.Name, name) {
			return Target(arch.NewRef(s, nil)), nil
		}
		names = append(names, s.Name)
	}
	return Target{}, fmt.Errorf("%w target %q: want one of %s", ErrUnknown, name, strings.Join(names, ", "))
}

// String returns the name that [Parse] accepts.
func (t Target) String() string { return t.spec().Name }

// Machine returns the target's ELF machine.
func (t Target) Machine() elf.Machine { return t.spec().Machine }

var noSpec = arch.Spec{Name: "no target"}

func (t Target) spec() *arch.Spec {
	if s := arch.Ref(t).Spec(); s != nil {
		return s
	}
	return &noSpec
}
