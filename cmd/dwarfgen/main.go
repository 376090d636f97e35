// Command dwarfgen writes, packages and checks debug information for GPU kernels.
package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/dwarfgen/dwarfgen/cmd/internal/flags"
	"github.com/dwarfgen/dwarfgen/explain"
	"github.com/dwarfgen/dwarfgen/query"
)

// Exit statuses.
const (
	exitFailed    = 1 // bad input or a failed check
	exitWrongCall = 2
)

// commands builds the subcommands. Each command's file adds its own.
var commands []func() *cobra.Command

// wrongCallf reports an error in the command line itself, found while running.
func wrongCallf(format string, args ...any) error { return flags.WrongCallf(format, args...) }

// exitStatus ends a command that has already said all that there is to say.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }

// errReported fails a command that has already said why.
var errReported error = exitStatus(exitFailed)

func main() { os.Exit(run(os.Args[1:], os.Stdin, os.Stdout, os.Stderr)) }

func run(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := &cobra.Command{
		Use:           "dwarfgen",
		Short:         "Source-level debug information for GPU kernels",
		Example:       "  dwarfgen emit saxpy.json -o saxpy.elf\n  dwarfgen verify saxpy.elf",
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	// Cobra checks flags and arguments before RunE, so whatever fails earlier
	// is a wrong call.
	started := false
	for _, build := range commands {
		cmd := build()
		body := cmd.RunE
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			started = true
			if err := flags.CheckNotEmpty(cmd.Flags()); err != nil {
				return err
			}
			return body(cmd, args)
		}
		completeWords(cmd)
		root.AddCommand(cmd)
	}
	root.SetArgs(append([]string{}, args...)) // nil would mean os.Args
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	root.InitDefaultCompletionCmd()
	if completion, _, err := root.Find([]string{"completion"}); err == nil {
		// Cobra would print the help and succeed, and a shell would then source that.
		completion.RunE = func(*cobra.Command, []string) error { return wrongCallf("name a shell: bash, fish, powershell or zsh") }
	}
	if len(args) == 0 {
		fmt.Fprint(stderr, root.UsageString())
		return exitWrongCall
	}

	cmd, err := root.ExecuteC()
	var status exitStatus
	switch {
	case err == nil:
		return 0
	case errors.As(err, &status):
		return int(status)
	case !started || errors.As(err, new(flags.WrongCall)) || errors.As(err, new(explain.OptionError)) || errors.Is(err, query.ErrChoice):
		fmt.Fprintf(stderr, "dwarfgen: %v\nRun '%s --help' for usage.\n", err, cmd.CommandPath())
		return exitWrongCall
	}
	fmt.Fprintf(stderr, "dwarfgen: %v\n", err)
	return exitFailed
}

// completeWords lets a shell offer the choices of each flag that has some.
func completeWords(cmd *cobra.Command) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if word, ok := flag.Value.(flags.Word); ok {
			cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag.Name, cobra.FixedCompletions(word.Choices, cobra.ShellCompDirectiveNoFileComp)))
		}
	})
}

// wheelVersion is set by the linker when the Python package is built.
var wheelVersion string

func version() string {
	if wheelVersion != "" {
		return wheelVersion
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
