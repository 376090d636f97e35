package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/dwarfgen/dwarfgen/cmd/internal/flags"
	"github.com/dwarfgen/dwarfgen/dap"
	"github.com/dwarfgen/dwarfgen/explain"
)

func init() { commands = append(commands, newDAPCommand) }

func newDAPCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "dap",
		Short: "Show a crash dump in an editor, through the Debug Adapter Protocol",
		Long: "Dap is a debug adapter that an editor starts. It speaks on standard input and output, and ends when the editor does.\n" +
			"The launch request's \"dump\" and \"program\" are the DUMP and FILE of explain, and \"sourceDirs\" says where sources are.\n" +
			"Its \"flags\" lists those flags of explain that say how to read them, such as [\"--arch\", \"gfx90a\"].",
		Example: "  dwarfgen dap",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var opened *explain.Crash
			defer func() {
				if opened != nil {
					opened.Close()
				}
			}()
			return dap.Serve(cmd.InOrStdin(), cmd.OutOrStdout(), func(arguments json.RawMessage, console io.Writer) (debuggee dap.Debuggee, err error) {
				debuggee, opened, err = launchCrash(arguments, console)
				return debuggee, err
			})
		},
	}
}

// launchCrash opens what a launch request names, as explain would. The caller closes the crash.
func launchCrash(arguments json.RawMessage, console io.Writer) (dap.Debuggee, *explain.Crash, error) {
	var launch struct {
		Dump, Program, HostCore string
		Flags                   []string
	}
	switch err := json.Unmarshal(arguments, &launch); {
	case err != nil:
		return nil, nil, fmt.Errorf("bad arguments: %w", err)
	case launch.Dump == "":
		return nil, nil, errors.New(`the launch configuration needs "dump", the path of a crash dump or a snapshot`)
	case launch.Dump == "-" || launch.Program == "-":
		return nil, nil, errors.New("standard input carries the protocol, so it cannot be a file")
	}
	var x flags.Explain
	set := pflag.NewFlagSet("dap", pflag.ContinueOnError)
	set.SetOutput(io.Discard)
	flags.AddImages(set)
	x.Register(set)
	set.Bool("json", false, "")
	set.StringArray("source-dir", nil, "")
	if err := set.Parse(launch.Flags); err != nil {
		return nil, nil, fmt.Errorf("flags: %w", err)
	}
	if rest := set.Args(); len(rest) > 0 {
		return nil, nil, fmt.Errorf("flags: %q is no flag", rest[0])
	}
	if err := flags.Refuse(set, "an editor's session", "json", "demangle", "source-dir", "all", "wave", "block", "thread", "lane"); err != nil {
		return nil, nil, err
	}
	paths := slices.DeleteFunc([]string{launch.Program, launch.Dump, launch.HostCore}, func(path string) bool { return path == "" })
	for _, path := range paths {
		_, err := os.Stat(path)
		if err != nil {
			return nil, nil, err
		}
	}
	crash, err := x.OpenArguments(paths, nil, func(warning error) { fmt.Fprintf(console, "dwarfgen: %v\n", warning) })
	switch {
	case err != nil:
		return nil, nil, err
	case crash.IsSnapshot():
		wave, err := crash.Snapshot()
		return dap.OfWave(wave), crash, err
	case crash.Dump == nil && launch.Program != "" && x.Program == nil:
		return nil, crash, fmt.Errorf(`"program": %s is no binary`, launch.Program)
	case crash.Dump == nil && launch.HostCore != "":
		return nil, crash, fmt.Errorf(`"hostCore": %s and %s are not the core files of a host and of its AMD GPU`, launch.HostCore, launch.Dump)
	case crash.Dump == nil || len(crash.Dump.Waves) == 0:
		return nil, crash, errors.New("an editor shows the waves of one dump; use dwarfgen explain for a job or for compute-sanitizer's log")
	}
	return dap.OfDump(crash.Dump), crash, nil
}
