package query

import (
	"cmp"
	"strconv"

	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/spell"
)

// Format is how [Lookup.AskAll] reads queries and writes their answers.
type Format interface {
	// Query spells what the user wrote as a query for [Lookup.Ask]. "" is not answered.
	Query(text string) string
	// Append appends the answer to what the user wrote, even if it is an error.
	Append(b []byte, text string, a *Answer) []byte
}

// Text returns the format of the command lookup: a line for the query, and one for each frame.
func Text(demangle bool) Format { return &answerFormat{demangle: demangle} }

// JSON returns the format of lookup --json: a line of JSON for each query.
func JSON(demangle bool) Format { return &answerFormat{json: true, demangle: demangle} }

// answerFormat appends answers by hand: in a batch, printing is most of the work.
type answerFormat struct {
	json, demangle bool
	// lastKernel was demangled to lastDemangled. Answers are made in the order of their addresses.
	lastKernel, lastDemangled string
}

func (*answerFormat) Query(text string) string { return text }

func (f *answerFormat) function(frame inspect.FrameDetail) string {
	if f.demangle {
		return frame.Demangled()
	}
	return frame.Function
}

func (f *answerFormat) kernel(name string) string {
	if !f.demangle {
		return name
	}
	if name != f.lastKernel {
		f.lastKernel, f.lastDemangled = name, inspect.Demangle(name)
	}
	return f.lastDemangled
}

func (f *answerFormat) Append(b []byte, _ string, a *Answer) []byte {
	if f.json {
		return f.appendJSON(b, a)
	}
	for _, stop := range a.Stops {
		b = spell.AppendHex(append(spell.AppendPrintable(b, a.Query), ' '), stop.Address)
		b = f.appendText(b, stop)
	}
	if a.Err != nil || a.Stops != nil {
		return b
	}
	b = spell.AppendPrintable(b, a.Query)
	if a.Space != "" {
		b = spell.AppendHex(append(append(append(b, ' '), a.Space...), '#'), a.Untagged)
	}
	return f.appendText(b, a.Code)
}

func (f *answerFormat) appendText(b []byte, at Located) []byte {
	if at.Kernel != "" {
		b = f.appendName(append(b, " in "...), f.kernel(at.Kernel))
		b = spell.AppendHex(append(b, '+'), at.Offset)
	}
	if at.Image != 0 {
		b = strconv.AppendInt(append(b, " of image "...), int64(at.Image), 10)
	}
	if len(at.Frames) == 0 {
		b = append(b, "\n  ??"...)
	}
	for _, frame := range at.Frames {
		b = f.appendName(append(b, "\n  "...), f.function(frame))
		b = f.appendName(append(b, " at "...), frame.File)
		b = strconv.AppendInt(append(b, ':'), int64(frame.Line), 10)
		b = strconv.AppendInt(append(b, ':'), int64(frame.Column), 10)
	}
	return append(b, '\n')
}

func (f *answerFormat) appendJSON(b []byte, a *Answer) []byte {
	b = spell.AppendJSON(append(b, `{"query": `...), a.Query)
	if a.Space != "" {
		b = spell.AppendJSON(append(b, `, "space": `...), a.Space)
		b = append(spell.AppendHex(append(b, `, "address": "`...), a.Untagged), '"')
	}
	if a.Err != nil {
		return append(spell.AppendJSON(append(b, `, "frames": [], "error": `...), a.Err.Error()), "}\n"...)
	}
	if a.Stops == nil {
		return append(f.appendJSONFrames(b, a.Code.Frames), "}\n"...)
	}
	b = append(f.appendJSONFrames(b, a.Stops[0].Frames), `, "addresses": [`...)
	for i, stop := range a.Stops {
		b = spell.AppendHex(append(appendComma(b, i), `{"address": "`...), stop.Address)
		b = f.appendName(append(b, `", "kernel": `...), f.kernel(stop.Kernel))
		b = append(spell.AppendHex(append(b, `, "offset": "`...), stop.Offset), '"')
		if stop.Image != 0 {
			b = strconv.AppendInt(append(b, `, "image": `...), int64(stop.Image), 10)
		}
		b = append(f.appendJSONFrames(b, stop.Frames), '}')
	}
	return append(b, "]}\n"...)
}

func (f *answerFormat) appendJSONFrames(b []byte, frames []inspect.FrameDetail) []byte {
	b = append(b, `, "frames": [`...)
	for i, frame := range frames {
		b = f.appendName(append(appendComma(b, i), `{"function": `...), f.function(frame))
		b = f.appendName(append(b, `, "file": `...), frame.File)
		b = strconv.AppendInt(append(b, `, "line": `...), int64(frame.Line), 10)
		b = strconv.AppendInt(append(b, `, "column": `...), int64(frame.Column), 10)
		if frame.LinkageName != "" {
			b = f.appendName(append(b, `, "linkage_name": `...), frame.LinkageName)
		}
		b = append(b, '}')
	}
	return append(b, ']')
}

func appendComma(b []byte, index int) []byte {
	if index > 0 {
		return append(b, ", "...)
	}
	return b
}

func (f *answerFormat) appendName(b []byte, name string) []byte {
	if f.json {
		return spell.AppendJSON(b, name)
	}
	return spell.AppendPrintable(b, cmp.Or(name, "??"))
}
