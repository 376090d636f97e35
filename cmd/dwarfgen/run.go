package main

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/dwarfgen/dwarfgen/cmd/internal/job"
)

func init() { commands = append(commands, newRunCommand) }

func newRunCommand() *cobra.Command {
	var j job.Job
	cmd := &cobra.Command{
		Use:   "run [flags] -- PROGRAM [ARG...]",
		Short: "Run a program, and explain any GPU crash or hang in it",
		Long: "Run has NVIDIA's and AMD's drivers write a dump for each process whose kernel faults, and explains the dumps\n" +
			"on standard error once the program has ended. The program's input, output, signals and exit status are passed\n" +
			"through, and variables that you have set are respected.\n\n" +
			"While dumps are on, NVIDIA's driver can miss a bad store at the very end of a kernel, and a failing program then passes.",
		Example: "  dwarfgen run -- python train.py\n" +
			"  dwarfgen run --timeout 10m --dump-dir dumps -- torchrun --nproc-per-node 8 train.py",
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			j.Args = args
			return runJob(cmd, &j)
		},
	}
	set := cmd.Flags()
	set.SetInterspersed(false) // what follows PROGRAM is its own
	set.StringVar(&j.DumpDir, "dump-dir", "", "put the dumps in `DIR` (default: a new folder in TMPDIR)")
	set.BoolVar(&j.AllMemory, "all-memory", false, "dump the GPU's global memory too, which may take many gigabytes")
	set.Func("timeout", "dump the GPU and end the program after `T`, such as 90 (seconds), 10m or 1h30m; the status is then 124", func(text string) (err error) {
		if _, notNumber := strconv.ParseFloat(text, 64); notNumber == nil {
			text += "s"
		}
		if j.Timeout, err = time.ParseDuration(text); err != nil || j.Timeout < 0 {
			return errors.New("want a time such as 90, 10m or 1h30m")
		}
		return nil
	})
	return cmd
}

func runJob(cmd *cobra.Command, j *job.Job) error {
	stderr := cmd.ErrOrStderr()
	j.Say = func(format string, args ...any) { fmt.Fprintf(stderr, "dwarfgen: "+format+"\n", args...) }
	outcome, err := j.Run()
	if err != nil {
		j.Say("%v", err)
		return exitStatus(cmp.Or(outcome.Status, exitFailed))
	}
	if len(outcome.Dumps) == 0 {
		if outcome.Status != 0 {
			j.Say("the program ended with status %d, and left no GPU dump", outcome.Status)
		}
		return exitStatus(outcome.Status)
	}
	fmt.Fprintln(stderr)
	// Explain reports its own errors, which are not the program's.
	run(append([]string{"explain", "--"}, outcome.Dumps...), strings.NewReader(""), stderr, stderr)
	fmt.Fprintln(stderr)
	j.Say("the program ended with status %d, and left these GPU dumps, which may hold its data:\n  %s", outcome.Status, strings.Join(outcome.Dumps, "\n  "))
	if outcome.Status == 0 {
		j.Say("do not take that for success: the driver can hide a fault from the program while it writes a dump")
	}
	return exitStatus(outcome.Status)
}
