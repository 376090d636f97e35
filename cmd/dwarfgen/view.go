package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/dwarfgen/dwarfgen/cmd/internal/flags"
	"github.com/dwarfgen/dwarfgen/dump"
	"github.com/dwarfgen/dwarfgen/explain"
	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/container"
	"github.com/dwarfgen/dwarfgen/internal/filetype"
	"github.com/dwarfgen/dwarfgen/internal/input"
	"github.com/dwarfgen/dwarfgen/internal/limit"
	"github.com/dwarfgen/dwarfgen/internal/outfile"
	"github.com/dwarfgen/dwarfgen/internal/spell"
	"github.com/dwarfgen/dwarfgen/query"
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
	if isKpack(output) { // the binary's GPU code may lie there
		writer.Inputs = append(writer.Inputs, output)
	}
	binary, err := openBinary(cmd, name, func(debugFile string) ([]byte, error) {
		writer.Inputs = append(writer.Inputs, debugFile)
		return input.ReadFile(debugFile)
	})
	if err != nil {
		return err
	}
	defer binary.Close() //nolint:errcheck // only read
	writer.Inputs = append(writer.Inputs, filesNamedBy(binary.Dump())...)
	file, err := fileToView(binary, cmd.Flags().Changed("image"), &options)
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
		fmt.Fprintf(cmd.ErrOrStderr(), "dwarfgen: warning: %s\n", spell.Printable(warning.Error()))
	}
	// Who may read the page depends on the sources in it, which are known only once it is drawn.
	var page bytes.Buffer
	err = file.WriteHTML(&page, options)
	if err != nil {
		return err
	}
	writer.Inputs = append(writer.Inputs, copied...)
	err = writer.Write(outfile.Output{Path: output, PartOf: writer.Inputs, Fill: func(w io.Writer) error {
		_, err := page.WriteTo(w)
		return err
	}})
	if err != nil {
		return err
	}
	for _, source := range copied {
		fmt.Fprintf(cmd.ErrOrStderr(), "dwarfgen: the page holds a copy of %s\n", spell.Printable(source))
	}
	return nil
}

// fileToView returns the code to show. Unless an image is chosen, that of a dump is where its first group of waves stopped.
func fileToView(binary *query.Binary, isChosen bool, options *inspect.ViewOptions) (*inspect.File, error) {
	d := binary.Dump()
	if d == nil || len(d.Waves) == 0 || isChosen {
		return binary.File("")
	}
	report, err := explain.Describe(d, dump.Group(d.Waves)[0][0])
	if err != nil {
		return nil, err
	}
	options.Summary = slices.Insert(report.Findings(), 0, report.Headline())
	for _, note := range report.Notes {
		options.Summary = append(options.Summary, "Note: "+note)
	}
	if frame := report.OwnFrame(); frame != nil && frame.Binary != nil {
		options.Stop = frame.FrameDetail
		return frame.Binary, nil
	}
	return binary.File("")
}

// filesNamedBy returns the code objects that a dump, which may be nil, leaves on disk.
func filesNamedBy(d *dump.Dump) (paths []string) {
	if d == nil {
		return nil
	}
	for _, m := range d.Modules {
		if uri, err := container.ParseURI(m.URI); err == nil && !uri.Memory {
			paths = append(paths, uri.Path)
		}
	}
	return paths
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

func isKpack(path string) bool {
	if _, err := input.StatNamed(path); err != nil {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close() //nolint:errcheck // only read
	start, _ := input.Peek(file)
	return filetype.Of(start) == filetype.Kpack
}
