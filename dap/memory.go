package dap

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	protocol "github.com/google/go-dap"

	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/lazy"
	"github.com/dwarfgen/dwarfgen/target"
)

const (
	maxMemoryRead = 1 << 20 // bytes in one reply
	// How many bytes the console's command shows: if it is not told, at most, and on a line.
	usualDump, maxDump, dumpLine = 64, 4096, 16
)

// memoryPlace is an address as a lane of a wave sees it.
type memoryPlace struct {
	space      target.Space
	address    uint64
	wave, lane int
}

var (
	// memoryAddress matches an address as a pointer's value spells it, and then what a memory reference adds.
	memoryAddress = lazy.Regexp(`^(?:(\w+)#)?(0[xX][[:xdigit:]]+|\d+)(?:\s*@\s*(\d+))?(?: in wave (\d{1,9}))?$`)
	// memoryCommand is what shows memory in an editor that has no view for it.
	memoryCommand = lazy.Regexp(`^memory\s+([^\s\[.@-].*?)(?:\s+(\d{1,9}))?$`)
)

// reference returns what the client names the place by.
func (p memoryPlace) reference() string {
	return fmt.Sprintf("%v#%#x@%d in wave %d", p.space, p.address, p.lane, p.wave)
}

// placeOf parses a match of memoryAddress. What it leaves out is that of a view.
func placeOf(match []string, v *view) (p memoryPlace, err error) {
	p.wave, p.lane = v.wave, v.firstLane()
	if match[3] != "" {
		if p.lane, err = parseLane(match[3], v.lanes); err != nil {
			return p, err
		}
	}
	if p.address, err = strconv.ParseUint(match[2], 0, 64); err != nil {
		return p, fmt.Errorf("%s is no address of 64 bits", match[2])
	}
	p.space, err = v.Target.ParseSpace(cmp.Or(match[1], "generic"))
	if err != nil && match[1] == "" {
		p.space, err = target.Global, nil
	}
	return p, err
}

// memoryOf returns where a quantity points or lies in a lane.
func (q quantity) memoryOf(lane int) (p memoryPlace, err error) {
	o, err := q.in(lane)
	if err == nil {
		p.wave, p.lane = q.frame.view.wave, lane
		p.space, p.address, err = o.Memory(lane)
	}
	return p, err
}

// readFrom fills as much of into as is known from a place on, and returns how much that is.
func (f *frame) readFrom(p memoryPlace, into []byte) (done int) {
	read := func(address uint64, part []byte) bool {
		// The frame knows where a generic address leads, but there is none without the code.
		state := f.view.State
		return state.ReadMemory(p.space, p.lane, address, part) || f.ReadMemory(p.space, p.lane, address, part) == nil ||
			f.Binary == nil && p.space == target.Generic && state.ReadMemory(target.Global, p.lane, address, part)
	}
	// A read is whole or nothing, so its size is halved until one succeeds.
	for size := len(into); size > 0 && done < len(into); {
		size = min(size, len(into)-done)
		if read(p.address+uint64(done), into[done:][:size]) {
			done += size
		} else {
			size /= 2
		}
	}
	return done
}

func (s *session) readMemory(a protocol.ReadMemoryArguments) (any, error) {
	match := memoryAddress().FindStringSubmatch(a.MemoryReference)
	if match == nil {
		return nil, fmt.Errorf("%q is no memory reference", a.MemoryReference)
	}
	if a.Count < 0 {
		return nil, errors.New("the count is negative")
	}
	wave := s.stop.wave
	if match[4] != "" {
		wave, _ = strconv.Atoi(match[4]) // it has nine digits at most
	}
	f, err := s.topFrame(wave)
	if err != nil {
		return nil, err
	}
	p, err := placeOf(match, f.view)
	if err != nil {
		return nil, err
	}
	p.address += uint64(a.Offset)
	data := make([]byte, min(a.Count, maxMemoryRead))
	n := f.readFrom(p, data)
	return protocol.ReadMemoryResponseBody{
		Address: fmt.Sprintf("%#x", p.address), Data: base64.StdEncoding.EncodeToString(data[:n]), UnreadableBytes: len(data) - n,
	}, nil
}

// showMemory answers the console's command, which names an address, or a pointer or another variable.
func (s *session) showMemory(f *frame, where, count string) (any, error) {
	p, err := s.placeNamed(f, where)
	if err != nil {
		return nil, err
	}
	size := usualDump
	if count != "" {
		size, _ = strconv.Atoi(count) // it has nine digits at most
	}
	if size < 1 || size > maxDump {
		return nil, fmt.Errorf("the console shows 1 to %d bytes at a time", maxDump)
	}
	data := make([]byte, size)
	n := f.readFrom(p, data)
	var lines []string
	for line := range slices.Chunk(data[:n], dumpLine) {
		lines = append(lines, fmt.Sprintf("%#x  % x", p.address+uint64(dumpLine*len(lines)), line))
	}
	if n < size {
		lines = append(lines, fmt.Sprintf("%v memory at %#x is not known", p.space, p.address+uint64(n)))
	}
	return protocol.EvaluateResponseBody{Result: strings.Join(lines, "\n"), MemoryReference: p.reference()}, nil
}

func (s *session) placeNamed(f *frame, where string) (memoryPlace, error) {
	if match := memoryAddress().FindStringSubmatch(where); match != nil && match[4] == "" {
		return placeOf(match, f.view)
	}
	path, lane, err := cutLane(where, f.view)
	if err != nil {
		return memoryPlace{}, err
	}
	if lane == anyLane {
		lane = f.view.firstLane()
	}
	q := quantity{frame: f, in: func(lane int) (inspect.Object, error) { return f.find(path, lane) }}
	return q.memoryOf(lane)
}
