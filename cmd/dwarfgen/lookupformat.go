package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/target"
)

// located is a place and the inline chain there.
type located struct {
	inspect.Place
	frames []inspect.FrameDetail
	image  int // its number, for a stop in a file with several; else 0
}

// answer is what a query came to: code for an address, stops for a line or a name.
type answer struct {
	query    string
	space    string // of a tagged address; "" without a mask
	untagged uint64
	code     located
	stops    []located
	err      error
}

// spaceOfID names the address space that a tag stands for.
func spaceOfID(t target.Target, id uint64) (name string, holdsCode bool) {
	info := arch.Ref(t).Spec().SpaceOfNumber(id)
	if info == nil {
		return fmt.Sprintf("space %d", id), id == 0
	}
	space := target.Space(info.Space)
	return info.Names[0], space == target.Global || space == target.Generic || space == target.Constant
}

// answerFormat appends answers by hand: in a batch, printing is most of the work.
type answerFormat struct {
	json, demangle bool
	// lastKernel was demangled to lastDemangled. Answers are made in the order of their addresses.
	lastKernel, lastDemangled string
}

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

func (f *answerFormat) append(b []byte, a *answer) []byte {
	if f.json {
		return f.appendJSON(b, a)
	}
	for _, stop := range a.stops {
		b = appendHex(append(appendPrintable(b, a.query), ' '), stop.Address)
		b = f.appendText(b, stop)
	}
	if a.err != nil || a.stops != nil {
		return b
	}
	b = appendPrintable(b, a.query)
	if a.space != "" {
		b = appendHex(append(append(append(b, ' '), a.space...), '#'), a.untagged)
	}
	return f.appendText(b, a.code)
}

func (f *answerFormat) appendText(b []byte, at located) []byte {
	if at.Kernel != "" {
		b = f.appendName(append(b, " in "...), f.kernel(at.Kernel))
		b = appendHex(append(b, '+'), at.Offset)
	}
	if at.image != 0 {
		b = strconv.AppendInt(append(b, " of image "...), int64(at.image), 10)
	}
	if len(at.frames) == 0 {
		b = append(b, "\n  ??"...)
	}
	for _, frame := range at.frames {
		b = f.appendName(append(b, "\n  "...), f.function(frame))
		b = f.appendName(append(b, " at "...), frame.File)
		b = strconv.AppendInt(append(b, ':'), int64(frame.Line), 10)
		b = strconv.AppendInt(append(b, ':'), int64(frame.Column), 10)
	}
	return append(b, '\n')
}

func (f *answerFormat) appendJSON(b []byte, a *answer) []byte {
	b = appendJSONString(append(b, `{"query": `...), a.query)
	if a.space != "" {
		b = appendJSONString(append(b, `, "space": `...), a.space)
		b = append(appendHex(append(b, `, "address": "`...), a.untagged), '"')
	}
	if a.err != nil {
		return append(appendJSONString(append(b, `, "frames": [], "error": `...), a.err.Error()), "}\n"...)
	}
	if a.stops == nil {
		return append(f.appendJSONFrames(b, a.code.frames), "}\n"...)
	}
	b = append(f.appendJSONFrames(b, a.stops[0].frames), `, "addresses": [`...)
	for i, stop := range a.stops {
		b = appendHex(append(appendComma(b, i), `{"address": "`...), stop.Address)
		b = f.appendName(append(b, `", "kernel": `...), f.kernel(stop.Kernel))
		b = append(appendHex(append(b, `, "offset": "`...), stop.Offset), '"')
		if stop.image != 0 {
			b = strconv.AppendInt(append(b, `, "image": `...), int64(stop.image), 10)
		}
		b = append(f.appendJSONFrames(b, stop.frames), '}')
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

func (f *answerFormat) appendName(b []byte, name string) []byte {
	if f.json {
		return appendJSONString(b, name)
	}
	return appendPrintable(b, cmp.Or(name, "??"))
}

func appendComma(b []byte, index int) []byte {
	if index > 0 {
		return append(b, ", "...)
	}
	return b
}

func appendHex(b []byte, n uint64) []byte { return strconv.AppendUint(append(b, "0x"...), n, 16) }

func appendJSONString(b []byte, s string) []byte {
	if isPlain(s) {
		return append(append(append(b, '"'), s...), '"')
	}
	quoted, _ := json.Marshal(s) // a string always can be
	return append(b, quoted...)
}

func appendPrintable(b []byte, s string) []byte {
	if isPlain(s) {
		return append(b, s...)
	}
	return append(b, printable(s)...)
}

// isPlain reports whether text needs no escape in any output, as nearly all does not.
func isPlain(s string) bool {
	for _, c := range []byte(s) {
		if c < ' ' || c > '~' || c == '"' || c == '\\' {
			return false
		}
	}
	return true
}

// printable quotes text from a binary that a terminal would act on.
func printable(s string) string {
	if strings.ContainsFunc(s, func(r rune) bool { return r == utf8.RuneError || !strconv.IsPrint(r) }) {
		return strconv.Quote(s)
	}
	return s
}
