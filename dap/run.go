package dap

import (
	"errors"
	"slices"

	protocol "github.com/google/go-dap"

	"github.com/dwarfgen/dwarfgen/inspect"
)

// sliceSteps is how many instructions a wave runs before requests are looked at
// and another wave has its turn, as it must if this one spins on a lock.
const sliceSteps = 10_000

var errCannotRun = errors.New("a crash dump or a snapshot cannot run")

// runner takes a machine's waves in turn.
type runner struct {
	Machine
	running bool
	wave    int   // whose turn it is
	step    *step // nil while the machine just runs
	// waiting counts the turns in a row in which no instruction ran.
	waiting int
	begun   map[int]bool // the waves whose first instruction has been checked for breakpoints
	listed  []int        // the waves at the last stop, sorted
	sites   map[address]codeSite
}

func newRunner(m Machine) *runner {
	return &runner{Machine: m, listed: slices.Sorted(slices.Values(m.Waves())), begun: map[int]bool{}, sites: map[address]codeSite{}}
}

func (s *session) running() bool { return s.runner != nil && s.runner.running }

// codeSite is what a step needs to know of an instruction.
type codeSite struct {
	function  uint64 // the address in the file where the function around it is entered
	statement bool   // a step may end here
}

// siteOf returns the instruction that a wave is at. Both results are zero in code that is not known.
func (s *session) siteOf(wave inspect.Stopped) (address, codeSite) {
	if wave.Code == nil {
		return address{}, codeSite{}
	}
	binary, bias, err := wave.Code(wave.PC)
	if err != nil {
		return address{}, codeSite{}
	}
	at := address{binary, wave.PC - bias}
	site, known := s.runner.sites[at]
	if !known {
		s.meet(binary)
		if place, err := binary.At(at.inFile); err == nil {
			site.statement = binary.IsStatement(place)
			if frames := binary.AppendFrameDetails(nil, place); len(frames) > 0 {
				site.function = frames[len(frames)-1].Entry().Address
			}
		}
		s.runner.sites[at] = site
	}
	return at, site
}

// resuming makes a handler for a request to run a wave of a machine. Some editors
// count the wave as running from the moment that they ask, so a refusal is
// followed by an event that says that it is stopped.
func resuming(start func(s *session, wave int, a protocol.NextArguments) (any, error)) handler {
	return taking(func(s *session, a protocol.NextArguments) (any, error) {
		wave, err := s.waveOf(a.ThreadId)
		if err != nil {
			wave = s.stop.wave
		} else if s.runner == nil {
			err = errCannotRun
		}
		var body any
		if err == nil {
			body, err = start(s, wave, a)
		}
		if err != nil && s.stop.reason != "" {
			s.announceStop(s.stopOf(wave))
		}
		return body, err
	})
}

func (s *session) resume(wave int, _ protocol.NextArguments) (any, error) {
	s.run(wave, nil)
	return protocol.ContinueResponseBody{AllThreadsContinued: true}, nil
}

func (s *session) pause(a protocol.PauseArguments) (any, error) {
	if !s.running() {
		return nil, errors.New("the waves are not running")
	}
	wave := a.ThreadId - threadOf(0)
	if !slices.Contains(s.runner.Waves(), wave) {
		wave = s.runner.wave
	}
	s.halt(stop{reason: "pause", wave: wave})
	return nil, nil
}

// run lets the machine run, starting with one wave, until a step is done or for good.
func (s *session) run(wave int, until *step) {
	s.forget()
	r := s.runner
	r.running, r.wave, r.step, r.waiting = true, wave, until, 0
}

// runSlice gives one wave its turn.
func (s *session) runSlice() {
	r := s.runner
	wave := r.wave
	if !r.begun[wave] {
		r.begun[wave] = true
		now := r.Stopped(wave)
		if at, _ := s.siteOf(now); s.hitsBreakpoint(wave, now, at) {
			return
		}
	}
	for range sliceSteps {
		progress, err := r.Step(wave)
		switch {
		case err != nil:
			s.halt(stop{reason: "exception", wave: wave, text: err.Error()})
			return
		case progress == Waiting:
			r.waiting++
			s.passTurn()
			return
		case progress == Ended:
			r.waiting = 0
			delete(r.begun, wave)
			s.passTurn()
			return
		}
		r.waiting = 0
		if s.arrives(wave) {
			return
		}
	}
	s.passTurn()
}

// arrives reports whether a wave stops at the instruction that it has come to.
func (s *session) arrives(wave int) bool {
	now := s.runner.Stopped(wave)
	at, site := s.siteOf(now)
	if s.hitsBreakpoint(wave, now, at) {
		return true
	}
	step := s.runner.step
	if step == nil || step.wave != wave {
		return false
	}
	hidden, done := step.endsAt(now, at, site)
	if done {
		s.halt(stop{reason: "step", wave: wave, hidden: hidden})
	}
	return done
}

// passTurn chooses the next wave to run, or stops if none should.
func (s *session) passTurn() {
	r := s.runner
	waves := r.Waves()
	switch {
	case len(waves) == 0:
		r.running = false
		s.announceWaves()
		s.announce("exited", protocol.ExitedEventBody{})
		s.announce("terminated", nil)
	case r.step != nil && !slices.Contains(waves, r.step.wave):
		s.say("The wave that was stepping has ended.")
		s.halt(stop{reason: "step", wave: waves[0], text: "the wave that was stepping has ended"})
	// A barrier may open when its last wave starts to wait, so each wave gets a second turn.
	case r.waiting > 2*len(waves):
		s.halt(stop{reason: "exception", wave: r.wave, text: "deadlock: every wave waits for another"})
	default:
		r.wave = waves[(slices.Index(waves, r.wave)+1)%len(waves)]
	}
}

// announceWaves tells the client of the waves that have ended since the last stop, and of those that have started.
func (s *session) announceWaves() {
	r := s.runner
	waves := slices.Sorted(slices.Values(r.Waves()))
	announce := func(reason string, these, butNot []int) {
		for _, wave := range these {
			if _, found := slices.BinarySearch(butNot, wave); !found {
				s.announce("thread", protocol.ThreadEventBody{Reason: reason, ThreadId: threadOf(wave)})
			}
		}
	}
	announce("exited", r.listed, waves)
	announce("started", waves, r.listed)
	r.listed = waves
}
