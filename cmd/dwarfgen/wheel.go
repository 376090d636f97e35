//go:build wheel

package main

// The Python wheel holds one shared library, which is this package built with the
// tag "wheel". It is both the C library and the command, so the code is there once.

import "C"

import (
	"os"
	"unsafe"

	_ "github.com/dwarfgen/dwarfgen/cmd/internal/library" // its entry points
)

// dwarfgenCommand runs the command on the process's standard streams, and returns its exit status.
//
//export dwarfgenCommand
func dwarfgenCommand(count C.int, arguments **C.char) C.int {
	var args []string
	for _, argument := range unsafe.Slice(arguments, count) {
		args = append(args, C.GoString(argument))
	}
	return C.int(run(args, os.Stdin, os.Stdout, os.Stderr))
}
