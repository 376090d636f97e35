package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"

	"github.com/dwarfgen/dwarfgen/bench"
)

// compareEmit gives L to emit as JSON, and to the assembler as .loc directives.
func compareEmit(s *session) error {
	w := bench.Named("L")
	description, err := describe(w)
	if err != nil {
		return err
	}
	source := assemblySource(w)
	withoutRows := regexp.MustCompile(`(?m)^\.(loc|file) .*\n`).ReplaceAll(source, nil)
	err = errors.Join(s.save("rows.json", description), s.save("rows.s", source), s.save("filler.s", withoutRows),
		s.save(codeFile, make([]byte, bench.FunctionStride)))
	if err != nil {
		return err
	}
	const emitted, assembled, filler = "emitted.o", "assembled.o", "filler.o"
	c, err := s.measure(s.runs,
		program{args: []string{ourCommand, "emit", "rows.json", "-o", emitted, "--type", "rel"}, product: emitted},
		program{args: []string{assembler, "--gdwarf-5", "rows.s", "-o", assembled}, product: assembled},
		program{args: []string{assembler, "filler.s", "-o", filler}, product: filler})
	if err != nil {
		return err
	}
	if err := s.alike(offsetsDecoded, listedRowCount(w), emitted, assembled); err != nil {
		return err
	}
	const work = "`emit`"
	s.report.versus(work, processorTime, c[0].seconds, "GNU as", c[1].seconds)
	s.report.versus(work, processorTime, c[0].seconds, "GNU as, less its filler", c[1].seconds-c[2].seconds)
	s.report.versus(work, peakMemory, c[0].peakBytes, "GNU as", c[1].peakBytes)
	return nil
}

const codeFile = "code.bin"

type describedKernel struct {
	Name  string         `json:"name"`
	Code  string         `json:"code"`
	Size  uint32         `json:"size"`
	Lines []describedRow `json:"lines"`
}

type describedRow struct {
	Offset uint32 `json:"offset"`
	File   string `json:"file"`
	Line   uint32 `json:"line"`
	Column uint16 `json:"column"`
}

func describe(w *bench.Workload) ([]byte, error) {
	var kernels []describedKernel
	for f, name := range w.FunctionNames {
		k := describedKernel{Name: name, Code: codeFile, Size: w.SizeOf(f)}
		for _, r := range w.RowsOf(f) {
			k.Lines = append(k.Lines, describedRow{r.Offset, w.FileNames[r.File], r.Line, r.Column})
		}
		kernels = append(kernels, k)
	}
	return json.Marshal(map[string]any{"version": 1, "target": "x86-64", "kernels": kernels})
}

// assemblySource gives each function a section, and so a sequence. A .loc needs
// an instruction to describe, so the code is spelt out.
func assemblySource(w *bench.Workload) (source []byte) {
	const nop, nopSize = "nopl 256(%rax,%rax)\n", 8
	for i, name := range w.FileNames {
		source = fmt.Appendf(source, ".file %d %q\n", i+1, name)
	}
	for f, name := range w.FunctionNames {
		source = fmt.Appendf(source, ".section .text.%s,\"ax\"\n", name)
		pc := uint32(0)
		fillTo := func(offset uint32) {
			for ; pc < offset; pc += nopSize {
				source = append(source, nop...)
			}
		}
		for _, r := range w.RowsOf(f) {
			fillTo(r.Offset)
			isStmt := 0
			if r.IsStmt {
				isStmt = 1
			}
			source = fmt.Appendf(source, ".loc %d %d %d is_stmt %d\n", r.File+1, r.Line, r.Column, isStmt)
		}
		fillTo(w.SizeOf(f))
	}
	return source
}
