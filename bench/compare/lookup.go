package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/dwarfgen/dwarfgen/bench"
	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/target"
)

const (
	searchedFile, queriesFile = "searched.elf", "queries"
	manyQueries               = 100_000
)

func compareLookup(s *session) error {
	w := bench.Named("L")
	binary, err := withInlinedCalls(w)
	if err != nil {
		return err
	}
	if err := s.save(searchedFile, binary); err != nil {
		return err
	}
	if err := s.compareQueries(searchedFile, "L", manyQueries); err != nil {
		return err
	}
	if err := s.need(largeProgram); err != nil {
		return err
	}
	path, err := exec.LookPath(largeProgram)
	if err != nil {
		return err
	}
	return errors.Join(
		s.compareQueries(path, largeProgram, 1),
		s.compareQueries(path, largeProgram, 5000),
		s.compareQueries(path, largeProgram, manyQueries))
}

// compareQueries looks up random addresses in a binary. No tool demangles names.
func (s *session) compareQueries(binary, name string, count int) error {
	path := binary
	if !filepath.IsAbs(path) {
		path = s.path(path)
	}
	queries, err := randomAddresses(path, count)
	if err != nil {
		return err
	}
	if err := s.save(queriesFile, queries); err != nil {
		return err
	}
	ours := program{args: []string{ourCommand, "lookup", binary}, stdin: queriesFile}
	theirs := program{args: []string{symbolizer, "--no-debuginfod", "--no-demangle", "--obj=" + binary}, stdin: queriesFile}
	crate := program{args: []string{crateDriver, binary}, stdin: queriesFile}
	c, err := s.measure(s.runs, ours, theirs, crate)
	if err != nil {
		return err
	}
	got, errOurs := answers[ourAnswer](s, count, append(ours.args, "--json"))
	// Its short names are those of the DWARF. Its others are symbols, such as "f.part.0".
	want, errTheirs := answers[llvmAnswer](s, count, append(theirs.args, "--output-style=JSON", "--functions=short"))
	if err := errors.Join(errOurs, errTheirs); err != nil {
		return err
	}
	if err := differ("lookup", got, symbolizer, want); err != nil {
		return err
	}
	if err := s.checkCrate(crate, want); err != nil {
		return err
	}
	work := fmt.Sprintf("`lookup` of %d in %s", count, name)
	s.report.versus(work, processorTime, c[0].seconds, "llvm-symbolizer", c[1].seconds)
	s.report.versus(work, processorTime, c[0].seconds, "addr2line crate", c[2].seconds)
	s.report.versus(work, peakMemory, c[0].peakBytes, "addr2line crate", c[2].peakBytes)
	return nil
}

var (
	frameInAnswer = regexp.MustCompile(`:(\d+):\d+; `)
	frameOfCrate  = regexp.MustCompile(`(?m)^\S+\n\S+:(\d+)$`)
)

// checkCrate compares the line of each frame that the crate prints with the answers. The crate
// names a function by its linkage name, and gives no file for a call in file 0 of DWARF 5.
func (s *session) checkCrate(crate program, answers []string) error {
	var printed bytes.Buffer
	if _, err := s.execute(crate.stdin, &printed, crate.args...); err != nil {
		return err
	}
	frames := func(pattern *regexp.Regexp, text string) (all []string) {
		for _, match := range pattern.FindAllStringSubmatch(text, -1) {
			all = append(all, "line "+match[1])
		}
		return all
	}
	return differ("lookup", frames(frameInAnswer, strings.Join(answers, "")), crateDriver, frames(frameOfCrate, printed.String()))
}

// withInlinedCalls writes an executable of the workload's rows. Of every 50,
// 25 are in an inlined call, and 10 of those in a call within it.
func withInlinedCalls(w *bench.Workload) ([]byte, error) {
	m := dwarfgen.New(target.X86_64)
	var files []dwarfgen.File
	for _, name := range w.FileNames {
		files = append(files, m.File("/src/"+name, ""))
	}
	outer, inner := m.Function("outer", files[0].Pos(1, 1)), m.Function("inner", files[1].Pos(1, 1))
	code := make([]byte, bench.FunctionStride)
	for f, name := range w.FunctionNames {
		k := m.Kernel(name, dwarfgen.Pos{}, code[:w.SizeOf(f)])
		k.SetAddress(uint64(f) * bench.FunctionStride)
		scope := k.Scope
		for i, r := range w.RowsOf(f) {
			pos := files[r.File].Pos(int(r.Line), int(r.Column))
			switch i % 50 {
			case 0:
				scope = k.Scope
			case 25:
				scope = scope.Inline(outer, pos)
			case 40:
				scope = scope.Inline(inner, pos)
			}
			scope.At(dwarfgen.Offset(r.Offset), pos)
		}
	}
	var binary bytes.Buffer
	err := m.WriteELF(&binary)
	return binary.Bytes(), err
}

// randomAddresses returns a line for each of some addresses, which are spread
// evenly over the code that has source lines.
func randomAddresses(path string, count int) (queries []byte, err error) {
	f, err := inspect.Open(path)
	if err != nil {
		return nil, err
	}
	kernels := f.Kernels()
	low, last := kernels[0].Address, kernels[len(kernels)-1]
	random := rand.New(rand.NewPCG(1, 1))
	for count > 0 {
		at, err := f.At(low + random.Uint64N(last.Address+last.Size-low))
		if err != nil {
			return nil, err
		}
		if frames := f.Frames(at); at.Kernel != "" && len(frames) > 0 && frames[0].File != "" {
			queries = fmt.Appendf(queries, "%#x\n", at.Address)
			count--
		}
	}
	return queries, nil
}

// The two kinds of answer.
type (
	ourAnswer  struct{ Frames []inspect.Frame }
	llvmAnswer struct {
		Symbol []struct {
			FunctionName, FileName string
			Line, Column           int
		}
	}
)

func (a ourAnswer) frames() []inspect.Frame { return a.Frames }

func (a llvmAnswer) frames() (frames []inspect.Frame) {
	for _, s := range a.Symbol {
		frames = append(frames, inspect.Frame{Function: s.FunctionName, File: s.FileName, Line: s.Line, Column: s.Column})
	}
	return frames
}

// answers runs a program that prints a line of JSON for each query.
func answers[T interface{ frames() []inspect.Frame }](s *session, count int, args []string) ([]string, error) {
	var printed bytes.Buffer
	if _, err := s.execute(queriesFile, &printed, args...); err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(&printed)
	all := make([]string, count)
	for i := range all {
		var answer T
		if err := decoder.Decode(&answer); err != nil {
			return nil, fmt.Errorf("answer %d of %s: %w", i, args[0], err)
		}
		for _, frame := range answer.frames() {
			all[i] += fmt.Sprintf("%s at %s:%d:%d; ", frame.Function, filepath.Clean(frame.File), frame.Line, frame.Column)
		}
	}
	return all, nil
}
