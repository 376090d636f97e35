package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/dwarfgen/dwarfgen/bench"
)

func compareL(s *session) error {
	w := bench.Named("L")
	c, err := s.race(w, ourProgram(w.Name), peerProgram(gimliDriver, w), peerProgram(libdwarfDriver, w), peerProgram(llvmDriver, w))
	if err != nil {
		return err
	}
	ours, gimli, libdwarf, llvm := c[0], c[1], c[2], c[3]
	s.report.versus(w.Name, processorTime, ours.seconds, "gimli", gimli.seconds)
	s.report.versus(w.Name, processorTime, ours.seconds, "libdwarf", libdwarf.seconds)
	s.report.versus(w.Name, processorTime, ours.seconds, "LLVM MC", llvm.seconds)
	s.report.versus(w.Name, peakMemory, ours.peakBytes, "gimli", gimli.peakBytes)
	return nil
}

func compareI(s *session) error {
	w := bench.Named("I")
	c, err := s.race(w, ourProgram(w.Name), peerProgram(gimliDriver, w), peerProgram(libdwarfDriver, w))
	if err != nil {
		return err
	}
	ours, gimli, libdwarf := c[0], c[1], c[2]
	s.report.versus(w.Name, processorTime, ours.seconds, "gimli", gimli.seconds)
	s.report.versus(w.Name, processorTime, ours.seconds, "libdwarf", libdwarf.seconds)
	s.report.versus(w.Name, peakMemory, ours.peakBytes, "gimli", gimli.peakBytes)
	return nil
}

func compareS(s *session) error {
	w := bench.Named("S")
	c, err := s.race(w, ourProgram(w.Name), peerProgram(gimliDriver, w), peerProgram(libdwarfDriver, w), ourProgram(bench.ReusingJob))
	if err != nil {
		return err
	}
	ours, gimli, libdwarf, reusing := c[0], c[1], c[2], c[3]
	kernels := float64(w.Repeats)
	s.report.versus(w.Name, kernelTime, ours.seconds/kernels, "gimli", gimli.seconds/kernels)
	s.report.versus(w.Name, kernelTime, ours.seconds/kernels, "libdwarf", libdwarf.seconds/kernels)
	s.report.alone(w.Name, allocations, ours.allocations/kernels)
	s.report.alone("S, with `Reset`", kernelTime, reusing.seconds/kernels)
	s.report.alone("S, with `Reset`", allocations, reusing.allocations/kernels)
	return nil
}

func ourProgram(job string) program { return program{args: []string{ourDriver, job}, driver: true} }

func peerProgram(driver string, w *bench.Workload) program {
	return program{args: []string{driver, w.Name}, driver: true}
}

// race checks that the drivers write a workload alike, then measures the programs.
func (s *session) race(w *bench.Workload, programs ...program) ([]cost, error) {
	objects, err := s.objects(w, ourDriver, gimliDriver, libdwarfDriver)
	if err != nil {
		return nil, err
	}
	if len(w.Rows) > 0 {
		if err := s.alike(rowsDecoded, listedRowCount(w), objects...); err != nil {
			return nil, err
		}
	}
	if len(w.Variables) > 0 {
		err = s.alike(entriesDecoded, len(w.Variables)+w.Functions*(1+w.Inlines), objects...)
	} else if objects, err = s.objects(w, ourDriver, llvmDriver); err == nil {
		err = s.alike(offsetsDecoded, listedRowCount(w), objects...)
	}
	if err != nil {
		return nil, err
	}
	return s.measure(s.runs, programs...)
}

// listedRowCount includes the row that ends each sequence.
func listedRowCount(w *bench.Workload) int { return len(w.Rows) + w.Functions }

// objects saves the workload under its name, and returns an ELF file of each
// driver's output.
func (s *session) objects(w *bench.Workload, drivers ...string) (objects []string, err error) {
	input, err := w.MarshalBinary()
	if err != nil {
		return nil, err
	}
	if err := s.save(w.Name, input); err != nil {
		return nil, err
	}
	for _, driver := range drivers {
		object := driver + "-" + w.Name
		if _, err := os.Stat(s.path(object)); err != nil {
			if err := s.writeObject(driver, w.Name, object); err != nil {
				return nil, err
			}
		}
		objects = append(objects, object)
	}
	return objects, nil
}

// writeObject runs a driver, and has the assembler wrap any loose sections.
func (s *session) writeObject(driver, workload, object string) error {
	if err := s.need(driver, assembler); err != nil {
		return err
	}
	if err := s.do(driver, workload, object); err != nil {
		return err
	}
	sections, err := filepath.Glob(s.path(object + ".debug_*"))
	if err != nil || len(sections) == 0 {
		return err
	}
	var source strings.Builder
	for _, section := range sections {
		if info, err := os.Stat(section); err == nil && info.Size() > 0 {
			fmt.Fprintf(&source, ".section %s\n.incbin %q\n", filepath.Ext(section), filepath.Base(section))
		}
	}
	return s.assemble(source.String(), object)
}

func (s *session) assemble(source, object string) error {
	if err := s.save("wrap.s", []byte(source)); err != nil {
		return err
	}
	return s.do(assembler, "wrap.s", "-o", object)
}
