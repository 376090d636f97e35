package main

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/dwarfgen/dwarfgen/dump"
	"github.com/dwarfgen/dwarfgen/inspect"
)

type explanationJSON struct {
	Target      string   `json:"target"`
	Processor   string   `json:"processor,omitempty"`
	Causes      []string `json:"causes"`
	AMDCauses   []string `json:"amd_causes,omitempty"`
	Unconfirmed []string `json:"unconfirmed_causes,omitempty"`
	TrapID      uint8    `json:"trap_id,omitempty"`
	PC          string   `json:"pc"`
	Kernel      string   `json:"kernel,omitempty"`
	Offset      string   `json:"offset,omitempty"`
	Approximate bool     `json:"approximate"`
	Active      []int    `json:"active_lanes"`
	stackJSON
	Globals []variableJSON `json:"globals"`
	Notes   []string       `json:"notes"`
	Others  []stackJSON    `json:"other_stacks,omitempty"`
	*groupJSON
}

type stackJSON struct {
	Lanes      []int       `json:"lanes"`
	Frames     []frameJSON `json:"frames"`
	Incomplete string      `json:"incomplete,omitempty"`
}

// groupJSON describes a dump's group of waves, and the one that is shown.
type groupJSON struct {
	Waves   int          `json:"waves"`
	Numbers []int        `json:"wave_numbers"`
	Name    string       `json:"wave_name"`
	Block   *dump.Index  `json:"block,omitempty"`
	Threads []dump.Index `json:"threads,omitempty"`
}

type frameJSON struct {
	Function  string         `json:"function"`
	File      string         `json:"file"`
	Line      int            `json:"line"`
	Column    int            `json:"column"`
	Variables []variableJSON `json:"variables"`
	PC        string         `json:"pc"`
	Inlined   bool           `json:"inlined"`
	Qualified string         `json:"qualified_name,omitempty"`
}

type variableJSON struct {
	Name      string      `json:"name"`
	Type      string      `json:"type"`
	Parameter bool        `json:"parameter"`
	Values    []valueJSON `json:"values"`
}

type valueJSON struct {
	Lane   *int            `json:"lane"`
	Status string          `json:"status"`
	Value  json.RawMessage `json:"value"`
	Text   string          `json:"text"`
	Reason string          `json:"reason,omitempty"`
}

func (p *explanationPrinter) printJSON(x report) error {
	out := explanationJSON{
		Target: x.Target.String(), Processor: x.Target.Processor(),
		Causes: causes(x.Stop, x.Exception), AMDCauses: x.Causes.AMDNames(), Unconfirmed: x.Unconfirmed.Names(), TrapID: x.TrapID,
		PC: fmt.Sprintf("%#x", x.PC), Kernel: x.Place.Kernel, Approximate: x.Approximate(),
		Active: x.Active, stackJSON: p.stackJSON(x.Evaluation),
		Globals: variablesJSON(x.Globals, x.Lanes), Notes: append([]string{}, x.Notes...),
	}
	if x.Place.Kernel != "" {
		out.Offset = fmt.Sprintf("%#x", x.Place.Offset)
	}
	for _, other := range x.Others {
		out.Others = append(out.Others, p.stackJSON(other))
	}
	if x.group != nil {
		w := x.group[0]
		out.groupJSON = &groupJSON{len(x.group), waveNumbers(x.group), w.Name, w.Block, threadsOf(w, x.Lanes)}
	}
	encoder := json.NewEncoder(p.out)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(out)
}

func (p *explanationPrinter) stackJSON(e inspect.Evaluation) stackJSON {
	stack := stackJSON{Lanes: append([]int{}, e.Lanes...), Frames: []frameJSON{}}
	if e.Incomplete != nil {
		stack.Incomplete = e.Incomplete.Error()
	}
	for _, f := range e.Frames {
		frame := frameJSON{
			Function: f.Function, File: f.File, Line: f.Line, Column: f.Column,
			PC: fmt.Sprintf("%#x", f.PC), Inlined: f.Inlined, Variables: variablesJSON(f.Variables, e.Lanes),
		}
		if p.demangle {
			frame.Function = f.Demangled()
		} else if f.Qualified() != f.Function {
			frame.Qualified = f.Qualified()
		}
		stack.Frames = append(stack.Frames, frame)
	}
	return stack
}

func variablesJSON(variables []inspect.Variable, lanes []int) []variableJSON {
	list := make([]variableJSON, len(variables))
	for i, v := range variables {
		list[i] = variableJSON{v.Name, v.Type, v.Parameter, make([]valueJSON, len(v.Values))}
		for j, value := range v.Values {
			list[i].Values[j] = valueJSON{
				Status: statusOf(value), Value: appendValueJSON(nil, value), Text: value.String(),
				Reason: whyUnavailable(v.Values[j : j+1]),
			}
			if j < len(lanes) {
				list[i].Values[j].Lane = &lanes[j]
			}
		}
	}
	return list
}

func statusOf(v inspect.Value) string {
	switch {
	case errors.Is(v.Err, inspect.ErrOptimisedOut):
		return "optimised out"
	case v.Err != nil:
		return "unavailable"
	case v.Omitted > 0:
		return "partial"
	}
	for _, part := range v.Parts {
		if statusOf(part) != "ok" {
			return "partial"
		}
	}
	return "ok"
}

// appendValueJSON writes numbers with all their digits, and members in order.
func appendValueJSON(b []byte, v inspect.Value) []byte {
	switch v.Kind {
	case inspect.KindMissing:
		return append(b, "null"...)
	case inspect.KindArray:
		b = append(b, '[')
		for i, element := range v.Parts {
			b = appendValueJSON(appendComma(b, i), element)
		}
		return append(b, ']')
	case inspect.KindStruct:
		return appendMembersJSON(b, v.Parts)
	case inspect.KindSigned, inspect.KindUnsigned, inspect.KindFloat, inspect.KindBool:
		if json.Valid([]byte(v.Text)) { // NaN and the infinities are not
			return append(b, v.Text...)
		}
	}
	return appendJSONString(b, v.Text)
}

// appendMembersJSON names an anonymous member by its position, as "#1".
func appendMembersJSON(b []byte, members []inspect.Value) []byte {
	b = append(b, '{')
	for i, m := range members {
		if m.Name == "" {
			m.Name = fmt.Sprintf("#%d", i)
		}
		b = appendValueJSON(append(appendJSONString(appendComma(b, i), m.Name), ':'), m)
	}
	return append(b, '}')
}
