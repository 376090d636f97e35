// Tinycc compiles a small kernel language to PTX that cuda-gdb can debug, or to
// an x86-64 object for gdb. It shows where a GPU compiler calls dwarfgen:
// lower.go turns the source into a virtual ISA and records what the front end
// knows. Then ptx.go prints that as text and records by line number, or
// finalize.go picks registers and offsets and records those.
//
// Usage:
//
//	tinycc [-ptx] [-lines-only] [-dwarf 4|5] -o OUT SOURCE
package main

import (
	"bytes"
	"debug/elf"
	"flag"
	"fmt"
	"os"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/elfpack"
	"github.com/dwarfgen/dwarfgen/target"
)

func main() {
	output := flag.String("o", "", "write the result to this `file`")
	ptx := flag.Bool("ptx", false, "write PTX, not an x86-64 object")
	linesOnly := flag.Bool("lines-only", false, "leave out variables, so that ptxas may optimise")
	version := flag.Int("dwarf", 0, "DWARF `version`, 4 or 5")
	flag.Parse()
	if flag.NArg() != 1 || *output == "" {
		fmt.Fprintln(os.Stderr, "usage: tinycc [-ptx] [-lines-only] [-dwarf 4|5] -o OUT SOURCE")
		os.Exit(2)
	}
	machine := target.X86_64
	if *ptx {
		machine = target.PTX
	}
	var options []dwarfgen.Option
	if *linesOnly {
		options = append(options, dwarfgen.LinesOnly())
	}
	if *version != 0 {
		options = append(options, dwarfgen.Version(*version))
	}
	if err := compileFile(flag.Arg(0), *output, machine, options...); err != nil {
		fmt.Fprintln(os.Stderr, "tinycc:", err)
		os.Exit(1)
	}
}

func compileFile(source, output string, machine target.Target, options ...dwarfgen.Option) error {
	text, err := os.ReadFile(source)
	if err != nil {
		return err
	}
	result, err := compile(source, string(text), machine, options...)
	if err != nil {
		return err
	}
	return os.WriteFile(output, result, 0o666)
}

// compile returns the PTX or the relocatable object for the source file called name.
func compile(name, text string, machine target.Target, options ...dwarfgen.Option) ([]byte, error) {
	source, err := parse(name, text)
	if err != nil {
		return nil, err
	}
	m := dwarfgen.New(machine, append(options, dwarfgen.Producer("tinycc"))...)
	virtual, err := lower(m, m.File(name, text), source)
	if err != nil {
		return nil, err
	}

	// No other call returns a dwarfgen error: the first one comes out of these.
	var result bytes.Buffer
	if machine == target.PTX {
		err = m.AttachText(&result, printPTX(virtual))
	} else {
		finalize(virtual)
		err = m.WriteELF(&result, elfpack.Options{Type: elf.ET_REL})
	}
	return result.Bytes(), err
}
