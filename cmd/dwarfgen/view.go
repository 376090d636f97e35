package main

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/dwarfgen/dwarfgen/inspect"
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
			file, err := openInspected(cmd, args[0])
			if err == nil && listing != "" {
				options.Listing, err = readListing(listing, cmd.InOrStdin())
			}
			if err != nil {
				return err
			}
			if args[0] != "-" {
				options.Title = filepath.Base(args[0])
				options.SourceDirs = append(options.SourceDirs, filepath.Dir(args[0]))
			}
			return outfile.Write(output, cmd.OutOrStdout(), 0, func(w io.Writer) error {
				out := bufio.NewWriter(w)
				return cmp.Or(file.WriteHTML(out, options), out.Flush())
			})
		},
	}
	cmd.Flags().StringVarP(&output, "output", "o", "", "the page to write, or - for standard output")
	cmd.Flags().StringVar(&listing, "listing", "", "a disassembly to merge in, from llvm-objdump -d, nvdisasm or iga -d -Xprint-pc")
	cmd.Flags().StringArrayVar(&options.SourceDirs, "source-dir", nil, "a directory to look for sources in (repeatable)")
	_ = cmd.MarkFlagRequired("output") // the flag exists
	return cmd
}

func readListing(path string, stdin io.Reader) (string, error) {
	in, done, err := openInput(path, stdin)
	if err != nil {
		return "", err
	}
	defer done()
	text, err := io.ReadAll(io.LimitReader(in, maxListingBytes+1))
	switch {
	case err != nil:
		return "", err
	case len(text) == 0:
		return "", fmt.Errorf("%s: the listing is empty", path)
	case len(text) > maxListingBytes:
		return "", fmt.Errorf("%s: the listing is over the limit of %d MiB", path, maxListingBytes>>20)
	}
	return string(text), nil
}
