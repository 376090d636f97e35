// Package outfile writes a command's outputs whole or not at all, and never over
// a file that the command has read.
package outfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
)

// Writer writes the outputs of one command.
type Writer struct {
	// Stdout takes the output whose path is "-".
	Stdout io.Writer
	// Inputs names the files that the command has read, with "-" for standard
	// input. No output replaces one of them, under any name. An output's Fill may
	// add to the list.
	Inputs []string
}

// Output is one file to write.
type Output struct {
	// Path is "-" for standard output. Symbolic links are followed. Devices and pipes
	// are written in place, and /dev/stdout or /dev/fd/N through the open descriptor.
	Path string
	// Fill writes the contents. Its writer is not buffered, so that copies between
	// files can stay in the kernel.
	Fill func(io.Writer) error
	// CopyOf names the file of which this is a changed copy, if any. That is the
	// one input which the output may replace. As with cp, a new output gets that
	// file's permissions and an old one keeps its own.
	CopyOf string
	// PartOf names the files whose contents this one discloses. Group and others
	// get no access to the output unless they may read all of those.
	PartOf []string
	// Exclusive is for a path that the user did not choose. Whatever is there
	// already is an error, unless it is a regular file with the same contents.
	Exclusive bool
}

// Write fills a temporary file beside each output, in order, and renames them
// once all are whole. After an error, an interrupt, a hang-up or SIGTERM, every
// old file is as it was and the temporary ones are gone.
func (w *Writer) Write(outputs ...Output) error {
	if err := w.checkInputs(outputs); err != nil {
		return err
	}
	var files replacements
	steps := make([]func() error, len(outputs))
	for i, o := range outputs {
		step, err := w.prepare(o, &files)
		if err != nil {
			return err
		}
		steps[i] = step
	}
	if len(files.list) > 0 {
		files.guard = guardAgainstSignals(files.discard)
		defer files.guard.release()
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	if err := w.checkInputs(outputs); err != nil || len(files.list) == 0 {
		return err
	}
	return files.guard.do(files.commit)
}

// checkInputs fails if an output is one of the inputs: through a link, an open
// descriptor, or "-" for a standard stream that is redirected.
func (w *Writer) checkInputs(outputs []Output) error {
	for _, o := range outputs {
		out := regularFile(o.Path, os.Stdout)
		if out == nil {
			continue
		}
		for _, input := range w.Inputs {
			in := regularFile(input, os.Stdin)
			if in != nil && input != o.CopyOf && os.SameFile(in, out) {
				return fmt.Errorf("the output %q is the input %q, which would be lost: write to another file", o.Path, input)
			}
		}
	}
	return nil
}

// prepare returns the step that fills an output. It adds a regular file to files.
func (w *Writer) prepare(o Output, files *replacements) (step func() error, err error) {
	if o.Exclusive {
		return files.add(o, o.Path, nil), nil
	}
	if o.Path == "-" {
		return func() error { return o.Fill(w.Stdout) }, nil
	}
	dest, err := followLinks(o.Path)
	if err != nil {
		return nil, err
	}
	descriptor, isOpen := descriptorOf(dest)
	old, err := os.Stat(o.Path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return files.add(o, dest, nil), nil
	case err != nil:
		return nil, err
	case isOpen:
		return func() error { return writeToDescriptor(descriptor, o.Path, w.Stdout, o.Fill) }, nil
	case !old.Mode().IsRegular():
		return func() error { return writeInPlace(o.Path, o.Fill) }, nil
	case isReadOnly(o.Path, old, o.CopyOf != "" && Same(o.CopyOf, o.Path)):
		return nil, fmt.Errorf("the output %q is read-only: make it writable, or write to another file", o.Path)
	}
	return files.add(o, dest, old), nil
}

// writeToDescriptor goes on from where the caller left an open file. Opening
// its path again would start at the file's first byte.
func writeToDescriptor(descriptor uint64, path string, stdout io.Writer, fill func(io.Writer) error) error {
	switch descriptor {
	case 1:
		return fill(stdout)
	case 2:
		return fill(os.Stderr)
	}
	f := os.NewFile(uintptr(descriptor), path)
	return errors.Join(fill(f), f.Close())
}

func writeInPlace(path string, fill func(io.Writer) error) error {
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(fill(f), f.Close())
}
