// Tinycc compiles a small kernel language to an x86-64 object that gdb can
// debug. It is built like a GPU compiler, to show where one calls dwarfgen:
// lower.go turns the source into a virtual ISA and records what the front end
// knows, and finalize.go picks registers and offsets and records the rest.
//
// Usage:
//
//	tinycc [-dwarf 4|5] -o OUT.o SOURCE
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
	output := flag.String("o", "", "write the object to this `file`")
	version := flag.Int("dwarf", 5, "DWARF `version`, 4 or 5")
	flag.Parse()
	if flag.NArg() != 1 || *output == "" {
		fmt.Fprintln(os.Stderr, "usage: tinycc [-dwarf 4|5] -o OUT.o SOURCE")
		os.Exit(2)
	}
	if err := compileFile(flag.Arg(0), *output, *version); err != nil {
		fmt.Fprintln(os.Stderr, "tinycc:", err)
		os.Exit(1)
	}
}

func compileFile(source, output string, version int) error {
	text, err := os.ReadFile(source)
	if err != nil {
		return err
	}
	object, err := compile(source, string(text), version)
	if err != nil {
		return err
	}
	return os.WriteFile(output, object, 0o666)
}

// compile returns the relocatable object for the source file called name.
func compile(name, text string, version int) ([]byte, error) {
	source, err := parse(name, text)
	if err != nil {
		return nil, err
	}
	m := dwarfgen.New(target.X86_64, dwarfgen.Producer("tinycc"), dwarfgen.Version(version))
	virtual, err := lower(m, m.File(name, text), source)
	if err != nil {
		return nil, err
	}
	finalize(virtual)

	// No call above returned a dwarfgen error: the first one comes out here.
	var object bytes.Buffer
	if err := m.WriteELF(&object, elfpack.Options{Type: elf.ET_REL}); err != nil {
		return nil, err
	}
	return object.Bytes(), nil
}
