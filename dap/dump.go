package dap

import (
	"slices"

	"github.com/dwarfgen/dwarfgen/dump"
	"github.com/dwarfgen/dwarfgen/inspect"
)

// OfDump returns a dump's waves, with those that faulted first. The dump must stay open while they are served.
func OfDump(d *dump.Dump) Debuggee {
	crash := &crashDump{Dump: d}
	for _, w := range slices.Concat(dump.Group(d.Waves)...) {
		crash.order = append(crash.order, w.Number)
	}
	return crash
}

type crashDump struct {
	*dump.Dump
	order []int
}

func (d *crashDump) Waves() []int { return d.order }

func (d *crashDump) Stopped(wave int) inspect.Stopped { return d.Dump.Waves[wave].Stopped() }

func (d *crashDump) Name(wave int) string {
	w := d.Dump.Waves[wave]
	name := w.String()
	if w.Faulted() {
		name += ": " + causeOf(w.Stopped())
	}
	return name
}

func (d *crashDump) Position(wave, lane int) Position {
	w := d.Dump.Waves[wave]
	at := Position{Block: w.Block}
	if thread, known := w.Thread(lane); known {
		at.Thread = &thread
	}
	return at
}

// OfWave returns a debuggee of one wave, such as that of a snapshot.
func OfWave(s inspect.Stopped) Debuggee { return oneWave{s} }

type oneWave struct{ stopped inspect.Stopped }

func (oneWave) Waves() []int { return []int{0} }

func (oneWave) Name(int) string { return "wave 0" }

func (w oneWave) Stopped(int) inspect.Stopped { return w.stopped }
