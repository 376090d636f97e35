package main

import (
	"github.com/spf13/cobra"

	"github.com/dwarfgen/dwarfgen/cmd/internal/flags"
)

func init() { commands = append(commands, newExplainCommand) }

type explainCommand struct {
	flags.Explain
	json bool
}

func newExplainCommand() *cobra.Command {
	x := new(explainCommand)
	cmd := &cobra.Command{
		Use:   "explain [FILE] DUMP...",
		Short: "Show why and where a kernel died or hangs, its calls, and each lane's variables",
		Long: "Explain reads the stopped waves in DUMP, and prints the cause or the wait, the source line, the launch, the calls and the variables.\n" +
			"DUMP is a CUDA core dump, an AMD core file, or a log with the text of ROCr's debug agent or of compute-sanitizer, plain or compressed.\n" +
			"Several dumps, or a folder of them, are summed up as one job.\n" +
			"DUMP may also be a snapshot of one wave: JSON or, with --record, an AMD context-save record.\n" +
			"FILE has the debug information. It is needed for a snapshot, for compute-sanitizer's log, and for AMD code that is not where DUMP says.",
		Example: "  dwarfgen explain crash.nvcudmp\n" +
			"  dwarfgen explain crash.nvcudmp --block 3 --thread 37 --json\n" +
			"  dwarfgen explain dumps/\n" +
			"  dwarfgen explain blur.hsaco job.log\n" +
			"  dwarfgen explain blur.hsaco wave.json --lane 3\n" +
			"  dwarfgen explain blur.hsaco wave.bin --record vgprs=8,sgprs=32 --load-bias 0x7f3a00000000",
		Args: cobra.MinimumNArgs(1),
		RunE: x.run,
	}
	x.Register(cmd.Flags())
	cmd.Flags().BoolVar(&x.json, "json", false, "print JSON: an object on a line for each group of waves")
	cmd.Flags().StringArrayVar(&x.SourceDirs, "source-dir", nil, "a directory to look for sources in (repeatable)")
	flags.AddImages(cmd.Flags())
	return cmd
}

func (x *explainCommand) run(cmd *cobra.Command, args []string) (err error) {
	meter := newProgress(cmd.ErrOrStderr())
	defer meter.clear()
	x.Progress = meter.show
	crash, err := x.OpenArguments(args, streamsOf(cmd), func(warning error) {
		meter.clear()
		warnTo(cmd)(warning)
	})
	if err != nil {
		return err
	}
	defer crash.Close()
	if x.json {
		return crash.WriteJSON(meter.before(cmd.OutOrStdout()), x.Choice)
	}
	return crash.WriteText(meter.before(cmd.OutOrStdout()), x.Choice)
}
