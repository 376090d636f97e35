package dap

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	protocol "github.com/google/go-dap"

	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/crash"
)

const (
	// anyLane stands for no choice of lane, or of wave.
	anyLane, anyWave = -1, -1
	maxLanes         = 64
)

// session is the state of one client's debugging.
type session struct {
	client
	launcher Launcher

	// The client's numbers for the first line and the first column: 0 or 1.
	firstLine, firstColumn int
	configured, over       bool

	debuggee    Debuggee // nil until it is launched
	runner      *runner  // nil unless the debuggee is a Machine
	stopOnEntry bool
	sources     sources
	breakpoints breakpoints
	lane        int // the one that steps follow, or anyLane

	// These hold until the machine runs again.
	stop     stop
	views    map[int]*view // by wave
	frames   handles[*frame]
	children handles[lister]
}

// stop says why the debuggee is not running.
type stop struct {
	reason      string // one of the protocol's; "" before the first stop and while running
	wave        int
	text        string
	breakpoints []int
	// hidden counts the innermost frames that are not shown: inlined calls whose
	// first instruction the wave is at, and which the user has not stepped into.
	hidden int
}

func newSession(out io.Writer, launch Launcher) *session {
	return &session{client: client{out: out}, launcher: launch, firstLine: 1, firstColumn: 1, lane: anyLane, views: map[int]*view{}}
}

var handlers = map[string]handler{
	"initialize":              taking((*session).initialize),
	"launch":                  (*session).launch,
	"configurationDone":       taking((*session).configurationDone),
	"disconnect":              taking((*session).disconnect),
	"setBreakpoints":          taking((*session).setBreakpoints),
	"setFunctionBreakpoints":  taking((*session).setFunctionBreakpoints),
	"setExceptionBreakpoints": taking(func(*session, struct{}) (any, error) { return nil, nil }), // faults always stop
	"continue":                resuming((*session).resume),
	"pause":                   taking((*session).pause),
	"stepIn":                  stepping(stepIn),
	"next":                    stepping(stepOver),
	"stepOut":                 stepping(stepOut),
	"threads":                 taking((*session).threads),
	"exceptionInfo":           taking((*session).exceptionInfo),
	"stackTrace":              taking((*session).stackTrace),
	"source":                  taking((*session).source),
	"scopes":                  taking((*session).scopes),
	"variables":               taking((*session).variables),
	"readMemory":              taking((*session).readMemory),
	"evaluate":                taking((*session).evaluate),
}

func (s *session) serve(messages <-chan incoming) error {
	for ; !s.over && s.err == nil; s.flush() {
		var m incoming
		if s.running() {
			select {
			case m = <-messages:
			default:
				s.runSlice()
				continue
			}
		} else {
			m = <-messages
		}
		switch {
		case errors.Is(m.err, io.EOF):
			return nil
		case m.err != nil:
			return fmt.Errorf("reading a request: %w", m.err)
		}
		s.answer(m.content)
	}
	return s.err
}

func (s *session) answer(content []byte) {
	var r request
	var body any
	err := json.Unmarshal(content, &r)
	switch handle := handlers[r.Command]; {
	case err != nil:
		err = fmt.Errorf("bad request: %w", err)
	case r.Type != "request":
		err = fmt.Errorf("the message is of type %q, and no request", r.Type)
	case handle == nil:
		err = fmt.Errorf("the request %q is not supported", r.Command)
	default:
		body, err = handle(s, r.Arguments)
	}
	s.reply(r, body, err)
}

// initializeArguments has pointers because the protocol's defaults are true.
type initializeArguments struct {
	LinesStartAt1, ColumnsStartAt1 *bool
	PathFormat                     string
}

func (s *session) initialize(a initializeArguments) (any, error) {
	if a.PathFormat == "uri" {
		return nil, errors.New(`sources are named by path, so pathFormat must be "path"`)
	}
	if a.LinesStartAt1 != nil && !*a.LinesStartAt1 {
		s.firstLine = 0
	}
	if a.ColumnsStartAt1 != nil && !*a.ColumnsStartAt1 {
		s.firstColumn = 0
	}
	s.announce("initialized", nil)
	return protocol.Capabilities{
		SupportsConfigurationDoneRequest: true,
		SupportsFunctionBreakpoints:      true,
		SupportsConditionalBreakpoints:   true,
		SupportsEvaluateForHovers:        true,
		SupportsReadMemoryRequest:        true,
		SupportsExceptionInfoRequest:     true,
		SupportsDelayedStackTraceLoading: true,
	}, nil
}

func (s *session) launch(arguments json.RawMessage) (any, error) {
	if s.debuggee != nil {
		return nil, errors.New("this session has been launched already")
	}
	if len(arguments) == 0 {
		arguments = json.RawMessage("{}")
	}
	a := struct {
		SourceDirs  []string
		StopOnEntry bool
		Lane        int
	}{Lane: anyLane}
	if err := json.Unmarshal(arguments, &a); err != nil {
		return nil, fmt.Errorf("bad arguments: %w", err)
	}
	if a.Lane < anyLane || a.Lane >= maxLanes {
		return nil, fmt.Errorf("there is no lane %d", a.Lane)
	}
	debuggee, err := s.launcher(arguments, &s.client)
	if err != nil {
		return nil, err
	}
	s.debuggee, s.sources.dirs, s.stopOnEntry, s.lane = debuggee, a.SourceDirs, a.StopOnEntry, a.Lane
	if machine, ok := debuggee.(Machine); ok {
		s.runner = newRunner(machine)
		for _, wave := range machine.Waves() {
			s.siteOf(machine.Stopped(wave))
		}
	}
	s.start()
	return nil, nil
}

func (s *session) configurationDone(struct{}) (any, error) {
	if !s.configured {
		s.configured = true
		s.start()
	}
	return nil, nil
}

// start makes the first stop, or runs, once the launch and the configuration are both done.
func (s *session) start() {
	if s.debuggee == nil || !s.configured {
		return
	}
	switch waves := s.debuggee.Waves(); {
	case len(waves) == 0:
		s.announce("terminated", nil)
	case s.runner == nil:
		s.showCrash(waves[0])
	case s.stopOnEntry:
		s.halt(stop{reason: "entry", wave: waves[0]})
	default:
		s.run(waves[0], nil)
	}
}

func (s *session) showCrash(wave int) {
	for _, line := range s.account(wave) {
		s.say("%s", line)
	}
	s.halt(s.stopOf(wave))
}

// stopOf returns why a wave is stopped, while none is running.
func (s *session) stopOf(wave int) stop {
	if s.stop.reason != "" && s.stop.wave == wave {
		return s.stop
	}
	cause := causeOf(s.debuggee.Stopped(wave))
	if cause != "" {
		return stop{reason: "exception", wave: wave, text: cause}
	}
	paused := stop{reason: "pause", wave: wave}
	if r := s.reportOf(wave); r != nil && r.isWaiting() {
		paused.text = r.Headline()
	}
	return paused
}

// causeOf names why a wave stopped, or gives "".
func causeOf(s inspect.Stopped) string {
	return strings.Join(crash.Causes(s.Stop, s.Exception), ", ")
}

// halt tells the client of a stop. All that it was shown before is then void.
func (s *session) halt(at stop) {
	s.forget()
	s.stop = at
	if s.runner != nil {
		s.runner.running = false
		s.announceWaves()
	}
	s.announceStop(at)
}

func (s *session) announceStop(at stop) {
	s.announce("stopped", protocol.StoppedEventBody{
		Reason: at.reason, ThreadId: threadOf(at.wave), Description: at.text, Text: at.text,
		HitBreakpointIds: at.breakpoints, AllThreadsStopped: true,
	})
}

func (s *session) forget() {
	s.stop = stop{}
	clear(s.views)
	s.frames.clear()
	s.children.clear()
}

func (s *session) disconnect(struct{}) (any, error) {
	s.over = true
	return nil, nil
}

// threadOf counts from 1, since clients take thread 0 for none.
func threadOf(wave int) int { return wave + 1 }

// waveOf returns the wave that a request names, which must be stopped.
func (s *session) waveOf(thread int) (int, error) {
	switch wave := thread - threadOf(0); {
	case s.debuggee == nil:
		return 0, errors.New("nothing has been launched")
	case s.running():
		return 0, errors.New("the waves are running")
	case !slices.Contains(s.debuggee.Waves(), wave):
		return 0, fmt.Errorf("there is no thread %d", thread)
	default:
		return wave, nil
	}
}

func (s *session) threads(struct{}) (any, error) {
	threads := []protocol.Thread{}
	if s.debuggee != nil {
		for _, wave := range s.debuggee.Waves() {
			threads = append(threads, protocol.Thread{Id: threadOf(wave), Name: s.debuggee.Name(wave)})
		}
	}
	return protocol.ThreadsResponseBody{Threads: threads}, nil
}

func (s *session) exceptionInfo(a protocol.ExceptionInfoArguments) (any, error) {
	wave, err := s.waveOf(a.ThreadId)
	if err != nil {
		return nil, err
	}
	cause := causeOf(s.debuggee.Stopped(wave))
	if at := s.stopOf(wave); at.reason == "exception" {
		cause = cmp.Or(cause, at.text)
	}
	if cause == "" {
		return nil, fmt.Errorf("thread %d has no exception", a.ThreadId)
	}
	// Some editors show only the description, so it names the cause too.
	heading := s.debuggee.Name(wave)
	if !strings.Contains(heading, cause) {
		heading += ": " + cause
	}
	description := strings.Join(slices.Insert(s.account(wave), 0, heading), "\n")
	return protocol.ExceptionInfoResponseBody{ExceptionId: cause, Description: description, BreakMode: "always"}, nil
}
