package main

import (
	"fmt"
	"io"

	"github.com/dwarfgen/dwarfgen/cmd/internal/flags"
)

// standardInput is what messages call the input "-".
const standardInput = "standard input"

// openInput opens the file at path, or gives stdin for "-". The caller calls done.
func openInput(path string, stdin io.Reader) (r io.Reader, done func(), err error) {
	return flags.Streams{"-": stdin}.Open(path)
}

// readFrom gives read the input at path, and names that in read's error.
func readFrom[T any](path string, stdin io.Reader, read func(io.Reader) (T, error)) (result T, err error) {
	r, done, err := openInput(path, stdin)
	if err != nil {
		return result, err
	}
	defer done()
	if result, err = read(r); err != nil {
		err = faultIn(path, err)
	}
	return result, err
}

func faultIn(path string, err error) error {
	if path == "-" {
		path = standardInput
	}
	return fmt.Errorf("%s: %w", path, err)
}
