package main

import (
	"debug/elf"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"os"
)

const packedSize = 256 * mebibyte

func comparePack(s *session) error {
	if err := s.need(assembler); err != nil {
		return err
	}
	noise := make([]byte, mebibyte)
	if _, err := rand.NewChaCha8([32]byte{}).Read(noise); err != nil {
		return err
	}
	if err := s.save("noise", noise); err != nil {
		return err
	}
	const input, packed, copied = "large.o", "packed.o", "copied.o"
	if err := s.assemble(fmt.Sprintf(".rept %d\n.incbin \"noise\"\n.endr\n", packedSize/len(noise)), input); err != nil {
		return err
	}
	c, err := s.measure(s.runs,
		program{args: []string{ourCommand, "pack", input, "-o", packed, "--kernel", "kernel"}, product: packed},
		program{args: []string{"cp", "--reflink=never", input, copied}, product: copied})
	if err != nil {
		return err
	}
	before, errBefore := sectionSum(s.path(input), ".text")
	after, errAfter := sectionSum(s.path(packed), ".text.kernel")
	if err := errors.Join(errBefore, errAfter); err != nil {
		return err
	}
	if before != after {
		return errors.New("the packed code differs")
	}
	const work = "`pack`"
	s.report.versus(work, processorTime, c[0].seconds, "cp", c[1].seconds)
	s.report.alone(work, peakMemory, c[0].peakBytes)
	return errors.Join(os.Remove(s.path(input)), os.Remove(s.path(packed)), os.Remove(s.path(copied)))
}

func sectionSum(path, name string) (uint32, error) {
	f, err := elf.Open(path)
	if err != nil {
		return 0, err
	}
	defer f.Close() //nolint:errcheck // only read
	section := f.Section(name)
	if section == nil {
		return 0, fmt.Errorf("%s has no section %s", path, name)
	}
	sum := crc32.NewIEEE()
	_, err = io.Copy(sum, section.Open())
	return sum.Sum32(), err
}
