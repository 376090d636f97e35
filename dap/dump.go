package dap

import (
	"slices"

	"github.com/dwarfgen/dwarfgen/dump"
	"github.com/dwarfgen/dwarfgen/explain"
	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/crash"
)

// OfDump returns a dump's waves, with those that faulted first. The dump must stay open while they are served.
func OfDump(d *dump.Dump) Debuggee {
	served := &crashDump{Dump: d, reports: map[int]*report{}}
	for _, w := range slices.Concat(dump.Group(d.Waves)...) {
		served.order = append(served.order, w.Number)
	}
	return served
}

type crashDump struct {
	*dump.Dump
	order   []int
	reports map[int]*report // by wave, once asked for
}

// report is what is known of a dump's wave beyond its frames.
type report struct {
	*explain.Report
	wave   *dump.Wave
	launch *crash.Launch
	fault  *crash.Fault
}

// isWaiting reports whether the first of the lanes that are shown waits for something.
func (r *report) isWaiting() bool {
	return r.wave.WaitOf(append(slices.Clip(r.Lanes), 0)[0]) != nil
}

// report returns nil if the wave cannot be described. Its notes and its stack then say why.
func (d *crashDump) report(wave int) *report {
	r, known := d.reports[wave]
	if !known {
		w := d.Dump.Waves[wave]
		described, err := explain.Describe(d.Dump, w)
		if err == nil {
			r = &report{described, w, w.Launch(), w.Fault()}
		}
		d.reports[wave] = r
	}
	return r
}

func (d *crashDump) Waves() []int { return d.order }

func (d *crashDump) Stopped(wave int) inspect.Stopped { return d.Dump.Waves[wave].Stopped() }

func (d *crashDump) Name(wave int) string {
	w := d.Dump.Waves[wave]
	name := w.String()
	if w.Process != "" {
		name = crash.ProcessName(w.Process) + ": " + name
	}
	if w.Faulted() {
		name += ": " + causeOf(w.Stopped())
	} else if wait := w.Wait(); wait != nil {
		name += ": waits at " + waitName(*wait)
	}
	return name
}

func (d *crashDump) Position(wave, lane int) Position {
	w := d.Dump.Waves[wave]
	at := Position{Block: w.Block}
	if thread, known := w.Thread(lane); known {
		at.Thread = &thread
	}
	if r := d.report(wave); r != nil && r.launch != nil {
		at.BlockSize, at.GridSize = unlessZero(r.launch.Block), unlessZero(r.launch.Grid)
	}
	return at
}

func unlessZero(size dump.Index) *dump.Index {
	if size == (dump.Index{}) {
		return nil
	}
	return &size
}

// OfWave returns a debuggee of one wave, such as that of a snapshot.
func OfWave(s inspect.Stopped) Debuggee { return oneWave{s} }

type oneWave struct{ stopped inspect.Stopped }

func (oneWave) Waves() []int { return []int{0} }

func (oneWave) Name(int) string { return "wave 0" }

func (w oneWave) Stopped(int) inspect.Stopped { return w.stopped }
