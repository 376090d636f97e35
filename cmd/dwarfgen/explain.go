package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/target"
)

// maxRecordBytes is well above a wave with every register and all of its LDS.
const maxRecordBytes = 4 << 20

func init() { commands = append(commands, newExplainCommand) }

var trapConventions = map[string]target.TrapConvention{"current": target.CurrentTraps, "2018": target.Traps2018}

type explainCommand struct {
	options                       inspect.ExplainOptions
	json                          bool
	processor, kernel, convention string
	record                        map[string]int
	bias                          uint64
}

func newExplainCommand() *cobra.Command {
	var x explainCommand
	cmd := &cobra.Command{
		Use:   "explain FILE SNAPSHOT",
		Short: "Show why and where a wave stopped, and each lane's variables",
		Long: "Explain reads a stopped wave's registers and memory from SNAPSHOT, and prints the cause,\n" +
			"the inline chain and the variables in scope, from the debug information in FILE.\n" +
			"SNAPSHOT is JSON or, with --record, an AMD context-save record.",
		Example: "  dwarfgen explain blur.hsaco wave.json\n" +
			"  dwarfgen explain blur.hsaco wave.json --lane 3 --json\n" +
			"  dwarfgen explain blur.hsaco wave.bin --record vgprs=8,sgprs=32 --load-bias 0x7f3a00000000",
		Args: cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error { return x.run(cmd, args[0], args[1]) },
	}
	flags := cmd.Flags()
	flags.BoolVar(&x.json, "json", false, "print JSON")
	flags.IntSliceVar(&x.options.Lanes, "lane", nil, "show only lane `N`; may be repeated (default: the active lanes)")
	flags.StringVar(&x.processor, "processor", "", "the wave ran on `NAME`, such as gfx90a (default: that of FILE)")
	flags.StringVar(&x.kernel, "kernel", "", "the PC is in kernel `NAME`, where kernels share addresses (default: that of SNAPSHOT)")
	flags.Var((*numberFlag)(&x.bias), "load-bias", "what was added to the file's addresses when it was loaded (default: that of SNAPSHOT)")
	flags.Var((*numberFlag)(&x.options.AddressMask), "address-mask", "the bits that the process's addresses use; the others tag an address space")
	flags.StringToIntVar(&x.record, "record", nil, "SNAPSHOT is a context-save record with these `KEY=N,...`: "+recordKeys)
	flags.Lookup("record").DefValue = ""
	wordFlag(cmd, &x.convention, "traps", trapConventions, "which AMD trap handler gave the trap ids their meaning (default: current)")
	addImageFlags(cmd)
	return cmd
}

func (x *explainCommand) run(cmd *cobra.Command, path, snapshotPath string) (err error) {
	if path == "-" && snapshotPath == "-" {
		return wrongCallf("FILE and SNAPSHOT cannot both be standard input")
	}
	if x.options.Convention, err = parseWord("traps", x.convention, trapConventions); err != nil {
		return err
	}
	file, err := openHolding(cmd, path, x.kernel)
	if err != nil {
		return err
	}
	snapshot, err := x.readSnapshot(cmd, snapshotPath, file.Target())
	if err != nil {
		return err
	}
	explanation, err := file.Explain(snapshot, x.options)
	if err != nil {
		return withProcessorHint(err)
	}
	out := bufio.NewWriter(cmd.OutOrStdout())
	if x.json {
		err = printExplanationJSON(out, explanation)
	} else {
		printExplanation(out, explanation)
	}
	if err != nil {
		return err
	}
	return out.Flush()
}

func withProcessorHint(err error) error {
	if errors.Is(err, target.ErrNeedsProcessor) {
		return fmt.Errorf("%w; name it with --processor", err)
	}
	return err
}

func (x *explainCommand) readSnapshot(cmd *cobra.Command, path string, t target.Target) (s *inspect.Snapshot, err error) {
	if x.processor != "" {
		if t, err = t.WithProcessor(x.processor); err != nil {
			return nil, wrongCallf("--processor: %v", err)
		}
	}
	s, err = readFrom(path, cmd.InOrStdin(), func(in io.Reader) (*inspect.Snapshot, error) {
		if x.record != nil {
			return readRecord(in, t, x.record)
		}
		return inspect.ReadSnapshot(in, t)
	})
	if err != nil {
		return nil, withProcessorHint(err)
	}
	if cmd.Flags().Changed("load-bias") {
		s.LoadBias = x.bias
	}
	if x.kernel != "" {
		s.Kernel = x.kernel
	}
	return s, nil
}

const recordKeys = "lanes, vgprs, agprs, shared-vgprs, sgprs, lds"

func readRecord(in io.Reader, t target.Target, counts map[string]int) (*inspect.Snapshot, error) {
	var shape target.RecordShape
	fields := map[string]*int{
		"lanes": &shape.Lanes, "vgprs": &shape.VGPRs, "agprs": &shape.AGPRs,
		"shared-vgprs": &shape.SharedVGPRs, "sgprs": &shape.SGPRs, "lds": &shape.LDSBytes,
	}
	for key, count := range counts {
		field := fields[strings.ToLower(key)]
		if field == nil {
			return nil, wrongCallf("--record takes only %s", recordKeys)
		}
		*field = count
	}
	data, err := io.ReadAll(io.LimitReader(in, maxRecordBytes+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxRecordBytes {
		return nil, fmt.Errorf("the context-save record is over the limit of %d MiB", maxRecordBytes>>20)
	}
	return inspect.SnapshotOfRecord(t, data, shape)
}
