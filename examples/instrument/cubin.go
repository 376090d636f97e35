package main

import (
	"debug/elf"
	"encoding/binary"
	"errors"
	"os"
	"slices"
)

// Instructions for sm_90 have 16 bytes, with the opcode in the lowest 12 bits.
const (
	instructionSize = 16
	opcodeNOP       = 0x918
)

// memoryOpcodes are those of LD, LDG, ST and STG.
var memoryOpcodes = []uint16{0x980, 0x981, 0x985, 0x986}

func encode(low, high uint64) []byte {
	return binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, low), high)
}

// trigger is PMTRIG 0x1, which counts an event that a profiler can read.
var trigger = encode(0x0000000100007801, 0x000fc60003800000)

// branch returns a BRA that lies at one offset and leads to another.
func branch(from, to int) []byte {
	words := int64(to-from-instructionSize) / 4
	return encode(0x7947|uint64(words&0xff)<<16|uint64(words>>8)<<34, 0x003fde0003800000|uint64(words>>38)&0x3ffff)
}

// addTriggers writes a cubin in which a kernel's last loads and stores each trigger a counter.
// Each moves to a stub in the padding at the kernel's end, and a branch takes its place.
func addTriggers(oldPath string, file *elf.File, kernel elf.Symbol, newPath string) ([]move, error) {
	const stubSize = 3 * instructionSize
	data, err := os.ReadFile(oldPath)
	if err != nil {
		return nil, err
	}
	code := data[file.Sections[kernel.Section].Offset+kernel.Value:][:kernel.Size]
	opcodeAt := func(offset int) uint16 { return binary.LittleEndian.Uint16(code[offset:]) & 0xfff }
	end := len(code)
	for end > 0 && opcodeAt(end-instructionSize) == opcodeNOP {
		end -= instructionSize
	}
	var sites []int
	for offset := 0; offset < end; offset += instructionSize {
		if slices.Contains(memoryOpcodes, opcodeAt(offset)) {
			sites = append(sites, offset)
		}
	}
	sites = sites[max(len(sites)-(len(code)-end)/stubSize, 0):]
	if len(sites) == 0 {
		return nil, errors.New("the kernel has no load or store, or no room for a stub")
	}
	var moves []move
	done := 0
	for n, site := range sites {
		stub, next := end+n*stubSize, site+instructionSize
		copy(code[stub:], slices.Concat(trigger, code[site:next], branch(stub+2*instructionSize, next)))
		copy(code[site:], branch(site, stub))
		moves = append(moves, move{From: done, To: done, Size: site - done}, move{From: site, To: stub + instructionSize, Size: instructionSize})
		done = next
	}
	return append(moves, move{From: done, To: done, Size: end - done}), os.WriteFile(newPath, data, 0o644)
}
