package main

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/dwarfgen/dwarfgen/cmd/internal/flags"
	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/container"
	"github.com/dwarfgen/dwarfgen/internal/input"
	"github.com/dwarfgen/dwarfgen/internal/limit"
	"github.com/dwarfgen/dwarfgen/internal/outfile"
)

const maxListingBytes = 512 << 20

func init() { commands = append(commands, viewCommand) }

func viewCommand() *cobra.Command {
	var output, listing string
	var options inspect.ViewOptions
	cmd := &cobra.Command{
		Use:   "view FILE -o OUT.html",
		Short: "Show source beside machine code in one HTML page",
		Example: "  dwarfgen view saxpy.elf -o saxpy.html\n" +
			"  llvm-objdump -d blur.hsaco | dwarfgen view blur.hsaco --listing - --source-dir src -o blur.html",
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if args[0] == "-" && listing == "-" {
				return wrongCallf("standard input cannot hold both the binary and the listing")
			}
			return view(cmd, args[0], listing, output, options)
		},
	}
	cmd.Flags().StringVarP(&output, "output", "o", "", "the page to write, or - for standard output")
	cmd.Flags().StringVar(&listing, "listing", "", "a disassembly to merge in, from llvm-objdump -d, nvdisasm -hex, iga -d -Xprint-pc or spirv-dis --offsets")
	cmd.Flags().StringArrayVar(&options.SourceDirs, "source-dir", nil, "a directory to look for sources in (repeatable)")
	flags.AddImages(cmd.Flags())
	_ = cmd.MarkFlagRequired("output") // the flag exists
	return cmd
}

func view(cmd *cobra.Command, name, listing, output string, options inspect.ViewOptions) error {
	path := name
	if uri, err := container.ParseURI(name); err == nil {
		path = uri.Path
	}
	writer := outfile.Writer{Stdout: cmd.OutOrStdout(), Inputs: []string{path, listing}}
	file, err := openHolding(cmd, name, "", func(debugFile string) ([]byte, error) {
		writer.Inputs = append(writer.Inputs, debugFile)
		return input.ReadFile(debugFile)
	})
	if err == nil && listing != "" {
		options.Listing, err = readListing(listing, cmd.InOrStdin())
	}
	if err != nil {
		return err
	}
	if path != "-" {
		options.Title = filepath.Base(path)
	}
	var copied []string
	options.Copied = func(source string) { copied = append(copied, source) }
	options.Warn = func(warning error) {
		fmt.Fprintf(cmd.ErrOrStderr(), "dwarfgen: warning: %s\n", printable(warning.Error()))
	}
	err = writer.Write(outfile.Output{Path: output, PartOf: []string{path}, Fill: func(w io.Writer) error {
		out := bufio.NewWriter(w)
		err := cmp.Or(file.WriteHTML(out, options), out.Flush())
		writer.Inputs = append(writer.Inputs, copied...)
		return err
	}})
	if err != nil {
		return err
	}
	for _, source := range copied {
		fmt.Fprintf(cmd.ErrOrStderr(), "dwarfgen: the page holds a copy of %s\n", printable(source))
	}
	return nil
}

func readListing(path string, stdin io.Reader) (string, error) {
	in, done, err := openInput(path, stdin)
	if err != nil {
		return "", err
	}
	defer done()
	text, err := limit.ReadAll(in, maxListingBytes)
	if err == nil && len(text) == 0 {
		err = errors.New("the listing is empty")
	}
	if err != nil {
		return "", faultIn(path, err)
	}
	return string(text), nil
}
