package main

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/dwarfgen/dwarfgen/internal/elffile"
	"github.com/dwarfgen/dwarfgen/internal/testtool"
)

func TestHandWrittenKernelsNeedNoSizeOrType(t *testing.T) {
	source := testtool.WriteTemp(t, "k.s", []byte(".globl a, b, b.kd\n.type a,@function\na: s_nop 0\ns_endpgm\nb: s_endpgm\n.rodata\nb.kd: .fill 64\n"))
	testtool.Run(t, "llvm-mc", "-triple=amdgcn-amd-amdhsa", "-mcpu=gfx942", "-filetype=obj", source, "-o", source+".o")
	linked := linkShared(t, source+".o")
	for name, last := range map[string]string{"a": "a+4", "b": "b+0"} {
		out := linked + name
		succeed(t, oneKernel(name, "", ""), "emit", "-", "--attach", linked, "-o", out)
		succeed(t, "", "verify", out)
		assert.Contains(t, succeed(t, "", "lookup", out, last), "new.toy:71")
		assert.Contains(t, symbolizeSymbol(t, out, name), "new.toy:71")
	}
	assert.NotContains(t, symbolizeSymbol(t, linked+"a", "b"), "new.toy")
}

func TestABareHeaderIsToldItsTarget(t *testing.T) {
	const codeAt, names = 0x100, "\x00.text\x00.strtab\x00"
	enc, code := elffile.Encoding{Class: elf.ELFCLASS64, Order: binary.LittleEndian}, bytes.Repeat([]byte{1}, 32)
	header := elffile.Header{SectionsAt: uint64(codeAt + len(code) + len(names)), SectionCount: 2, NamesIndex: 1}
	copy(header.Ident[:], elf.ELFMAG+"\x02")
	bare := testtool.WriteTemp(t, "k.elf", slices.Concat(enc.EncodeHeader(header), make([]byte, codeAt-64), code, []byte(names), enc.EncodeSections([]elffile.Section{
		{NameOffset: 1, Type: elf.SHT_PROGBITS, Flags: uint64(elf.SHF_ALLOC | elf.SHF_EXECINSTR), Addr: codeAt, Offset: codeAt, Size: uint64(len(code))},
		{NameOffset: 7, Type: elf.SHT_STRTAB, Offset: uint64(codeAt + len(code)), Size: uint64(len(names))},
	})))
	out := bare + ".out"
	assert.Contains(t, invoke(oneKernel("k", "", ""), "emit", "-", "--attach", bare, "-o", out).stderr, "names no machine")
	for _, place := range []string{"", `"address": 272, "size": 8,`} {
		succeed(t, oneKernel("k", `"target": "amdgpu", "processor": "gfx1100",`, place), "emit", "-", "--attach", bare, "-o", out)
		succeed(t, "", "verify", out)
		assert.Contains(t, testtool.Run(t, "llvm-symbolizer", "-e", out, "276"), "new.toy:71")
		assert.Equal(t, code, bytesOf(t, out)[codeAt:][:len(code)])
	}
	succeed(t, "", "pack", bare, "--debug", out, "-o", out+"2")
	assert.Contains(t, succeed(t, "", "lookup", out+"2", "276"), "new.toy:71")
}

func TestCubinsWithVariablesArePlaced(t *testing.T) {
	source := testtool.WriteTemp(t, "k.cu", []byte(`__device__ int hits[99999]; __constant__ int step;
extern "C" __global__ void k(int n) { __shared__ int s[9999]; s[n] = step; __syncthreads(); hits[n] = s[1]; }`))
	for _, flags := range [][]string{{"-arch=sm_100"}, {"-arch=sm_90", "-rdc=true"}} {
		cubin := filepath.Join(t.TempDir(), "k.cubin")
		testtool.Run(t, "nvcc", append(flags, "-G", "-cubin", source, "-o", cubin)...)
		succeed(t, "", "pack", cubin, "--base", "0x1000", "-o", cubin+".elf")
		assert.Contains(t, testtool.Run(t, "llvm-symbolizer", "-e", cubin+".elf", "0x1020"), "k.cu:2")
		assert.Contains(t, succeed(t, "", "lookup", cubin+".elf", "0x1020"), "k.cu:2")
	}
}

func TestAHostFilesStubsAreNotDescribedByMistake(t *testing.T) {
	source := testtool.WriteTemp(t, "k.s", []byte(".globl k\n.type k,@function\nk: ret\n.size k,1\n.section __nv_relfatbin\n"))
	testtool.Run(t, "llvm-mc", "-triple=x86_64-linux", "-filetype=obj", source, "-o", source+".o")
	for _, keys := range []string{"", `"target": "nvidia",`} {
		assert.Contains(t, invoke(oneKernel("k", keys, ""), "emit", "-", "--attach", source+".o", "-o", source+".out").stderr, "list --extract")
	}
	succeed(t, oneKernel("k", `"target": "x86-64",`, ""), "emit", "-", "--attach", source+".o", "-o", source+".out")
}
