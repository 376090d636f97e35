package main

import (
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/dwarfgen/dwarfgen/cmd/internal/flags"
	"github.com/dwarfgen/dwarfgen/internal/outfile"
)

func init() { commands = append(commands, newPackCommand) }

type packCommand struct {
	flags.Pack
	output, split string
}

func newPackCommand() *cobra.Command {
	var p packCommand
	cmd := &cobra.Command{
		Use:   "pack IN -o OUT",
		Short: "Repackage an ELF file, or attach debug information to it",
		Long: "Pack renames an ELF file's code section, gives it program headers and load addresses,\n" +
			"attaches the debug information of other files, or splits off or strips its own. IN may be OUT.",
		Example: "  dwarfgen pack debug.o -o saxpy.elf --kernel saxpy\n" +
			"  dwarfgen pack module.zebin -o loaded.elf --type exec --base saxpy=0x800000010000\n" +
			"  dwarfgen pack saxpy.cubin -o saxpy.cubin --debug saxpy.elf\n" +
			"  dwarfgen pack new.cubin -o new.cubin --debug old.cubin --map moves.json\n" +
			"  dwarfgen pack blur.hsaco -o blur.hsaco --build-id --split-debug blur.debug",
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return p.run(cmd, args[0]) },
	}
	set := cmd.Flags()
	set.StringVarP(&p.output, "output", "o", "", "write the result to `OUT`; - is standard output")
	set.StringVar(&p.split, "split-debug", "", "move the debug sections to `FILE`, and link to it")
	p.Register(set)
	cobra.CheckErr(cmd.MarkFlagRequired("output"))
	return cmd
}

func (p *packCommand) run(cmd *cobra.Command, path string) error {
	switch {
	case p.split != "" && outfile.Same(p.split, p.output):
		return wrongCallf("--split-debug and --output name the same file")
	case p.split == "-":
		return wrongCallf("--split-debug needs a file, since the output links to it by name")
	}
	p.WillSplit, p.WillReplace = p.split != "", replaces(p.output, path)
	in, err := p.Open(path, streamsOf(cmd))
	if err != nil {
		return err
	}
	defer in.Close()
	if err := p.write(cmd, in, path); err != nil {
		return err
	}
	for _, warning := range in.Warnings() {
		fmt.Fprintf(cmd.ErrOrStderr(), "dwarfgen: warning: %s: %v\n", in.Name, warning)
	}
	return nil
}

// write lets only OUT replace an input, and only IN.
func (p *packCommand) write(cmd *cobra.Command, in *flags.ELF, path string) error {
	writer := outfile.Writer{Stdout: cmd.OutOrStdout(), Inputs: append(p.otherThan(path), path)}
	binary := outfile.Output{Path: p.output, CopyOf: path, Fill: func(w io.Writer) error {
		defer in.Close() // Windows cannot replace an open file
		_, err := in.WriteTo(w)
		return err
	}}
	if p.split == "" {
		return writer.Write(binary)
	}
	debug := outfile.Output{Path: p.split, PartOf: append([]string{path, p.output}, p.Debug...), Fill: func(w io.Writer) error {
		if err := in.SplitDebug(w, filepath.Base(p.split)); err != nil {
			return fmt.Errorf("%s: %w", in.Name, err)
		}
		return nil
	}}
	return writer.Write(debug, binary)
}

// otherThan returns the inputs that are not IN.
func (p *packCommand) otherThan(path string) []string {
	others := slices.DeleteFunc(slices.Clone(p.Debug), func(debug string) bool { return outfile.Same(debug, path) })
	if p.Map != "" {
		others = append(others, p.Map)
	}
	return others
}

// replaces reports whether an output takes the place of an input file.
func replaces(output, input string) bool {
	return output != "-" && input != "-" && outfile.Same(output, input)
}
