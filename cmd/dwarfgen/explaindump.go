package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dwarfgen/dwarfgen/dump"
	"github.com/dwarfgen/dwarfgen/inspect"
)

const (
	maxWaveLanes = 64
	// maxSummaries bounds the lines for the groups that are not explained in full.
	maxSummaries = 20
	mostWaveRuns = 4
)

// waveChoice holds the flags that choose among a dump's waves.
type waveChoice struct {
	all           bool
	wave          int
	block, thread indexFlag
}

// indexFlag is "X", "X,Y" or "X,Y,Z", which may be in parentheses as it is printed.
type indexFlag struct{ *dump.Index }

func (f *indexFlag) Type() string { return "X,Y,Z" }

func (f *indexFlag) String() string {
	if f.Index == nil {
		return ""
	}
	return f.Index.String()
}

func (f *indexFlag) Set(text string) error {
	f.Index = new(dump.Index)
	for i, field := range strings.Split(strings.Trim(text, "()[] "), ",") {
		n, err := strconv.ParseUint(strings.TrimSpace(field), 10, 32)
		if err != nil || i == len(f.Index) {
			return errors.New("expected one to three whole numbers, such as 37 or 2,1,0")
		}
		f.Index[i] = uint32(n)
	}
	return nil
}

func readDump(cmd *cobra.Command, in io.Reader, program *inspect.File) (*dump.Dump, error) {
	meter := newProgress(cmd.ErrOrStderr())
	defer meter.clear()
	return dump.Read(in, dump.Options{Program: program, Progress: meter.show})
}

// laneOf returns the lane that runs a thread, or -1.
func laneOf(w *dump.Wave, thread dump.Index) int {
	for lane := range maxWaveLanes {
		if own, known := w.Thread(lane); known && own == thread {
			return lane
		}
	}
	return -1
}

func (x *explainCommand) chooseWaves(cmd *cobra.Command, d *dump.Dump) ([]*dump.Wave, error) {
	c, waves := x.choice, d.Waves
	if cmd.Flags().Changed("wave") {
		if c.wave < 0 || c.wave >= len(waves) {
			return nil, fmt.Errorf("wave %d not found: the dump has %d, counting from 0", c.wave, len(waves))
		}
		waves = waves[c.wave : c.wave+1]
	}
	if c.block.Index != nil {
		waves = slices.DeleteFunc(slices.Clone(waves), func(w *dump.Wave) bool { return w.Block == nil || *w.Block != *c.block.Index })
		if len(waves) == 0 {
			return nil, fmt.Errorf("block %v not found: it had finished or not yet started, or the dump does not say which block a wave is of", c.block.Index)
		}
	}
	if c.thread.Index != nil {
		waves = slices.DeleteFunc(slices.Clone(waves), func(w *dump.Wave) bool { return laneOf(w, *c.thread.Index) < 0 })
		if len(waves) == 0 {
			return nil, fmt.Errorf("thread %v not found: it had exited, or the dump does not say which thread a lane runs", c.thread.Index)
		}
	}
	return waves, nil
}

func (x *explainCommand) prepareDump(cmd *cobra.Command, d *dump.Dump) error {
	if err := refuseFlags(cmd, "a crash dump, which says that itself", "load-bias", "traps", "record"); err != nil {
		return err
	}
	if x.choice.thread.Index != nil && len(x.options.Lanes) > 0 {
		return wrongCallf("--thread and --lane both choose a lane")
	}
	if len(d.Waves) == 0 {
		return errors.New(printable(strings.Join(d.Notes, " ")))
	}
	if x.processor == "" {
		return nil
	}
	for _, w := range d.Waves {
		var err error
		if w.Target, err = w.Target.WithProcessor(x.processor); err != nil {
			return wrongCallf("--processor: %v", err)
		}
	}
	return nil
}

func (x *explainCommand) explainDump(cmd *cobra.Command, d *dump.Dump) error {
	waves, err := x.chooseWaves(cmd, d)
	if err != nil {
		return err
	}
	groups := dump.Group(waves)
	inFull := 1
	if x.choice.all || x.printer.json {
		inFull = len(groups)
	}
	meter := newProgress(cmd.ErrOrStderr())
	defer meter.clear()
	for i, group := range groups[:inFull] {
		meter.show("explaining", int64(i), int64(inFull))
		explanation, err := x.explainWave(group[0], i == 0)
		if err != nil {
			return fmt.Errorf("wave %d: %w", group[0].Number, err)
		}
		if i == 0 {
			explanation.Notes = append(explanation.Notes, d.Notes...)
		} else if !x.printer.json {
			x.printer.line("")
			x.printer.line("%s", strings.Repeat("-", 80))
		}
		meter.clear()
		if err := cmp.Or(x.printer.print(report{explanation, group}), x.printer.out.Flush()); err != nil {
			return err
		}
	}
	x.printer.summarize(groups[inFull:], len(d.Waves))
	return nil
}

// explainWave still gives the cause and the PC if the code cannot be used. Lanes
// that were asked for and have exited are an error only in the first wave shown.
func (x *explainCommand) explainWave(w *dump.Wave, first bool) (*inspect.Explanation, error) {
	stopped, lanes := w.Stopped(), x.options.Lanes
	stopped.AddressMask = x.options.AddressMask
	if thread := x.choice.thread.Index; thread != nil {
		lanes = []int{laneOf(w, *thread)}
	}
	explanation, err := stopped.Explain(lanes...)
	if errors.Is(err, inspect.ErrNotFound) && !first {
		explanation, err = stopped.Explain()
	}
	if active := stopped.Active(); errors.Is(err, inspect.ErrLimit) && len(lanes) == 0 && len(active) > 1 {
		if explanation, err = stopped.Explain(active[0]); err == nil {
			explanation.Notes = append(explanation.Notes, "The variables are too large to show in every lane; --lane chooses others.")
		}
	}
	if reason := err; err != nil && !errors.Is(err, inspect.ErrNotFound) {
		stopped.Code = func(uint64) (*inspect.File, uint64, error) { return nil, 0, reason }
		explanation, err = stopped.Explain(lanes...)
	}
	if err != nil {
		return nil, err
	}
	explanation.Notes = slices.Concat(w.Notes, explanation.Notes)
	if frames := explanation.Frames; len(frames) > 0 && !slices.ContainsFunc(frames, func(f inspect.EvaluatedFrame) bool { return f.File != "" }) {
		explanation.Notes = append(explanation.Notes, "The code has no line table. Build it with debug information, such as nvcc's -lineinfo or clang's -g.")
	}
	return explanation, nil
}

// summarize gives a line to the groups that stopped on one source line for one reason.
func (p *explanationPrinter) summarize(groups [][]*dump.Wave, total int) {
	var headlines []string
	wavesOf := map[string][]*dump.Wave{}
	for _, group := range groups {
		headline := p.summary(group[0])
		if wavesOf[headline] == nil {
			headlines = append(headlines, headline)
		}
		wavesOf[headline] = append(wavesOf[headline], group...)
	}
	if len(headlines) == 0 {
		return
	}
	weight := func(headline string) int {
		if wavesOf[headline][0].Faulted() {
			return total + len(wavesOf[headline])
		}
		return len(wavesOf[headline])
	}
	slices.SortStableFunc(headlines, func(a, b string) int { return weight(b) - weight(a) })
	p.line("")
	p.line("other waves, of %d in the dump (--wave, --block, --thread or --all shows them in full)", total)
	for _, headline := range headlines[:min(len(headlines), maxSummaries)] {
		waves := wavesOf[headline]
		p.line("%7d %s; %s", len(waves), headline, numberRuns("wave", slices.Sorted(slices.Values(waveNumbers(waves))), mostWaveRuns))
	}
	if rest := len(headlines) - maxSummaries; rest > 0 {
		p.line("        and those in %d more places", rest)
	}
}

// summary is a wave's headline, for which no variable is read.
func (p *explanationPrinter) summary(w *dump.Wave) string {
	stopped := w.Stopped()
	x := &inspect.Explanation{Stop: w.Stop, Exception: w.Exception}
	lanes := stopped.Active()
	if w.Faulted() { // its lanes may be elsewhere by now
		stopped.Trace = nil
	}
	if stacks, err := stopped.Stacks(lanes[:min(len(lanes), 1)]...); err == nil {
		for _, f := range stacks[0].Frames {
			x.Frames = append(x.Frames, inspect.EvaluatedFrame{FrameDetail: f.FrameDetail})
		}
	}
	if len(x.Frames) == 0 {
		return fmt.Sprintf("%s at pc %#x", p.headline(x), w.Stop.PC)
	}
	return p.headline(x)
}

func waveNumbers(waves []*dump.Wave) []int {
	numbers := make([]int, len(waves))
	for i, w := range waves {
		numbers[i] = w.Number
	}
	return numbers
}

// threadsOf returns the thread of each lane, or none unless all are known.
func threadsOf(w *dump.Wave, lanes []int) []dump.Index {
	var threads []dump.Index
	for _, lane := range lanes {
		thread, known := w.Thread(lane)
		if !known {
			return nil
		}
		threads = append(threads, thread)
	}
	return threads
}

// describeGroup says which wave is shown, and which are like it.
func describeGroup(group []*dump.Wave, lanes []int) string {
	w := group[0]
	text := fmt.Sprintf("wave %d (%s)", w.Number, w.Name)
	if w.Block != nil {
		text += fmt.Sprintf(", block %v", w.Block)
	}
	switch threads := threadsOf(w, lanes); {
	case len(threads) == 1:
		text += fmt.Sprintf(", thread %v", threads[0])
	case len(threads) > 1:
		text += fmt.Sprintf(", threads from %v to %v", threads[0], threads[len(threads)-1])
	}
	if len(group) > 1 {
		text += fmt.Sprintf("; %d more alike: %s", len(group)-1, numberRuns("wave", waveNumbers(group[1:]), mostWaveRuns))
	}
	return text
}
