// Command debug is a debug adapter that runs a gfx942 kernel in MGPUSim. An
// editor starts it, and it speaks on standard input and output. See README.md.
package main

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/dwarfgen/dwarfgen/dap"
	"github.com/dwarfgen/dwarfgen/dump"
	"github.com/dwarfgen/dwarfgen/examples/mgpusim"
	"github.com/dwarfgen/dwarfgen/inspect"
)

func main() {
	if err := dap.Serve(os.Stdin, os.Stdout, launch); err != nil {
		log.Fatal(err)
	}
}

// launch runs one workgroup, with a work-item for each number in "data". The
// kernel takes a pointer to those, and then the numbers in "arguments".
func launch(configuration json.RawMessage, _ io.Writer) (dap.Debuggee, error) {
	var c struct {
		Program, Kernel string
		Data, Arguments []int32
	}
	if err := json.Unmarshal(configuration, &c); err != nil {
		return nil, err
	}
	codeObject, err := os.ReadFile(c.Program)
	if err != nil {
		return nil, err
	}
	le := binary.LittleEndian
	l := mgpusim.Launch{Kernel: c.Kernel, Groups: 1, GroupSize: len(c.Data)}
	l.Memory, _ = binary.Append(nil, le, c.Data) // numbers always have a size
	l.Arguments, _ = binary.Append(le.AppendUint64(nil, mgpusim.MemoryBase), le, c.Arguments)
	waves, err := mgpusim.Start(codeObject, l)
	return machine(waves), err
}

// machine implements [dap.Machine].
type machine []*mgpusim.Wave

func (m machine) Waves() (running []int) {
	for number, w := range m {
		if !w.Done() {
			running = append(running, number)
		}
	}
	return running
}

func (m machine) Name(wave int) string {
	return fmt.Sprintf("wave %d (work-items from %d)", wave, m[wave].First)
}

// Position implements [dap.Grid], for the one workgroup.
func (m machine) Position(wave, lane int) dap.Position {
	return dap.Position{Thread: &dump.Index{uint32(m[wave].First + lane)}, Block: &dump.Index{}, GridSize: &dump.Index{1, 1, 1}}
}

func (m machine) Stopped(wave int) inspect.Stopped { return m[wave].Stopped() }

func (m machine) Step(wave int) (dap.Progress, error) {
	w := m[wave]
	if w.Waiting() {
		return dap.Waiting, nil
	}
	err := w.Step()
	if w.Done() {
		return dap.Ended, err
	}
	return dap.Ran, err
}
