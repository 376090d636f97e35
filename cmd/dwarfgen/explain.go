package main

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dwarfgen/dwarfgen/cmd/internal/flags"
	"github.com/dwarfgen/dwarfgen/dump"
	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/filetype"
	"github.com/dwarfgen/dwarfgen/internal/limit"
	"github.com/dwarfgen/dwarfgen/target"
)

// maxRecordBytes is well above a wave with every register and all of its LDS.
const maxRecordBytes = 4 << 20

const maxSnapshotBytes = 1 << 30

func init() { commands = append(commands, newExplainCommand) }

var trapConventions = map[string]target.TrapConvention{"current": target.CurrentTraps, "2018": target.Traps2018}

type explainCommand struct {
	options                       inspect.ExplainOptions
	processor, kernel, convention string
	record                        map[string]int
	bias                          uint64
	choice                        waveChoice
	printer                       explanationPrinter
}

func newExplainCommand() *cobra.Command { return new(explainCommand).command() }

func (x *explainCommand) command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain [FILE] DUMP",
		Short: "Show why and where a kernel died, its calls, and each lane's variables",
		Long: "Explain reads the stopped waves in DUMP, and prints the cause, the source line, the calls and the variables.\n" +
			"DUMP is a CUDA core dump, an AMD core file, or a log with the text of ROCr's debug agent, plain or compressed.\n" +
			"It may also be a snapshot of one wave: JSON or, with --record, an AMD context-save record.\n" +
			"FILE has the debug information. It is needed for a snapshot, and for AMD code that is not where DUMP says.",
		Example: "  dwarfgen explain crash.nvcudmp\n" +
			"  dwarfgen explain crash.nvcudmp --block 3 --thread 37 --json\n" +
			"  dwarfgen explain blur.hsaco job.log\n" +
			"  dwarfgen explain blur.hsaco wave.json --lane 3\n" +
			"  dwarfgen explain blur.hsaco wave.bin --record vgprs=8,sgprs=32 --load-bias 0x7f3a00000000",
		Args: cobra.RangeArgs(1, 2),
		RunE: x.run,
	}
	set := cmd.Flags()
	set.BoolVar(&x.printer.json, "json", false, "print JSON: an object on a line for each group of waves")
	set.BoolVar(&x.printer.demangle, "demangle", false, "print functions' full names, demangled")
	set.StringArrayVar(&x.printer.sourceDirs, "source-dir", nil, "a directory to look for sources in (repeatable)")
	set.BoolVar(&x.choice.all, "all", false, "explain every group of waves in full, and not only the first")
	set.IntVar(&x.choice.wave, "wave", 0, "show only the dump's wave `N`, counting from 0")
	set.Var(&x.choice.block, "block", "show only the waves of this block or workgroup")
	set.Var(&x.choice.thread, "thread", "show only this thread of its block")
	set.IntSliceVar(&x.options.Lanes, "lane", nil, "show only lane `N`; may be repeated (default: the active lanes)")
	set.StringVar(&x.processor, "processor", "", "the wave ran on `NAME`, such as gfx90a (default: that of FILE)")
	set.StringVar(&x.kernel, "kernel", "", "the PC is in kernel `NAME`, where kernels share addresses (default: the snapshot's)")
	set.Var((*numberFlag)(&x.bias), "load-bias", "what was added to the file's addresses when it was loaded (default: the snapshot's)")
	set.Var((*numberFlag)(&x.options.AddressMask), "address-mask", "the bits that the process's addresses use; the others tag an address space")
	set.StringToIntVar(&x.record, "record", nil, "DUMP is a context-save record with these `KEY=N,...`: "+recordKeys)
	set.Lookup("record").DefValue = ""
	flags.AddWord(set, &x.convention, "traps", trapConventions, "which AMD trap handler gave the trap ids their meaning (default: current)")
	addImageFlags(cmd)
	return cmd
}

func (x *explainCommand) run(cmd *cobra.Command, args []string) error {
	c, err := x.open(cmd, args)
	if err != nil {
		return err
	}
	defer c.close()
	x.printer.out = bufio.NewWriter(cmd.OutOrStdout())
	if c.dump != nil {
		err = x.explainDump(cmd, c.dump)
	} else {
		err = x.explainSnapshot(c.file, c.snapshot)
	}
	return cmp.Or(withProcessorHint(err), x.printer.out.Flush())
}

// crash is what [FILE] DUMP hold: a dump with waves, or else a snapshot and its file.
type crash struct {
	dump       *dump.Dump
	snapshot   *inspect.Snapshot
	file       *inspect.File
	closeInput func()
}

func (c *crash) close() {
	if c.dump != nil {
		_ = c.dump.Close() // it was only read
	}
	c.closeInput()
}

// open reads the arguments as the flags say. The caller closes the result.
func (x *explainCommand) open(cmd *cobra.Command, args []string) (c *crash, err error) {
	path := args[len(args)-1]
	if len(args) == 2 && args[0] == "-" && path == "-" {
		return nil, wrongCallf("FILE and DUMP cannot both be standard input")
	}
	if x.options.Convention, err = flags.ParseWord("traps", x.convention, trapConventions); err != nil {
		return nil, err
	}
	c = new(crash)
	if len(args) == 2 {
		if c.file, err = openHolding(cmd, args[0], x.kernel); err != nil {
			return nil, err
		}
	}
	var in io.Reader
	if in, c.closeInput, err = openInput(path, cmd.InOrStdin()); err != nil {
		return nil, err
	}
	switch c.dump, c.snapshot, err = x.read(cmd, in, c.file); {
	case err != nil:
		err = withProcessorHint(faultIn(path, err))
	case c.dump != nil:
		err = x.prepareDump(cmd, c.dump)
	default:
		err = x.prepareSnapshot(cmd, c.snapshot)
	}
	if err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

// read returns either a dump or a snapshot. A log may start as JSON does, so
// text that is no snapshot is still searched for a dump.
func (x *explainCommand) read(cmd *cobra.Command, in io.Reader, file *inspect.File) (*dump.Dump, *inspect.Snapshot, error) {
	if file == nil {
		start, in := peek(in)
		d, err := readDump(cmd, in, nil)
		if t := filetype.Of(start); errors.Is(err, dump.ErrNotDump) && (t.HasImages || t == filetype.JSON) {
			err = wrongCallf("%w; to explain a snapshot, give FILE and then the snapshot", err)
		}
		return d, nil, err
	}
	t := file.Target()
	if x.processor != "" {
		var err error
		if t, err = t.WithProcessor(x.processor); err != nil {
			return nil, nil, wrongCallf("--processor: %v", err)
		}
	}
	if x.record != nil {
		s, err := readRecord(in, t, x.record)
		return nil, s, err
	}
	start, in := peek(in)
	var notSnapshot error
	if startsAsJSON(start) {
		text, err := limit.ReadAll(in, maxSnapshotBytes)
		if err != nil {
			return nil, nil, err
		}
		var s *inspect.Snapshot
		if s, notSnapshot = inspect.ReadSnapshot(bytes.NewReader(text), t); notSnapshot == nil {
			return nil, s, nil
		}
		in = bytes.NewReader(text)
	}
	d, err := readDump(cmd, in, file)
	if errors.Is(err, dump.ErrNotDump) {
		err = cmp.Or(notSnapshot, fmt.Errorf("%w, and no snapshot, which is a JSON object", err))
	}
	return d, nil, err
}

// peek returns the first bytes of in, and a reader that still has them. That is
// in itself if it can seek, so that a dump is read in place.
func peek(in io.Reader) ([]byte, io.Reader) {
	start := make([]byte, bytes.MinRead)
	n, _ := io.ReadFull(in, start) // whoever reads on meets the error again
	if file, ok := in.(io.Seeker); ok {
		if _, err := file.Seek(int64(-n), io.SeekCurrent); err == nil {
			return start[:n], in
		}
	}
	return start[:n], io.MultiReader(bytes.NewReader(start[:n]), in)
}

// startsAsJSON passes over white space, byte order marks and the zeros of UTF-16.
func startsAsJSON(start []byte) bool {
	at := slices.IndexFunc(start, func(b byte) bool { return b > ' ' && b < 0x80 })
	return at < 0 || start[at] == '{' || start[at] == '['
}

func (x *explainCommand) prepareSnapshot(cmd *cobra.Command, s *inspect.Snapshot) error {
	if err := refuseFlags(cmd, "a snapshot, which is of one wave", "wave", "block", "thread"); err != nil {
		return err
	}
	if cmd.Flags().Changed("load-bias") {
		s.LoadBias = x.bias
	}
	s.Kernel = cmp.Or(x.kernel, s.Kernel)
	return nil
}

func (x *explainCommand) explainSnapshot(file *inspect.File, s *inspect.Snapshot) error {
	explanation, err := file.Explain(s, x.options)
	if err != nil {
		return err
	}
	return x.printer.print(report{Explanation: explanation})
}

func refuseFlags(cmd *cobra.Command, input string, names ...string) error {
	if at := slices.IndexFunc(names, cmd.Flags().Changed); at >= 0 {
		return wrongCallf("--%s does not apply to %s", names[at], input)
	}
	return nil
}

func withProcessorHint(err error) error {
	if errors.Is(err, target.ErrNeedsProcessor) {
		return fmt.Errorf("%w; name it with --processor", err)
	}
	return err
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
	data, err := limit.ReadAll(in, maxRecordBytes)
	if err != nil {
		return nil, fmt.Errorf("context-save record: %w", err)
	}
	return inspect.SnapshotOfRecord(t, data, shape)
}
