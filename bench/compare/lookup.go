package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/dwarfgen/dwarfgen/bench"
	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/target"
)

const (
	queryCount                = 100_000
	searchedFile, queriesFile = "searched.elf", "queries"
)

func compareLookup(s *session) error {
	w := bench.Named("L")
	binary, err := withInlinedCalls(w)
	if err != nil {
		return err
	}
	if err := errors.Join(s.save(searchedFile, binary), s.save(queriesFile, randomAddresses(w))); err != nil {
		return err
	}
	ours := program{args: []string{ourCommand, "lookup", searchedFile}, stdin: queriesFile}
	theirs := program{args: []string{symbolizer, "--no-debuginfod", "--obj=" + searchedFile}, stdin: queriesFile}
	c, err := s.measure(s.runs, ours, theirs)
	if err != nil {
		return err
	}
	got, errOurs := answers[ourAnswer](s, append(ours.args, "--json"))
	want, errTheirs := answers[llvmAnswer](s, append(theirs.args, "--output-style=JSON"))
	if err := errors.Join(errOurs, errTheirs); err != nil {
		return err
	}
	if err := differ("lookup", got, symbolizer, want); err != nil {
		return err
	}
	const work = "`lookup`"
	s.report.versus(work, processorTime, c[0].seconds, "llvm-symbolizer", c[1].seconds, goal{2, 4})
	s.report.versus(work, peakMemory, c[0].peakBytes, "llvm-symbolizer", c[1].peakBytes, goal{})
	return nil
}

// withInlinedCalls writes an executable of the workload's rows. Of every 50,
// 25 are in an inlined call, and 10 of those in a call within it.
func withInlinedCalls(w *bench.Workload) ([]byte, error) {
	m := bench.NewModule(target.X86_64)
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

func randomAddresses(w *bench.Workload) (queries []byte) {
	random := rand.New(rand.NewPCG(1, 1))
	for range queryCount {
		f := random.IntN(w.Functions)
		queries = fmt.Appendf(queries, "%#x\n", uint32(f)*bench.FunctionStride+random.Uint32N(w.SizeOf(f)))
	}
	return queries
}

// The two kinds of answer print alike when they say the same.
type (
	ourAnswer struct {
		Frames []struct {
			Function, File string
			Line, Column   int
		}
	}
	llvmAnswer struct {
		Symbol []struct {
			FunctionName, FileName string
			Line, Column           int
		}
	}
)

// answers runs a program that prints a line of JSON for each query.
func answers[T ourAnswer | llvmAnswer](s *session, args []string) ([]string, error) {
	var printed bytes.Buffer
	if _, err := s.execute(queriesFile, &printed, args...); err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(&printed)
	all := make([]string, queryCount)
	for i := range all {
		var answer T
		if err := decoder.Decode(&answer); err != nil {
			return nil, fmt.Errorf("answer %d of %s: %w", i, args[0], err)
		}
		if all[i] = fmt.Sprint(answer); all[i] == "{[]}" {
			return nil, fmt.Errorf("answer %d of %s has no frame", i, args[0])
		}
	}
	return all, nil
}
