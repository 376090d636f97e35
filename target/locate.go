package target

import (
	"errors"
	"fmt"
	"math"

	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/dw"
	"github.com/dwarfgen/dwarfgen/internal/op"
)

// This file holds what the vendors' location expressions have in common.

var (
	errNeedsLanes = errors.New("the location depends on the kernel's lane count, which is not given")
	errNeedsSize  = errors.New("the location depends on the size of the variable's type, which is not known")
	errOnlyIntel  = errors.New("only Intel has SIMD32 halves and lane strides")
)

// fileOf returns the file that holds r in this kernel.
func fileOf(k *arch.Kernel, r arch.Register) (*arch.RegisterFile, error) {
	if f := k.Spec.FileOf(r, k.Lanes); f != nil {
		if k.Spec.Lacks != nil && k.Processor.Name != "" && k.Spec.Lacks(k.Processor, r) {
			return nil, fmt.Errorf("%w register %v: %s lacks it", ErrUnknown, Register(r), k.Processor.Name)
		}
		return f, nil
	}
	for _, lanes := range k.Spec.Dialect.LaneCounts {
		if k.Spec.FileOf(r, lanes) == nil {
			continue
		}
		if k.Lanes == 0 {
			return nil, fmt.Errorf("register %v: %w", Register(r), errNeedsLanes)
		}
		return nil, fmt.Errorf("%w register %v: %s lacks it with %d lanes", ErrUnknown, Register(r), k.Spec.Name, k.Lanes)
	}
	return nil, fmt.Errorf("%w register %v: %s has %s", ErrUnknown, Register(r), k.Spec.Name, arch.SummarizeRegisters(k.Spec.Registers))
}

// numberOf returns r's DWARF number in this kernel.
func numberOf(k *arch.Kernel, r arch.Register) (uint32, error) {
	f, err := fileOf(k, r)
	if err != nil {
		return 0, err
	}
	return f.Number(r), nil
}

func registerBytes(k *arch.Kernel, f *arch.RegisterFile) uint64 {
	if f.Bytes == 0 {
		return uint64(k.Processor.RegisterBytes)
	}
	return uint64(f.Bytes)
}

// share is the part of a value that lies in one register.
type share struct {
	file        *arch.RegisterFile
	number      uint32
	start, size uint64 // in bytes
	whole       bool   // it is all of the value
}

// eachRegister calls visit for the registers that p fills, from its own on.
func eachRegister(p *arch.Place, k *arch.Kernel, visit func(share)) error {
	r, start := p.Register, uint64(p.Register.Byte(int(p.Element)))
	for left := p.Used; ; r, start = r.Plus(1), 0 {
		f, err := fileOf(k, r)
		switch first := left == p.Used; {
		case err != nil && first:
			return err
		case err != nil || !first && f.Count == 1:
			return fmt.Errorf("%d bytes from %v run past the last register", p.Used, Register(p.Register))
		case start >= registerBytes(k, f):
			return fmt.Errorf("%v has no byte %d", Register(r), start)
		case start != 0 && left == 0:
			return errNeedsSize
		}
		size := min(left, registerBytes(k, f)-start)
		visit(share{f, f.Number(r), start, size, size == p.Size})
		left -= size
		if left == 0 {
			return nil
		}
	}
}

// appendRegisters locates a value in registers that the debugger reads for the
// thread in focus, so that no lane operator is needed.
func appendRegisters(e *arch.Expression, p *arch.Place, k *arch.Kernel) error {
	return eachRegister(p, k, func(s share) {
		e.Bytes = op.AppendRegister(e.Bytes, s.number)
		switch {
		case s.start != 0:
			e.Bytes, e.Pieces = op.AppendBitPiece(e.Bytes, 8*s.size, 8*s.start), p.Used
		case !s.whole:
			e.Bytes, e.Pieces = op.AppendPiece(e.Bytes, 8*s.size), p.Used
		}
	})
}

// checkLanes refuses what only Intel can do, and a per-lane value in a
// register that all lanes share.
func checkLanes(p *arch.Place, k *arch.Kernel) error {
	const registerStride = 4
	if p.High != nil || p.Stride != 0 && (p.Stride != registerStride || p.Kind != arch.PlaceRegister) {
		return errOnlyIntel
	}
	if !p.PerLane || p.Kind == arch.PlaceSpill {
		return nil
	}
	f, err := fileOf(k, p.Register)
	if err == nil && !f.Vector {
		return fmt.Errorf("%v is shared by all lanes, so it cannot hold a value per lane", Register(p.Register))
	}
	return err
}

// enterSpace notes that the value is in memory, and returns the vendor's view of the space.
func enterSpace(e *arch.Expression, k *arch.Kernel, space arch.Space) (arch.SpaceInfo, error) {
	var info arch.SpaceInfo
	if space != arch.SpaceDefault {
		known := k.Spec.SpaceOf(space)
		if known == nil {
			return info, fmt.Errorf("%w address space: %s has no %v space", ErrUnknown, k.Spec.Name, Space(space))
		}
		if err := known.CheckReadable(); err != nil {
			return info, err
		}
		info = *known
	}
	if info.PointerBytes == 0 {
		info.PointerBytes = k.AddressSize
	}
	e.InMemory, e.Space = true, info.Number
	return info, nil
}

// checkAddress refuses an address that a pointer of the given size cannot hold.
func checkAddress(address int64, bytes int) error {
	if bytes < 8 && uint64(address) > math.MaxUint32 {
		return fmt.Errorf("address %#x does not fit in %d bytes", uint64(address), bytes)
	}
	return nil
}

func appendAddress(e *arch.Expression, address int64, k *arch.Kernel) error {
	e.Bytes = op.AppendAddress(e.Bytes, uint64(address), k.AddressSize)
	return checkAddress(address, k.AddressSize)
}

// appendPointer pushes an address that lies in one 4-byte register or a pair.
// read pushes one register's value.
func appendPointer(e *arch.Expression, p *arch.Place, k *arch.Kernel, bytes int, read func(share)) error {
	pointer := arch.Place{Register: p.Register, Size: uint64(bytes), Used: uint64(bytes), Element: uint64(bytes)}
	if p.Register.Byte(bytes) != 0 {
		return fmt.Errorf("an address must start at the first byte of %v", Register(p.Register))
	}
	var shift uint64
	return eachRegister(&pointer, k, func(s share) {
		read(s)
		if shift != 0 {
			e.Bytes = append(op.AppendConstant(e.Bytes, shift), dw.OpShl, dw.OpOr)
		}
		shift += 8 * s.size
	})
}
