package dap

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	protocol "github.com/google/go-dap"

	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/lazy"
)

// address is an instruction of a binary, wherever that is loaded.
type address struct {
	binary *inspect.File
	inFile uint64
}

type breakpoint struct {
	protocol.Breakpoint        // as the client was last told
	source              string // that it was set in; "" for a function's
	line                int    // that it was set on, from 1
	lane, wave          int
	locate              func(*inspect.File) ([]inspect.Place, error)
}

// breakpoints are set in each binary when a wave is first seen in it.
type breakpoints struct {
	all      []*breakpoint
	lastID   int
	binaries []*inspect.File
	at       map[address][]*breakpoint
}

var conditionTerm = lazy.Regexp(`^\s*(lane|wave)\s*(?:==|\s)\s*(\d{1,9})\s*$`)

func (b *breakpoint) parseCondition(condition string) error {
	b.lane, b.wave = anyLane, anyWave
	if strings.TrimSpace(condition) == "" {
		return nil
	}
	for term := range strings.SplitSeq(condition, "&&") {
		match := conditionTerm().FindStringSubmatch(term)
		if match == nil {
			return errors.New(`a condition is "lane == N", "wave == N", or both with "&&"`)
		}
		n, _ := strconv.Atoi(match[2]) // it has nine digits at most
		switch {
		case match[1] == "wave":
			b.wave = n
		case n >= maxLanes:
			return fmt.Errorf("there is no lane %d", n)
		default:
			b.lane = n
		}
	}
	return nil
}

func (s *session) setBreakpoints(a protocol.SetBreakpointsArguments) (any, error) {
	name := cmp.Or(a.Source.Path, a.Source.Name)
	if name == "" {
		return nil, errors.New("the source has no path")
	}
	set := s.dropBreakpoints(name)
	for _, asked := range a.Breakpoints {
		line := asked.Line + 1 - s.firstLine
		b := &breakpoint{Breakpoint: protocol.Breakpoint{Line: asked.Line}, source: name, line: line}
		b.locate = func(f *inspect.File) ([]inspect.Place, error) { return s.sources.placesOfLine(f, name, line) }
		set = append(set, s.addBreakpoint(b, asked.Condition, asked.HitCondition+asked.LogMessage))
	}
	return protocol.SetBreakpointsResponseBody{Breakpoints: set}, nil
}

func (s *session) setFunctionBreakpoints(a protocol.SetFunctionBreakpointsArguments) (any, error) {
	set := s.dropBreakpoints("")
	for _, asked := range a.Breakpoints {
		b := &breakpoint{locate: func(f *inspect.File) ([]inspect.Place, error) { return f.FunctionBreakpoints(asked.Name) }}
		set = append(set, s.addBreakpoint(b, asked.Condition, asked.HitCondition))
	}
	return protocol.SetFunctionBreakpointsResponseBody{Breakpoints: set}, nil
}

// dropBreakpoints removes those of a source, and returns an empty list for their successors.
func (s *session) dropBreakpoints(source string) []protocol.Breakpoint {
	inSource := func(b *breakpoint) bool { return b.source == source }
	s.breakpoints.all = slices.DeleteFunc(s.breakpoints.all, inSource)
	for at, list := range s.breakpoints.at {
		s.breakpoints.at[at] = slices.DeleteFunc(list, inSource)
	}
	return []protocol.Breakpoint{}
}

// addBreakpoint refuses one with any of the settings that it would otherwise have to ignore.
func (s *session) addBreakpoint(b *breakpoint, condition, unsupported string) protocol.Breakpoint {
	s.breakpoints.lastID++
	b.Id = s.breakpoints.lastID
	switch err := b.parseCondition(condition); {
	case err != nil:
		b.Message = err.Error()
	case unsupported != "":
		b.Message = "hit counts and log messages are not supported"
	case s.debuggee != nil && s.runner == nil:
		b.Message = errCannotRun.Error()
	default:
		b.Message = "no code is loaded yet"
		s.breakpoints.all = append(s.breakpoints.all, b)
		for _, binary := range s.breakpoints.binaries {
			s.plant(b, binary)
		}
	}
	return b.Breakpoint
}

// plant sets a breakpoint in one binary.
func (s *session) plant(b *breakpoint, binary *inspect.File) {
	places, err := b.locate(binary)
	if err != nil {
		if !b.Verified {
			b.Message = err.Error()
		}
		return
	}
	if s.breakpoints.at == nil {
		s.breakpoints.at = map[address][]*breakpoint{}
	}
	for _, place := range places {
		at := address{binary, place.Address}
		s.breakpoints.at[at] = append(s.breakpoints.at[at], b)
	}
	frame, depth := b.frameAt(address{binary, places[0].Address})
	if !b.Verified && depth >= 0 {
		b.Line = frame.Line - 1 + s.firstLine
	}
	b.Verified, b.Message = true, ""
}

// frameAt returns the frame that has a line's breakpoint at one of its addresses, and its depth or -1.
func (b *breakpoint) frameAt(at address) (frame inspect.Frame, depth int) {
	place, err := at.binary.At(at.inFile)
	if err != nil || b.source == "" {
		return inspect.Frame{}, -1
	}
	return frameOn(at.binary.Frames(place), b.source, b.line)
}

// meet sets the breakpoints in a binary, unless it has been met before.
func (s *session) meet(binary *inspect.File) {
	if slices.Contains(s.breakpoints.binaries, binary) {
		return
	}
	s.breakpoints.binaries = append(s.breakpoints.binaries, binary)
	for _, b := range s.breakpoints.all {
		pending := !b.Verified
		s.plant(b, binary)
		if pending {
			s.announce("breakpoint", protocol.BreakpointEventBody{Reason: "changed", Breakpoint: b.Breakpoint})
		}
	}
}

// hitsBreakpoint stops a wave that has come to a breakpoint with a lane that it is for.
func (s *session) hitsBreakpoint(wave int, now inspect.Stopped, at address) bool {
	hit := stop{reason: "breakpoint", wave: wave}
	for _, b := range s.breakpoints.at[at] {
		if b.wave != anyWave && b.wave != wave || activeLane(now, b.lane) == anyLane {
			continue
		}
		if b.source == "" {
			hit.reason = "function breakpoint"
		}
		if b.lane != anyLane {
			s.lane, hit.text = b.lane, fmt.Sprintf("breakpoint in lane %d", b.lane)
		}
		// The wave is shown on the outermost line that has a breakpoint, before the calls that start there.
		_, depth := b.frameAt(at)
		hit.hidden = max(hit.hidden, depth)
		hit.breakpoints = append(hit.breakpoints, b.Id)
	}
	if hit.breakpoints != nil {
		s.halt(hit)
	}
	return hit.breakpoints != nil
}

// activeLane returns the lane if it is active or, for anyLane, the first that is.
// Otherwise it returns anyLane. With no execution mask, all lanes are active.
func activeLane(wave inspect.Stopped, lane int) int {
	switch active := wave.Active(); {
	case active == nil || slices.Contains(active, lane):
		return max(lane, 0)
	case lane == anyLane && len(active) > 0:
		return active[0]
	}
	return anyLane
}
