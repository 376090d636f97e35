package target

import (
	"fmt"
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/expr"
)

// This file finds what ROCgdb, by its source, reads wrongly.

var rocgdbDemands = []arch.Demand{
	{
		Check:       "amd-pointer-size",
		Consequence: "ROCgdb gives every pointer to that type the same size, and follows this one into global memory",
		Broken:      narrowPointers,
	},
	{
		Check:       "amd-address-space",
		Consequence: "ROCgdb cannot read the variable",
		BrokenBy:    inSpaceThatROCgdbLacks,
	},
	{
		Check:       "amd-register-without-lane",
		Consequence: "ROCgdb shows lane 0's value in every lane",
		BrokenBy:    registerWithoutLane,
	},
	{
		Check:         "amd-stack-pointer",
		Consequence:   "ROCgdb gives the caller the callee's s32, and misreads what the caller finds from it",
		BrokenByFrame: unrestoredStackPointer,
	},
	{
		Check:         "amd-overwritten-register",
		Consequence:   "if the function overwrites it, ROCgdb shows that value as the caller's",
		BrokenByFrame: unlistedRegister,
	},
}

// narrowPointers finds the pointers of 4 bytes that ROCgdb does not keep apart from those of 8.
func narrowPointers(b *arch.Binary) (breaches []arch.Breach) {
	for _, u := range b.Units {
		for _, p := range u.Pointers {
			info := b.Spec.SpaceOfNumber(p.Class)
			switch {
			case p.Bytes == 0:
			case p.IsReference:
				breaches = append(breaches, arch.Breach{Place: p.Place, Message: fmt.Sprintf("a reference type has %d bytes", p.Bytes)})
			case info == nil || !info.HasPointerClass:
				breaches = append(breaches, arch.Breach{Place: p.Place, Message: fmt.Sprintf("a pointer type has %d bytes, and no DW_AT_address_class of 3 or 5", p.Bytes)})
			}
		}
	}
	return breaches
}

func inSpaceThatROCgdbLacks(l arch.LocationFacts) string {
	for _, number := range l.Spaces {
		// Upstream clang's marks of a space have had other numbers, and no debugger takes them.
		if info := l.Spec.SpaceOfNumber(number); info != nil && info.Unreadable != "" && !isClang(l.Producer) {
			return "is in " + info.Names[0] + " memory"
		}
	}
	return ""
}

func registerWithoutLane(l arch.LocationFacts) string {
	for i, o := range l.Operators {
		if o.Kind == expr.Reg && lanelessRead(l.Spec, l.Operators, i, l.Bytes) != 0 {
			file, n := l.Spec.FileOfNumber(o.Args[0])
			return "is in " + file.Name(n) + ", with no lane chosen"
		}
	}
	return ""
}

// LLVM's callers count from s33, which its callees restore, and it lists all that a callee overwrites.
func mayMisleadCallers(f arch.FrameFacts) bool { return f.Returns && !isClang(f.Producer) && !f.IsEH }

func unrestoredStackPointer(f arch.FrameFacts) string {
	stack := f.Spec.FileOf(amdStackRegister, 0).Number(amdStackRegister)
	if mayMisleadCallers(f) && f.MovesCFA && !slices.Contains(f.Ruled, uint64(stack)) {
		return "moves the CFA away from s32, and has no rule for s32"
	}
	return ""
}

func unlistedRegister(f arch.FrameFacts) string {
	if !mayMisleadCallers(f) {
		return ""
	}
	for _, number := range f.Unruled() {
		file, n := f.Spec.FileOfNumber(number)
		if file != nil && (file.Lanes == 0 || f.Lanes == 0 || file.Lanes == f.Lanes) && mayOverwrite(f.Spec, file.Name(n)) {
			return "has no rule for " + file.Name(n) + ", which holds a variable of another function"
		}
	}
	return ""
}
