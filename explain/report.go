package explain

import (
	"errors"
	"fmt"
	"slices"

	"github.com/dwarfgen/dwarfgen/dump"
	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/crash"
)

const maxLanes = 64

// Choice says which waves and lanes to explain. The zero value is the first
// wave of the first group, in the lanes that matter most.
type Choice struct {
	All           bool // every group is explained in full
	Wave          *int // its number in the dump
	Block, Thread *dump.Index
	Lanes         []int

	// brief leaves out the lanes that ran a faulting access with a good address, where some are shown to have a bad one.
	brief bool
}

// Report is the explanation of a snapshot, of the first of a dump's group of
// waves, or of an error that compute-sanitizer reported.
type Report struct {
	*inspect.Explanation

	group    []*dump.Wave // nil unless it is of waves; in a job, those of one dump
	reported *reported    // nil unless it is of compute-sanitizer's errors

	// Each of these is nil where it does not apply or is not known.
	launch  *crash.Launch
	fault   *crash.Fault
	waiting *waiting
	// blocks sorts the kernel's blocks into those that are alike, the rarest first. Only the first report has it.
	blocks []blockClass

	// In a job, path is that of the dump that is shown, and paths lists all that
	// have waves of the group. count is that of those waves. Only the first report has job.
	path  string
	paths []string
	count int
	job   *jobSummary

	names namer
	waves []*dump.Wave // all those of the dump
}

// Headline is the cause and the calls that lead to the user's own line, in one sentence.
func (r *Report) Headline() string {
	s := situation{stop: r.Stop, exception: r.Exception, frames: details(r.Frames)}
	if r.group != nil {
		s.wave = r.group[0]
	}
	if r.waiting != nil {
		s.wait = &r.waiting.Wait
	}
	if len(s.frames) == 0 && len(r.Others) > 0 && isUnplaced(s.wave) {
		s.frames, s.ranOn = details(r.Others[0].Frames), true
	}
	return r.names.headline(s, false)
}

// OwnFrame returns the frame of the headline's line, or nil if there are no frames.
func (r *Report) OwnFrame() *inspect.EvaluatedFrame {
	if len(r.Frames) == 0 {
		return nil
	}
	return &r.Frames[crash.OwnFrame(details(r.Frames))]
}

// waitOfOther returns what the lanes of one of the report's other stacks wait for, or nil.
func (r *Report) waitOfOther(other inspect.Evaluation) *waiting {
	if r.group == nil || len(other.Lanes) == 0 {
		return nil
	}
	wait := r.group[0].WaitOf(other.Lanes[0])
	if wait == nil {
		return nil
	}
	return r.names.waiting(r.group[0], wait, r.waves, r.launch)
}

// Describe returns the report of one wave of a dump, and reads no variable: its frames have none.
func Describe(d *dump.Dump, w *dump.Wave) (*Report, error) {
	x, stacks, err := w.Stopped().Outline()
	if err != nil {
		return nil, err
	}
	for i, stack := range stacks {
		e := inspect.Evaluation{Lanes: stack.Lanes, Incomplete: stack.Incomplete}
		for _, f := range stack.Frames {
			e.Frames = append(e.Frames, inspect.EvaluatedFrame{FrameDetail: f.FrameDetail})
		}
		if i == 0 {
			x.Evaluation = e
		} else {
			x.Others = append(x.Others, e)
		}
	}
	return namer{}.report(x, []*dump.Wave{w}, d), nil
}

// report adds what the dump shows beyond a wave's frames.
func (n namer) report(x *inspect.Explanation, group []*dump.Wave, d *dump.Dump) *Report {
	w := group[0]
	r := &Report{Explanation: x, group: group, count: len(group), launch: w.Launch(), names: n, waves: d.Waves}
	if len(crash.Causes(x.Stop, x.Exception)) > 0 { // the lanes that were chosen may not be those of the fault
		r.fault = w.Fault()
		if r.fault != nil && r.fault.Access != nil { // the findings give its reason
			x.Notes = slices.DeleteFunc(x.Notes, func(note string) bool { return note == r.fault.Access.Unknown })
		}
	} else if wait := w.WaitOf(append(slices.Clip(x.Lanes), 0)[0]); wait != nil {
		r.waiting = n.waiting(w, wait, d.Waves, r.launch)
	}
	x.Notes = append(x.Notes, crash.Advice(details(x.Frames))...)
	return r
}

// explainDump calls show with the first group's report, or with that of each, and returns a summary of the rest.
func (c *Crash) explainDump(choice Choice, show func(*Report) error) ([]summary, error) {
	if len(c.Dump.Waves) == 0 {
		return c.explainLog(choice, show)
	}
	waves, err := choice.waves(c.Dump.Waves)
	if err != nil {
		return nil, err
	}
	groups := c.names.place(dump.Group(waves))
	var job *jobSummary
	if ranks := ranksOf("", groups); len(ranks) > 1 {
		job = jobOf(ranks)
		job.putOddFirst(groups)
	}
	inFull := 1
	if choice.All {
		inFull = len(groups)
	}
	for i, group := range groups[:inFull] {
		c.options.Progress("explaining", int64(i), int64(inFull))
		r, err := c.explainGroup(c.Dump, choice, group.waves, i == 0)
		if err != nil {
			return nil, err
		}
		if i == 0 {
			r.job = job
			r.addFirst(c.Dump, groups)
		}
		if err := show(r); err != nil {
			return nil, err
		}
	}
	if job != nil {
		return nil, nil
	}
	return summarize(groups[inFull:]), nil
}

// explainLog is explainDump for compute-sanitizer's errors.
func (c *Crash) explainLog(choice Choice, show func(*Report) error) (others []summary, err error) {
	errs, err := choice.errors(c.Dump.Errors)
	if err != nil {
		return nil, err
	}
	for i, group := range groupErrors(errs) {
		r := c.explainErrors(group)
		r.count = len(group)
		if i == 0 {
			r.Notes = append(r.Notes, c.Dump.Notes()...)
		}
		if i > 0 && !choice.All {
			others = append(others, r.errorSummary())
		} else if err := show(r); err != nil {
			return nil, err
		}
	}
	return merge(others), nil
}

func (r *Report) errorSummary() summary {
	headline := r.names.headline(situation{exception: r.Exception, frames: details(r.Frames)}, true)
	return summary{Headline: headline, Faulted: true, Count: len(r.reported.Errors), Ranks: r.processNames(), ofErrors: true}
}

// addFirst adds what is said once of a dump.
func (r *Report) addFirst(d *dump.Dump, groups []placed) {
	r.blocks = compareBlocks(r.group[0], groups)
	if r.waiting != nil {
		r.Notes = slices.Concat(r.Notes, absentBlocks(r.group[0], r.launch, d.Waves), []string{noteOneMoment})
	}
	r.Notes = append(r.Notes, d.Notes()...)
}

func (c *Crash) explainGroup(d *dump.Dump, choice Choice, group []*dump.Wave, first bool) (*Report, error) {
	x, err := choice.explain(group[0], first)
	if err != nil {
		return nil, withProcessorHint(fmt.Errorf("wave %d: %w", group[0].Number, err))
	}
	return c.names.report(x, group, d), nil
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

func (c Choice) errors(all []*dump.ReportedError) ([]*dump.ReportedError, error) {
	if c.Wave != nil || len(c.Lanes) > 0 {
		return nil, OptionError{errors.New("compute-sanitizer reports threads, and no waves or lanes; choose with --block and --thread")}
	}
	differs := func(wanted, own *dump.Index) bool { return wanted != nil && (own == nil || *own != *wanted) }
	chosen := slices.DeleteFunc(slices.Clone(all), func(e *dump.ReportedError) bool {
		return differs(c.Block, e.Block) || differs(c.Thread, e.Thread)
	})
	if len(chosen) == 0 {
		return nil, errors.New("no error is reported for that block or thread")
	}
	return chosen, nil
}

// explain still gives the cause and the PC if the code cannot be used. Lanes
// that were asked for and have exited are an error only in the first wave shown.
func (c Choice) explain(w *dump.Wave, first bool) (*inspect.Explanation, error) {
	stopped, lanes := w.Stopped(), c.Lanes
	stopped.Notes = nil // they come first
	if c.Thread != nil {
		lanes = []int{laneOf(w, *c.Thread)}
	}
	if len(lanes) == 0 && c.brief {
		lanes = briefLanes(w)
	}
	x, err := stopped.Explain(lanes...)
	if errors.Is(err, inspect.ErrNotFound) && !first {
		x, err = stopped.Explain()
	}
	if active := stopped.Active(); errors.Is(err, inspect.ErrLimit) && c.Thread == nil && len(c.Lanes) == 0 && len(active) > 1 {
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
	x.Notes = slices.Concat(w.Notes, x.Notes)
	return x, nil
}

// briefLanes returns the suspects of a wave's fault and the lanes that are elsewhere, or none to leave the choice to the wave.
func briefLanes(w *dump.Wave) []int {
	f := w.Fault()
	if f == nil || f.Access == nil || len(f.Access.Suspects) == 0 || w.Earlier == nil {
		return nil
	}
	moment := w.Earlier()
	if moment == nil || moment.Also != 0 {
		return nil
	}
	return slices.DeleteFunc(lanesOfWave(w), func(lane int) bool {
		return slices.Contains(f.Lanes, lane) && !slices.Contains(f.Access.Suspects, lane)
	})
}

func details(frames []inspect.EvaluatedFrame) (list []inspect.FrameDetail) {
	for _, f := range frames {
		list = append(list, f.FrameDetail)
	}
	return list
}

// threads returns the thread of each lane that is shown, or none unless all are known.
func (r *Report) threads() (threads []dump.Index) {
	for _, lane := range r.Lanes {
		thread, known := r.group[0].Thread(lane)
		if !known {
			return nil
		}
		threads = append(threads, thread)
	}
	return threads
}

func numbersOf(waves []*dump.Wave) (numbers []int) {
	for _, w := range waves {
		numbers = append(numbers, w.Number)
	}
	return numbers
}
