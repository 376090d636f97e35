package dap

import (
	"cmp"
	"fmt"
	"slices"

	protocol "github.com/google/go-dap"

	"github.com/dwarfgen/dwarfgen/dump"
	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/crash"
	"github.com/dwarfgen/dwarfgen/target"
)

// This file shows what explain finds out about a dump's wave, beyond its frames.

// reportOf returns nil unless the debuggee is a dump, and the wave can be described.
func (s *session) reportOf(wave int) *report {
	if d, ok := s.debuggee.(*crashDump); ok {
		return d.report(wave)
	}
	return nil
}

// account returns the lines that explain prints above a wave's frames.
func (s *session) account(wave int) (lines []string) {
	notes := crash.Notes(s.debuggee.Stopped(wave))
	if r := s.reportOf(wave); r != nil {
		lines, notes = slices.Insert(r.Findings(), 0, r.Headline()), r.Notes
	}
	if d, ok := s.debuggee.(*crashDump); ok {
		notes = slices.Concat(notes, d.Notes())
	}
	for _, note := range notes {
		lines = append(lines, "note: "+note)
	}
	return lines
}

// reportScopes returns the scopes that only a dump has. They are the same in each frame.
func (s *session) reportScopes(v *view) (scopes []protocol.Scope) {
	if v.report == nil {
		return nil
	}
	scopes = append(scopes, protocol.Scope{Name: "Why it stopped", VariablesReference: s.fixedList(numbered(s.account(v.wave)))})
	if launch := v.report.launch; launch != nil {
		scopes = append(scopes, protocol.Scope{Name: "Launch", VariablesReference: s.fixedList(listLaunch(v, launch))})
	}
	return scopes
}

func (s *session) fixedList(list []protocol.Variable) int {
	return s.children.add(func(protocol.VariablesArguments) []protocol.Variable { return list })
}

func numbered(lines []string) (list []protocol.Variable) {
	for i, line := range lines {
		list = append(list, protocol.Variable{Name: fmt.Sprint(i + 1), Value: line})
	}
	return list
}

func listLaunch(v *view, l *crash.Launch) (list []protocol.Variable) {
	add := func(name string, value any, known bool) {
		if known {
			list = append(list, protocol.Variable{Name: name, Value: fmt.Sprint(value)})
		}
	}
	add("kernel", inspect.Demangle(l.Kernel), l.Kernel != "")
	add("gridDim", l.Grid, l.Grid != dump.Index{})
	add("blockDim", l.Block, l.Block != dump.Index{})
	add("clusterDim", l.Cluster, l.Cluster[0]*l.Cluster[1]*l.Cluster[2] > 1)
	add("shared bytes", l.SharedBytes, l.SharedBytes > 0)
	for i, a := range l.Arguments {
		name := fmt.Sprintf("argument %s", padded(uint64(i), uint64(len(l.Arguments)-1)))
		switch {
		case l.Unsplit:
			name = "the arguments' words"
		case a.Name != "":
			name += " (" + a.Name + ")"
		}
		argument := protocol.Variable{Name: name, Value: a.Text, Type: a.Type}
		if address, isPointer := a.Pointers(-1)[a.Offset]; isPointer && !l.Unsplit {
			argument.MemoryReference = memoryPlace{target.Global, address, v.wave, v.firstLane()}.reference()
		}
		list = append(list, argument)
	}
	return list
}

// addFindings says in a lane's entry what the lane accessed when the wave faulted, or what it waits for.
func (v *view) addFindings(entry *protocol.Variable, lane int) {
	if v.report == nil {
		return
	}
	for _, wait := range v.report.wave.Waits {
		if wait.Lanes == 0 || wait.Lanes>>lane&1 != 0 {
			entry.Value += "; waits at " + waitName(wait)
		}
	}
	fault := v.report.fault
	if fault == nil || fault.Access == nil {
		return
	}
	access := fault.Access
	if at := slices.IndexFunc(access.Addresses, func(a crash.Address) bool { return a.Lane == lane }); at >= 0 {
		address := access.Addresses[at].Address
		entry.Value += fmt.Sprintf("; %s at %#x", access.Kind, address)
		entry.MemoryReference = memoryPlace{cmp.Or(access.Space, target.Global), address, v.wave, lane}.reference()
	}
	if slices.Contains(access.Suspects, lane) {
		entry.Value += ", which is bad"
	}
}

// waitName spells a wait as what lanes wait at.
func waitName(w crash.Wait) string {
	switch {
	case w.Kind == crash.Barrier && w.Number >= 0:
		return fmt.Sprint("barrier ", w.Number)
	case w.Kind == crash.MBarrier:
		return "an mbarrier"
	case w.Kind == crash.Poll:
		return "a loop that polls memory"
	}
	return "a " + w.Kind
}
