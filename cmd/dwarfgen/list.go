package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/outfile"
)

func init() { commands = append(commands, listCommand) }

// listed is one image, as --json prints it.
type listed struct {
	Image     int      `json:"image"`
	Arch      string   `json:"arch"`
	Format    string   `json:"format"`
	Name      string   `json:"name"`
	Size      int64    `json:"size"`
	Kernels   []string `json:"kernels"`
	Lines     bool     `json:"lines"`
	Variables bool     `json:"variables"`
	Extracted string   `json:"extracted,omitempty"`
}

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
			b, err := openImages(cmd, args[0])
			if err != nil {
				return err
			}
			defer b.close()
			return list(b, cmd.OutOrStdout(), asJSON, directory)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one line of JSON for each image")
	cmd.Flags().StringVar(&directory, "extract", "", "write each image to a file in `DIR`")
	addChoiceFlags(cmd)
	return cmd
}

// list prints each image as it is read, so that nothing grows with their number.
func list(b *binaries, stdout io.Writer, asJSON bool, directory string) (outcome error) {
	images := keep(b.images, isGPU)
	if len(images) == 0 {
		return listNothing(b)
	}
	// Nearly all of the heap is the buffer for the largest image, and by default
	// garbage would grow to as much again.
	defer debug.SetGCPercent(debug.SetGCPercent(10))
	out := bufio.NewWriter(stdout)
	for _, img := range images {
		entry, err := describeImage(b, img, directory)
		switch {
		case err != nil:
			b.notef("%s: %s", printable(img.String()), printable(err.Error()))
			outcome = errReported
			continue
		case asJSON:
			err = json.NewEncoder(out).Encode(entry)
		default:
			entry.print(out)
		}
		if err := cmp.Or(err, out.Flush()); err != nil {
			return err
		}
	}
	return outcome
}

// listNothing tells a host file with no GPU code from a file that is no binary.
func listNothing(b *binaries) error {
	if b.Alone() {
		_, err := b.Images[0].Contents()
		if b.Images[0].Format != "elf" {
			_, err = b.load(0)
			return err
		}
		if err != nil {
			return faultIn(b.path, err)
		}
	}
	b.notef("%s", cmp.Or(elsewhere(b.images), "it holds no GPU images"))
	return nil
}

func describeImage(b *binaries, img inspect.Image, directory string) (*listed, error) {
	contents, err := img.Contents()
	if err != nil {
		return nil, err
	}
	entry := &listed{
		Image: img.Number, Arch: img.Arch, Format: img.Format, Name: img.Name, Size: img.Size,
		Kernels: append([]string{}, contents.Kernels...), Lines: contents.HasLines, Variables: contents.HasVariables,
	}
	if directory == "" {
		return entry, nil
	}
	data, err := img.Bytes()
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(directory, 0o777); err != nil {
		return nil, err
	}
	entry.Extracted = filepath.Join(directory, extractedName(b.path, img))
	writer := outfile.Writer{Inputs: []string{b.path}}
	return entry, writer.Write(outfile.Output{Path: entry.Extracted, PartOf: writer.Inputs, Exclusive: true, Fill: func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	}})
}

var unsafeInFileName = regexp.MustCompile(`[^\pL\pN_+.-]`)

// extractedName gives "app.3.sm_90.cubin". The number keeps the names apart.
func extractedName(path string, img inspect.Image) string {
	stem, _, _ := strings.Cut(filepath.Base(path), "#")
	if stem = strings.TrimSuffix(stem, filepath.Ext(stem)); stem == "" || stem == "-" {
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
	name := fmt.Sprintf("%s.%d.%.64s.%s", stem, img.Number, cmp.Or(img.Arch, "unknown"), extension)
	return unsafeInFileName.ReplaceAllString(name, "_")
}

func (l *listed) print(w io.Writer) {
	fmt.Fprintf(w, "%d: %s %s, %d bytes", l.Image, printable(cmp.Or(l.Arch, "??")), l.Format, l.Size)
	if l.Format == "elf" || l.Format == "isa" {
		has := map[bool]string{false: "no "}
		fmt.Fprintf(w, ", %s, %slines, %svariables", counted(len(l.Kernels), "kernel"), has[l.Lines], has[l.Variables])
	}
	if l.Name != "" {
		fmt.Fprintf(w, ", from %s", printable(l.Name))
	}
	if l.Extracted != "" {
		fmt.Fprintf(w, " -> %s", printable(l.Extracted))
	}
	fmt.Fprintln(w)
	for _, kernel := range l.Kernels {
		fmt.Fprintf(w, "    %s\n", printable(kernel))
	}
}
