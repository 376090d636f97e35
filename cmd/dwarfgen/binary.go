package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/dwarfgen/dwarfgen/cmd/internal/flags"
	"github.com/dwarfgen/dwarfgen/query"
)

// openBinary opens a command's FILE, which is a path, a ROCm URI or "-", with
// the images that its flags choose. readFile may be nil. The caller closes it.
func openBinary(cmd *cobra.Command, path string, readFile func(string) ([]byte, error)) (*query.Binary, error) {
	return flags.OpenBinary(cmd.Flags(), path, streamsOf(cmd), query.Options{ReadFile: readFile, Warn: warnTo(cmd)})
}

func streamsOf(cmd *cobra.Command) flags.Streams { return flags.Streams{"-": cmd.InOrStdin()} }

func warnTo(cmd *cobra.Command) func(error) {
	return func(warning error) { fmt.Fprintf(cmd.ErrOrStderr(), "dwarfgen: %v\n", warning) }
}
