package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/dwarfgen/dwarfgen/dap"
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
			var opened *crash
			defer func() {
				if opened != nil {
					opened.close()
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
func launchCrash(arguments json.RawMessage, console io.Writer) (dap.Debuggee, *crash, error) {
	var launch struct {
		Dump, Program string
		Flags         []string
	}
	switch err := json.Unmarshal(arguments, &launch); {
	case err != nil:
		return nil, nil, fmt.Errorf("bad arguments: %w", err)
	case launch.Dump == "":
		return nil, nil, errors.New(`the launch configuration needs "dump", the path of a crash dump or a snapshot`)
	case launch.Dump == "-" || launch.Program == "-":
		return nil, nil, errors.New("standard input carries the protocol, so it cannot be a file")
	}
	var x explainCommand
	explain := x.command()
	explain.SetErr(console)
	if err := explain.ParseFlags(launch.Flags); err != nil {
		return nil, nil, fmt.Errorf("flags: %w", err)
	}
	if rest := explain.Flags().Args(); len(rest) > 0 {
		return nil, nil, fmt.Errorf("flags: %q is no flag", rest[0])
	}
	if err := refuseFlags(explain, "an editor's session", "json", "demangle", "source-dir", "all", "wave", "block", "thread", "lane"); err != nil {
		return nil, nil, err
	}
	paths := []string{launch.Dump}
	if launch.Program != "" {
		paths = []string{launch.Program, launch.Dump}
	}
	c, err := x.open(explain, paths)
	if err != nil {
		return nil, nil, err
	}
	debuggee, err := x.debuggee(explain, c)
	if err != nil {
		c.close()
		return nil, nil, err
	}
	return debuggee, c, nil
}

func (x *explainCommand) debuggee(cmd *cobra.Command, c *crash) (dap.Debuggee, error) {
	if c.dump != nil {
		return dap.OfDump(c.dump), refuseFlags(cmd, "a crash dump in an editor", "address-mask")
	}
	wave, err := c.file.Stopped(c.snapshot, x.options)
	return dap.OfWave(wave), withProcessorHint(err)
}
