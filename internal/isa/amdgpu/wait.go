package amdgpu

import (
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/arch"
)

// MaxLoopBytes is how far a polling loop is looked for on each side of a wave's PC.
const MaxLoopBytes = 512

// WaitAt returns the instruction that a wave waits on, and its offset in the code.
// The wave is at the offset pc. The instruction is a Barrier, or the Load of a loop
// that reads one place until a comparison of the value ends it. It is Unknown if
// the wave is seen to do neither.
func WaitAt(p *arch.Processor, code []byte, pc int) (Instruction, int) {
	// A wave that waits at a barrier has its PC on it or after it.
	for _, at := range []int{pc, pc - wordBytes} {
		if at < 0 || at > len(code) {
			continue
		}
		if in := Decode(p, code[at:]); in.Kind == Barrier {
			return in, at
		}
	}
	body, offsets := loopAround(p, code, pc)
	isLoad := func(in Instruction) bool { return in.Kind == Load }
	at := slices.IndexFunc(body, isLoad)
	if at < 0 || slices.ContainsFunc(body[at+1:], isLoad) || !keepsAddress(body, body[at].Access) || !comparesResult(body, at) {
		return Instruction{}, 0
	}
	return body[at], offsets[at]
}

// loopAround returns the instructions of the innermost loop around pc, with their
// offsets. It returns none if the loop has one that a polling loop would not.
func loopAround(p *arch.Processor, code []byte, pc int) (body []Instruction, offsets []int) {
	start, end, skippedTo := -1, pc, 0
	for start < 0 {
		in := Decode(p, code[min(end, len(code)):])
		switch {
		case in.Kind == Unknown || in.Kind == Barrier:
			return nil, nil
		case (in.Kind == Jump || in.Kind == Branch) && end+in.Target <= pc:
			start = end + in.Target
			if start < 0 || skippedTo > end {
				return nil, nil
			}
		case in.Kind == Jump:
			skippedTo = max(skippedTo, end+in.Target)
		}
		end += in.Bytes
	}
	for at := start; at < end; at += body[len(body)-1].Bytes {
		in := Decode(p, code[at:])
		if in.Kind == Unknown || in.Kind == Barrier {
			return nil, nil
		}
		body, offsets = append(body, in), append(offsets, at)
	}
	if !slices.Contains(offsets, pc) {
		return nil, nil
	}
	return body, offsets
}

func keepsAddress(body []Instruction, a Access) bool {
	address := registers(firstVGPR+uint32(a.VGPR), 1)
	if a.IsPair {
		address = registers(address[0], 2)
	}
	if a.SGPR >= 0 {
		address = append(address, registers(uint32(a.SGPR), 2)...)
	}
	return !slices.ContainsFunc(body, func(in Instruction) bool { return overlap(in.Writes, address) })
}

// comparesResult follows the value that the instruction at an index loads, once round the loop.
func comparesResult(body []Instruction, load int) bool {
	holders := body[load].Writes
	for _, in := range slices.Concat(body[load+1:], body[:load]) {
		switch {
		case !overlap(in.Sources, holders):
		case in.Kind == Compare:
			return true
		default:
			holders = slices.Concat(holders, in.Writes)
		}
	}
	return false
}

func overlap(a, b []uint32) bool {
	return slices.ContainsFunc(a, func(register uint32) bool { return slices.Contains(b, register) })
}
