package dwarfgen

import (
	"math"

	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"
)

// Routine is a function with machine code: a kernel, or a subroutine or
// stack-call function whose code lies within a kernel's.
type Routine struct{ Function }

// Kernel is a function with a symbol and code of its own: one that a driver
// launches, or one from [Module.DeviceFunction].
type Kernel struct{ Routine }

// Kernel returns a new kernel, declared at pos, whose symbol is name. The
// module keeps code and does not copy it. Code may be nil if it is given later
// by [Kernel.SetCode], or is not needed: [Module.Attach] finds it in the binary,
// and [Module.Sections] needs only [Kernel.SetSize].
func (m *Module) Kernel(name string, pos Pos, code []byte) Kernel {
	var k Kernel
	k.m = m
	if !m.checkName(site{}, "kernel name", name) {
		return k
	}
	if m.kernelNames.Find(name) != 0 {
		m.failf(site{}, ErrConflict, "two kernels are named %q", name)
		return k
	}
	id, kernel := m.recorded.Kernels.Add(nil)
	kernel.Name = name
	m.kernelNames.Add(name, id)
	k.Function = m.addFunction(name, pos, id)
	m.recorded.FunctionOf(k.id()).IsKernel = true
	m.checkPos(k.site(), pos)
	k.SetCode(code)
	return k
}

// DeviceFunction is [Module.Kernel] for a function that other GPU code calls
// through its own symbol, such as a PTX .func or a function of a cubin built
// with -rdc. A backtrace goes on through it, by the rules from [Routine.Unwind].
func (m *Module) DeviceFunction(name string, pos Pos, code []byte) Kernel {
	k := m.Kernel(name, pos, code)
	if kernel := k.recorded(); kernel != nil {
		kernel.IsDeviceFunction = true
	}
	return k
}

// recorded returns nil if the kernel cannot be used.
func (k Kernel) recorded() *record.Kernel {
	if !k.hasCode() {
		return nil
	}
	return k.m.kernelOf(k.id())
}

func (m *Module) kernelOf(scope record.ScopeID) *record.Kernel {
	return m.recorded.Kernels.At(m.recorded.FunctionOf(scope).Kernel)
}

// SetCode gives the kernel its code, for a compiler that records as it emits.
func (k Kernel) SetCode(code []byte) {
	kernel := k.recorded()
	switch {
	case kernel == nil:
	case uint64(len(code)) > math.MaxUint32:
		k.m.failf(k.site(), ErrLimit, "%d bytes of code are past the limit of 4 GiB", len(code))
	default:
		kernel.Code = code
	}
}

// SetSize says where the instructions end and padding begins. The default is
// the length of the code, or the size of the symbol in a binary.
func (k Kernel) SetSize(size Offset) {
	kernel := k.recorded()
	switch {
	case kernel == nil:
	case size == 0:
		k.m.failf(k.site(), ErrInvalid, "the size is 0")
	default:
		kernel.Size = size
	}
}

// SetLanes says how many lanes run the kernel together: Intel's SIMD width, or
// AMD's wave size. Per-lane locations need it, unless the processor or the
// binary settles it.
func (k Kernel) SetLanes(n int) {
	kernel := k.recorded()
	switch {
	case kernel == nil:
	case !k.m.recorded.Spec.Dialect.RunsLanes(n):
		k.m.failf(k.site(), ErrUnsupported, "%s runs %v lanes, not %d", k.m.target, k.m.recorded.Spec.Dialect.LaneCounts, n)
	default:
		kernel.Lanes = n
	}
}

// SetAddress says where the kernel is loaded, as a JIT knows. [Module.Sections]
// then writes final addresses for it, and an executable from [Module.WriteELF]
// places it there. In [Module.Attach] the binary decides, and in
// [Module.AttachText] the assembler.
func (k Kernel) SetAddress(address uint64) {
	if kernel := k.recorded(); kernel != nil {
		kernel.Address, kernel.HasAddress = address, true
	}
}

// Subroutine returns a new function, declared at pos, whose code lies within
// the kernel's: a subroutine or a stack-call function. Its offsets count from
// the kernel's start. It covers the code from each of its rows to the next row,
// and [Module.WriteELF] gives it a local symbol.
//
// A kernel that has subroutines but no position, rows or variables is only
// their container, and is not described as a function.
func (k Kernel) Subroutine(name string, pos Pos) Routine {
	if !k.hasCode() || !k.m.checkName(k.site(), "function name", name) || !k.m.checkPos(k.site(), pos) {
		return Routine{Function{Scope{m: k.m}}}
	}
	return Routine{k.m.addFunction(name, pos, k.m.recorded.FunctionOf(k.id()).Kernel)}
}
