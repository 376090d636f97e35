package main

import (
	"errors"
	"fmt"
	"io"
	"math"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/dwarfgen/dwarfgen/cmd/internal/flags"
	"github.com/dwarfgen/dwarfgen/description"
	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/internal/limit"
	"github.com/dwarfgen/dwarfgen/internal/outfile"
)

func init() { commands = append(commands, newEmitCommand) }

type emitFlags struct {
	flags.Emit
	output, attach string
}

func newEmitCommand() *cobra.Command {
	var f emitFlags
	cmd := &cobra.Command{
		Use:   "emit DESC.json -o OUT",
		Short: "Turn a JSON description into DWARF",
		Long: `Emit writes the debug information that a JSON description sets out: as a debug
ELF that also holds the code, or with --attach into a copy of a ZeBin, an AMD
code object, a cubin, PTX or assembly. Files that the description names are
relative to it.`,
		Example: `  dwarfgen emit saxpy.json -o saxpy.elf
  dwarfgen emit saxpy.json --attach plain.cubin -o debug.cubin
  dwarfgen emit k.json --attach k.ptx -o debug.ptx
  mycc k.cl | dwarfgen emit - --dwarf 5 --base 0x7f0000000000 -o k.elf`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return f.run(cmd, args[0]) },
	}
	cmd.Flags().StringVarP(&f.output, "output", "o", "", "write to the file `OUT`, or - for standard output")
	cmd.Flags().StringVar(&f.attach, "attach", "", "add the DWARF to a copy of `FILE`, a binary or text, whose kernels are found by name")
	f.Register(cmd.Flags())
	cobra.CheckErr(cmd.MarkFlagRequired("output"))
	return cmd
}

func (f *emitFlags) run(cmd *cobra.Command, path string) error {
	if f.attach == "-" && path == "-" {
		return wrongCallf("the description and the binary cannot both be standard input")
	}
	options, err := f.Options(f.attach != "")
	if err != nil {
		return err
	}
	writer := outfile.Writer{Stdout: cmd.OutOrStdout(), Inputs: []string{path}}
	options.ReadFile = filesIn(filepath.Dir(path), &writer)
	desc, err := readFrom(path, cmd.InOrStdin(), description.Read)
	if err != nil {
		return err
	}
	if options.Layout != nil && f.attach != "" {
		options.Layout.KeepLoadable = replaces(f.output, f.attach)
	}
	if f.attach != "" {
		if options.Attach, err = readFrom(f.attach, cmd.InOrStdin(), readBinary); err != nil {
			return err
		}
	}
	options.Warn = func(warning error) { fmt.Fprintf(cmd.ErrOrStderr(), "dwarfgen: warning: %v\n", warning) }
	err = writer.Write(outfile.Output{Path: f.output, CopyOf: f.attach, Fill: func(w io.Writer) error { return desc.Emit(w, options) }})
	if errors.As(err, new(*description.Error)) || errors.As(err, new(*dwarfgen.Error)) {
		return faultIn(path, err)
	}
	return err
}

// filesIn reads the files that a description names, and adds them to the writer's inputs.
func filesIn(dir string, writer *outfile.Writer) func(name string) ([]byte, error) {
	read := description.FilesIn(dir)
	return func(name string) ([]byte, error) {
		path := filepath.FromSlash(name)
		if !filepath.IsAbs(path) {
			path = dir + string(filepath.Separator) + path
		}
		writer.Inputs = append(writer.Inputs, path)
		return read(name)
	}
}

// maxAttached is the 4 GiB that a text may have, or what memory can hold on a 32-bit system.
const maxAttached = min(1<<32, math.MaxInt/2)

// readBinary holds the binary in memory, so that the output may replace it on any system.
func readBinary(r io.Reader) (*description.Binary, error) {
	data, err := limit.ReadAll(r, maxAttached)
	if errors.Is(err, limit.Err) {
		err = fmt.Errorf("%w: for a larger binary, use pack --debug", err)
	}
	if err != nil {
		return nil, err
	}
	return description.NewBinary(data)
}
