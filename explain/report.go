package explain

import (
	"errors"
	"fmt"
	"slices"

	"github.com/dwarfgen/dwarfgen/dump"
	"github.com/dwarfgen/dwarfgen/inspect"
)

const maxLanes = 64

// Choice says which waves and lanes to explain. The zero value is the first
// wave of the first group, in the lanes that matter most.
type Choice struct {
	All           bool // every group is explained in full
	Wave          *int // its number in the dump
	Block, Thread *dump.Index
	Lanes         []int
}

// Report is the explanation of a snapshot, or of the first of a dump's group of waves.
type Report struct {
	*inspect.Explanation
	Group []*dump.Wave // nil for a snapshot

	names namer
}

// Explain calls show with the report of each group that is explained in full,
// and then returns a summary of the other groups.
func (c *Crash) Explain(choice Choice, show func(*Report) error) ([]Summary, error) {
	names := namer{c.options.Demangle}
	if c.Dump == nil {
		x, err := c.options.Program.Explain(c.snapshot, c.snapshotOptions(choice.Lanes))
		if err != nil {
			return nil, withProcessorHint(err)
		}
		return nil, show(&Report{Explanation: x, names: names})
	}
	waves, err := choice.waves(c.Dump.Waves)
	if err != nil {
		return nil, err
	}
	groups, inFull := dump.Group(waves), 1
	if choice.All {
		inFull = len(groups)
	}
	for i, group := range groups[:inFull] {
		if progress := c.options.Progress; progress != nil {
			progress("explaining", int64(i), int64(inFull))
		}
		x, err := choice.explain(group[0], i == 0)
		if err != nil {
			return nil, withProcessorHint(fmt.Errorf("wave %d: %w", group[0].Number, err))
		}
		if i == 0 {
			x.Notes = append(x.Notes, c.Dump.Notes...)
		}
		if err := show(&Report{x, group, names}); err != nil {
			return nil, err
		}
	}
	return names.summarize(groups[inFull:]), nil
}

// laneOf returns the lane that runs a thread, or -1.
func laneOf(w *dump.Wave, thread dump.Index) int {
	for lane := range maxLanes {
		if own, known := w.Thread(lane); known && own == thread {
			return lane
		}
	}
	return -1
}

func (c Choice) waves(waves []*dump.Wave) ([]*dump.Wave, error) {
	if c.Thread != nil && len(c.Lanes) > 0 {
		return nil, OptionError{errors.New("--thread and --lane both choose a lane")}
	}
	if c.Wave != nil {
		if *c.Wave < 0 || *c.Wave >= len(waves) {
			return nil, fmt.Errorf("wave %d not found: the dump has %d, counting from 0", *c.Wave, len(waves))
		}
		waves = waves[*c.Wave:][:1]
	}
	if c.Block != nil {
		waves = slices.DeleteFunc(slices.Clone(waves), func(w *dump.Wave) bool { return w.Block == nil || *w.Block != *c.Block })
		if len(waves) == 0 {
			return nil, fmt.Errorf("block %v not found: it had finished or not yet started, or the dump does not say which block a wave is of", c.Block)
		}
	}
	if c.Thread != nil {
		waves = slices.DeleteFunc(slices.Clone(waves), func(w *dump.Wave) bool { return laneOf(w, *c.Thread) < 0 })
		if len(waves) == 0 {
			return nil, fmt.Errorf("thread %v not found: it had exited, or the dump does not say which thread a lane runs", c.Thread)
		}
	}
	return waves, nil
}

// explain still gives the cause and the PC if the code cannot be used. Lanes
// that were asked for and have exited are an error only in the first wave shown.
func (c Choice) explain(w *dump.Wave, first bool) (*inspect.Explanation, error) {
	stopped, lanes := w.Stopped(), c.Lanes
	stopped.Notes = nil // they come first
	if c.Thread != nil {
		lanes = []int{laneOf(w, *c.Thread)}
	}
	x, err := stopped.Explain(lanes...)
	if errors.Is(err, inspect.ErrNotFound) && !first {
		x, err = stopped.Explain()
	}
	if active := stopped.Active(); errors.Is(err, inspect.ErrLimit) && len(lanes) == 0 && len(active) > 1 {
		stopped.Notes = []string{"The variables are too large to show in every lane; --lane chooses others."}
		x, err = stopped.Explain(active[0])
	}
	if reason := err; err != nil && !errors.Is(err, inspect.ErrNotFound) {
		stopped.Notes = nil
		stopped.Code = func(uint64) (*inspect.File, uint64, error) { return nil, 0, reason }
		x, err = stopped.Explain(lanes...)
	}
	if err != nil {
		return nil, err
	}
	x.Notes = slices.Concat(w.Notes, x.Notes, advice(details(x.Frames)))
	return x, nil
}

// advice returns a note for frames that have no source.
func advice(frames []inspect.FrameDetail) []string {
	if len(frames) == 0 || slices.ContainsFunc(frames, func(f inspect.FrameDetail) bool { return f.File != "" }) {
		return nil
	}
	return []string{"The code has no line table. Build it with debug information, such as nvcc's -lineinfo or clang's -g."}
}

// Notes returns the sentences on what is uncertain in a wave, and reads no variable.
func Notes(wave inspect.Stopped) []string {
	x, stacks, err := wave.Outline()
	if err != nil {
		return append(slices.Clip(wave.Notes), err.Error())
	}
	return append(x.Notes, advice(stackDetails(stacks[0]))...)
}

func details(frames []inspect.EvaluatedFrame) (list []inspect.FrameDetail) {
	for _, f := range frames {
		list = append(list, f.FrameDetail)
	}
	return list
}

func stackDetails(stack *inspect.Stack) (list []inspect.FrameDetail) {
	for _, f := range stack.Frames {
		list = append(list, f.FrameDetail)
	}
	return list
}

// Threads returns the thread of each lane that is shown, or none unless all are known.
func (r *Report) Threads() (threads []dump.Index) {
	for _, lane := range r.Lanes {
		thread, known := r.Group[0].Thread(lane)
		if !known {
			return nil
		}
		threads = append(threads, thread)
	}
	return threads
}

// WaveNumbers returns the numbers of the group's waves in their dump.
func (r *Report) WaveNumbers() []int { return numbersOf(r.Group) }

func numbersOf(waves []*dump.Wave) (numbers []int) {
	for _, w := range waves {
		numbers = append(numbers, w.Number)
	}
	return numbers
}
