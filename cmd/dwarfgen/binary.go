package main

import (
	"fmt"
	"math"

	"github.com/spf13/cobra"

	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/query"
)

// addChoiceFlags adds the flags that choose among the images of a command's FILE.
func addChoiceFlags(cmd *cobra.Command) {
	cmd.Flags().String("arch", "", "read the GPU images of architecture `NAME`, such as sm_90 or gfx90a")
	cmd.Flags().Uint("image", 0, "read only GPU image `N`, as 'dwarfgen list' numbers them")
}

// addImageFlags is addChoiceFlags for a command that also reads the images' debug files.
func addImageFlags(cmd *cobra.Command) {
	addChoiceFlags(cmd)
	cmd.Flags().StringArray("debug-dir", nil, "look in `DIR` too for separate debug files and split units (repeatable)")
}

// openBinary opens a command's FILE, which is a path, a ROCm URI or "-", with
// the images that its flags choose. readFile may be nil. The caller closes it.
func openBinary(cmd *cobra.Command, path string, readFile func(string) ([]byte, error)) (*query.Binary, error) {
	options := query.Options{ReadFile: readFile}
	options.Warn = func(warning error) { fmt.Fprintf(cmd.ErrOrStderr(), "dwarfgen: %v\n", warning) }
	options.Arch, _ = cmd.Flags().GetString("arch") // a command may lack these flags
	options.DebugDirs, _ = cmd.Flags().GetStringArray("debug-dir")
	number, _ := cmd.Flags().GetUint("image")
	if cmd.Flags().Changed("image") && number == 0 {
		return nil, wrongCallf("--image 0: images are numbered from 1")
	}
	options.Image = int(min(number, math.MaxInt32))
	if path == "-" {
		return query.Read(cmd.InOrStdin(), standardInput, options)
	}
	return query.Open(path, options)
}

// openHolding loads the one image of FILE that a command reads. A kernel's name may choose among several.
func openHolding(cmd *cobra.Command, path, kernel string, readFile func(string) ([]byte, error)) (*inspect.File, error) {
	b, err := openBinary(cmd, path, readFile)
	if err != nil {
		return nil, err
	}
	defer b.Close() //nolint:errcheck // only read
	return b.File(kernel)
}
