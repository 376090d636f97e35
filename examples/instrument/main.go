// Instrument adds probes to a kernel that is already compiled, and writes the map
// from which "dwarfgen pack --map" carries the debug information over. It knows nothing of DWARF.
//
//	instrument OLD KERNEL NEW MAP.json
package main

import (
	"debug/elf"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
)

// A move says that Size bytes at offset From of the old kernel are now at offset To.
type move struct {
	From int `json:"from"`
	To   int `json:"to"`
	Size int `json:"size"`
}

type kernelMap struct {
	Name      string `json:"name"`
	SameOrder bool   `json:"same_order,omitempty"`
	Moves     []move `json:"moves"`
}

func main() {
	if len(os.Args) != 5 {
		fmt.Fprintln(os.Stderr, "usage: instrument OLD KERNEL NEW MAP.json")
		os.Exit(2)
	}
	if err := instrument(os.Args[1], os.Args[2], os.Args[3], os.Args[4]); err != nil {
		fmt.Fprintln(os.Stderr, "instrument:", err)
		os.Exit(1)
	}
}

func instrument(oldPath, name, newPath, mapPath string) (err error) {
	file, err := elf.Open(oldPath)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	symbols, err := file.Symbols()
	if err != nil {
		return err
	}
	i := slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == name && int(s.Section) < len(file.Sections) && s.Size > 0 })
	if i < 0 {
		return fmt.Errorf("%s has no kernel %q", oldPath, name)
	}
	kernel := kernelMap{Name: name}
	switch file.Machine {
	case elf.EM_X86_64:
		kernel.Moves, err = addCoverage(oldPath, name, newPath)
	case elf.EM_CUDA:
		kernel.SameOrder = true // each stub jumps back, so the instructions run in their old order
		kernel.Moves, err = addTriggers(oldPath, file, symbols[i], newPath)
	default:
		err = fmt.Errorf("%s is neither for x86-64 nor a cubin", oldPath)
	}
	if err != nil {
		return err
	}
	text, err := json.Marshal(map[string]any{"version": 1, "kernels": []kernelMap{kernel}})
	if err != nil {
		return err
	}
	return os.WriteFile(mapPath, text, 0o644)
}
