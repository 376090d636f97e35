package main

import (
	"encoding/hex"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
)

type instruction struct {
	address int
	code    []byte
	target  int // of a jump; -1 for any other instruction
}

var disassembled = regexp.MustCompile(`(?m)^ *([0-9a-f]+):\t([0-9a-f ]+)\t(?:j\w+ +([0-9a-f]+) <)?`)

// disassemble has objdump split a function, which refers to nothing outside itself, into instructions.
func disassemble(path, name string) ([]instruction, error) {
	text, err := exec.Command("objdump", "--reloc", "--insn-width=16", "--disassemble="+name, path).Output()
	if err != nil {
		return nil, fmt.Errorf("objdump: %w", err)
	}
	if regexp.MustCompile(`R_X86_64|\tcall|%rip|\tjmp +\*`).Match(text) {
		return nil, fmt.Errorf("%s calls other code or refers to data, which this example cannot follow", name)
	}
	var all []instruction
	for _, match := range disassembled.FindAllStringSubmatch(string(text), -1) {
		// The pattern lets only hexadecimal digits through.
		address, _ := strconv.ParseInt(match[1], 16, 64)
		code, _ := hex.DecodeString(strings.ReplaceAll(match[2], " ", ""))
		target, err := strconv.ParseInt(match[3], 16, 64)
		if err != nil {
			target = -1
		}
		all = append(all, instruction{int(address), code, int(target)})
	}
	return all, nil
}

// nearJump returns the opcode of a jump in its form that has a distance of 4 bytes.
func nearJump(code []byte) []byte {
	const shortJump, nearJump, twoBytes, nearConditional = 0xeb, 0xe9, 0x0f, 0x80
	switch {
	case len(code) > 2:
		return code[:len(code)-4]
	case code[0] == shortJump:
		return []byte{nearJump}
	}
	return []byte{twoBytes, nearConditional | code[0]&0xf}
}

// addCoverage writes an object in which the nth basic block of a function sets
// the byte reached[n]. The probe changes no register and no flag.
func addCoverage(oldPath, name, newPath string) ([]move, error) {
	const probeSize = 7
	all, err := disassemble(oldPath, name)
	if err != nil {
		return nil, err
	}
	startsBlock := map[int]bool{}
	for _, in := range all {
		if in.target >= 0 {
			startsBlock[in.target], startsBlock[in.address+len(in.code)] = true, true
		}
	}
	var text strings.Builder
	fmt.Fprintf(&text, ".globl %s\n.type %[1]s, @function\n%[1]s:\n", name)
	var moves []move
	offset, probes := 0, 0
	for i, in := range all {
		fmt.Fprintf(&text, ".L%d:\n", in.address)
		if i == 0 || startsBlock[in.address] {
			fmt.Fprintf(&text, "movb $1, reached+%d(%%rip)\n", probes)
			offset, probes = offset+probeSize, probes+1
		}
		// A jump that has grown keeps its old size in the map. No debugger stops within it.
		moves = append(moves, move{From: in.address - all[0].address, To: offset, Size: len(in.code)})
		code := in.code
		if in.target >= 0 {
			code = nearJump(code)
		}
		for _, b := range code {
			fmt.Fprintf(&text, ".byte %d\n", b)
		}
		offset += len(code)
		if in.target >= 0 {
			fmt.Fprintf(&text, ".long .L%d - . - 4\n", in.target)
			offset += 4
		}
	}
	fmt.Fprintf(&text, ".size %s, . - %[1]s\n.comm reached, %d\n.section .note.GNU-stack\n", name, probes)
	assembler := exec.Command("as", "-o", newPath)
	assembler.Stdin, assembler.Stderr = strings.NewReader(text.String()), os.Stderr
	return moves, assembler.Run()
}
