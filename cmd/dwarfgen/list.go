package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dwarfgen/dwarfgen/cmd/internal/flags"
	"github.com/dwarfgen/dwarfgen/internal/lazy"
	"github.com/dwarfgen/dwarfgen/internal/outfile"
	"github.com/dwarfgen/dwarfgen/internal/spell"
	"github.com/dwarfgen/dwarfgen/query"
)

func init() { commands = append(commands, listCommand) }

func listCommand() *cobra.Command {
	var asJSON bool
	var directory string
	cmd := &cobra.Command{
		Use:   "list FILE",
		Short: "List or extract the GPU images that a file holds",
		Long: `List each GPU image in a fat binary, an offload bundle, an archive, or a host
object, library or program: its architecture, size and kernels, and whether it
has lines and variables.`,
		Example: "  dwarfgen list libkernels.so\n  dwarfgen list app --arch sm_90 --extract cubins",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			b, err := openBinary(cmd, args[0], nil)
			if err != nil {
				return err
			}
			defer b.Close() //nolint:errcheck // only read
			return list(cmd, b, args[0], asJSON, directory)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one line of JSON for each image")
	cmd.Flags().StringVar(&directory, "extract", "", "write each image to a file in `DIR`")
	flags.AddChoice(cmd.Flags())
	return cmd
}

// list prints each image as it is read, so that nothing grows with their number.
func list(cmd *cobra.Command, b *query.Binary, path string, asJSON bool, directory string) (outcome error) {
	// Nearly all of the heap is the buffer for the largest image, and by default
	// garbage would grow to as much again.
	defer debug.SetGCPercent(debug.SetGCPercent(10))
	out := bufio.NewWriter(cmd.OutOrStdout())
	for entry, err := range b.List() {
		if err == nil && directory != "" {
			if err = extract(entry, path, directory); err != nil {
				err = faultIn(path, fmt.Errorf("%v: %w", entry, err))
			}
		}
		switch {
		case err != nil:
			fmt.Fprintf(cmd.ErrOrStderr(), "dwarfgen: %s\n", spell.Printable(err.Error()))
			outcome = errReported
			continue
		case asJSON:
			err = json.NewEncoder(out).Encode(entry)
		default:
			printListed(out, entry)
		}
		if err := cmp.Or(err, out.Flush()); err != nil {
			return err
		}
	}
	return outcome
}

// extract writes an image to a file of its own in a directory.
func extract(entry *query.Listed, path, directory string) error {
	data, err := entry.Bytes()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(directory, 0o777); err != nil {
		return err
	}
	entry.Extracted = filepath.Join(directory, extractedName(path, entry))
	writer := outfile.Writer{Inputs: []string{path}}
	return writer.Write(outfile.Output{Path: entry.Extracted, PartOf: writer.Inputs, Exclusive: true, Fill: func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	}})
}

var unsafeInFileName = lazy.Regexp(`[^\pL\pN_+.-]`)

// extractedName gives "app.3.sm_90.cubin". The number keeps the names apart.
func extractedName(path string, img *query.Listed) string {
	stem, _, _ := strings.Cut(filepath.Base(path), "#")
	stem = strings.TrimSuffix(stem, filepath.Ext(stem))
	if stem == "" || stem == "-" {
		stem = "image"
	}
	extension := cmp.Or(map[string]string{"bitcode": "bc", "spirv": "spv", "unknown": "bin"}[img.Format], img.Format)
	switch {
	case img.Format != "elf":
	case strings.HasPrefix(img.Arch, "sm_"):
		extension = "cubin"
	case strings.HasPrefix(img.Arch, "gfx"):
		extension = "hsaco"
	}
	name := fmt.Sprintf("%s.%d.%.64s.%s", stem, img.Image, cmp.Or(img.Arch, "unknown"), extension)
	return unsafeInFileName().ReplaceAllString(name, "_")
}

func printListed(w io.Writer, l *query.Listed) {
	fmt.Fprintf(w, "%d: %s %s, %d bytes", l.Image, spell.Printable(cmp.Or(l.Arch, "??")), l.Format, l.Size)
	if l.Format == "elf" || l.Format == "isa" {
		has := map[bool]string{false: "no "}
		fmt.Fprintf(w, ", %s, %slines, %svariables", spell.Counted(len(l.Kernels), "kernel"), has[l.Lines], has[l.Variables])
	}
	if l.Name != "" {
		fmt.Fprintf(w, ", from %s", spell.Printable(l.Name))
	}
	if l.Extracted != "" {
		fmt.Fprintf(w, " -> %s", spell.Printable(l.Extracted))
	}
	fmt.Fprintln(w)
	for _, kernel := range l.Kernels {
		fmt.Fprintf(w, "    %s\n", spell.Printable(kernel))
	}
}
