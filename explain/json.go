package explain

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/dwarfgen/dwarfgen/dump"
	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/crash"
	"github.com/dwarfgen/dwarfgen/internal/spell"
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
	findingsJSON
}

type stackJSON struct {
	Lanes      []int        `json:"lanes"`
	Frames     []frameJSON  `json:"frames"`
	Incomplete string       `json:"incomplete,omitempty"`
	Waiting    *waitingJSON `json:"waiting,omitempty"`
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
	Lane   *int   `json:"lane"`
	Status string `json:"status"`
	Value  any    `json:"value"`
	Text   string `json:"text"`
	Reason string `json:"reason,omitempty"`
}

// WriteJSON writes the report of every group that is chosen, each as one object on a line.
func (c *Crash) WriteJSON(w io.Writer, choice Choice) error {
	choice.All = true
	return c.Explain(choice, func(r *Report) error {
		if r.job != nil && c.options.Warn != nil {
			for _, unread := range r.job.Unread {
				c.options.Warn(errors.New("not read: " + spell.Printable(unread.Error())))
			}
		}
		return r.WriteJSON(w)
	})
}

// WriteJSON writes the report as one object on a line.
func (r *Report) WriteJSON(w io.Writer) error {
	out := explanationJSON{
		Target: r.Target.String(), Processor: r.Target.Processor(),
		Causes: crash.Causes(r.Stop, r.Exception), AMDCauses: r.Causes.AMDNames(), Unconfirmed: r.Unconfirmed.Names(), TrapID: r.TrapID,
		PC: fmt.Sprintf("%#x", r.PC), Kernel: r.Place.Kernel, Approximate: r.Approximate(),
		Active: r.Active, stackJSON: r.stackJSON(r.Evaluation),
		Globals: variablesJSON(r.Globals, r.Lanes), Notes: append([]string{}, r.Notes...),
	}
	if r.Place.Kernel != "" {
		out.Offset = fmt.Sprintf("%#x", r.Place.Offset)
	}
	for _, other := range r.Others {
		stack := r.stackJSON(other)
		stack.Waiting = r.waitingJSON(r.waitOfOther(other))
		out.Others = append(out.Others, stack)
	}
	if r.group != nil {
		w := r.group[0]
		out.groupJSON = &groupJSON{r.count, numbersOf(r.group), w.Name, w.Block, r.threads()}
		out.Approximate = out.Approximate || isUnplaced(w)
		if name, offset, known := placeWithoutCode(w, r.PC); known && out.Kernel == "" {
			out.Kernel, out.Offset = name, fmt.Sprintf("%#x", offset)
		}
	}
	if r.reported != nil {
		e := r.reported.Errors[0]
		out.groupJSON = &groupJSON{Numbers: []int{}, Block: e.Block}
		if e.Thread != nil {
			out.Threads = []dump.Index{*e.Thread}
		}
	}
	if r.fault != nil && out.Incomplete == "" {
		out.Incomplete = r.fault.RanOn
	}
	out.Waiting, out.findingsJSON = r.waitingJSON(r.waiting), r.findingsJSON()
	return encode(w, out)
}

func encode(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

func (r *Report) stackJSON(e inspect.Evaluation) stackJSON {
	stack := stackJSON{Lanes: append([]int{}, e.Lanes...), Frames: []frameJSON{}}
	if e.Incomplete != nil {
		stack.Incomplete = e.Incomplete.Error()
	}
	for _, f := range e.Frames {
		frame := frameJSON{
			Function: f.Function, File: f.File, Line: f.Line, Column: f.Column,
			PC: fmt.Sprintf("%#x", f.PC), Inlined: f.Inlined, Variables: variablesJSON(f.Variables, e.Lanes),
		}
		if r.names.demangle {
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
				Status: statusOf(value), Value: plainValue(value), Text: value.String(),
				Reason: whyUnavailable(value),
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

// plainValue returns what encodes as the value. Numbers keep all their digits.
func plainValue(v inspect.Value) any {
	switch v.Kind {
	case inspect.KindMissing:
		return nil
	case inspect.KindArray:
		elements := make([]any, len(v.Parts))
		for i, element := range v.Parts {
			elements[i] = plainValue(element)
		}
		return elements
	case inspect.KindStruct:
		return membersJSON(v.Parts)
	case inspect.KindSigned, inspect.KindUnsigned, inspect.KindFloat, inspect.KindBool:
		if json.Valid([]byte(v.Text)) { // NaN and the infinities are not
			return json.RawMessage(v.Text)
		}
	}
	return v.Text
}

// membersJSON keeps a struct's members in order. It names an anonymous one by its position, as "#1".
type membersJSON []inspect.Value

func (members membersJSON) MarshalJSON() ([]byte, error) {
	var text bytes.Buffer
	for i, m := range members {
		err := encode(&text, cmp.Or(m.Name, fmt.Sprintf("#%d", i)))
		text.WriteByte(':')
		if err := cmp.Or(err, encode(&text, plainValue(m))); err != nil {
			return nil, err
		}
		text.WriteByte(',')
	}
	return fmt.Appendf(nil, "{%s}", bytes.TrimSuffix(text.Bytes(), []byte(","))), nil
}
