package main

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/dwarfgen/dwarfgen/cmd/internal/flags"
	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/spell"
	"github.com/dwarfgen/dwarfgen/query"
)

func init() { commands = append(commands, addr2lineCommand) }

// addr2line prints lookup's answers as GNU addr2line does.
type addr2line struct {
	lookup
	addresses, functions, inlines, demangle, pretty, basenames bool
}

func addr2lineCommand() *cobra.Command {
	var a addr2line
	var path string
	cmd := &cobra.Command{
		Use:   "addr2line -e FILE [ADDR...]",
		Short: "Turn addresses into source lines, with the flags and text of GNU addr2line",
		Long: `Turn addresses into source lines, with the flags and text of GNU addr2line.

ADDR is hexadecimal, with or without 0x, or SYMBOL+OFFSET. With no ADDR, each line
of standard input is one.`,
		Example: "  dwarfgen addr2line -e blur.hsaco -fiC 1a10\n  dwarfgen addr2line -e app --arch sm_90 -fip saxpy+0x210",
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.run(cmd, path, args, &a)
		},
	}
	set := cmd.Flags()
	set.StringVarP(&path, "exe", "e", "a.out", "the binary `FILE`")
	set.BoolVarP(&a.addresses, "addresses", "a", false, "print each address first")
	set.BoolVarP(&a.functions, "functions", "f", false, "print the names of functions")
	set.BoolVarP(&a.inlines, "inlines", "i", false, "print the callers of inlined functions too")
	set.BoolVarP(&a.demangle, "demangle", "C", false, "demangle the names")
	set.BoolVarP(&a.pretty, "pretty-print", "p", false, "print one line for each frame")
	set.BoolVarP(&a.basenames, "basenames", "s", false, "leave out directories")
	flags.AddImages(cmd.Flags())
	return cmd
}

// asQuery spells for lookup what addr2line is given. Text that is neither a
// number nor a name is address 0: perf sends "," to mark the end of an answer.
func asQuery(text string) (query string, address uint64) {
	digits := strings.TrimPrefix(strings.ToLower(text), "0x")
	if address, err := strconv.ParseUint(digits, 16, 64); err == nil {
		return "0x" + digits, address
	}
	joined := strings.ReplaceAll(text, " + ", "+")
	if at := strings.LastIndexByte(joined, '+'); at > 0 {
		if _, err := spell.ParseNumber(joined[at+1:]); err == nil {
			return joined, 0
		}
	}
	if text != "" && (text[0] == '_' || text[0] == '$' || unicode.IsLetter(rune(text[0]))) {
		return text + "+0", 0
	}
	return "0", 0
}

func (*addr2line) Query(text string) string {
	query, _ := asQuery(text)
	return query
}

func (a *addr2line) Append(b []byte, text string, answer *query.Answer) []byte {
	at := answer.Code
	if a.addresses {
		_, address := asQuery(text)
		b = fmt.Appendf(b, "0x%0*x%s", 2*a.AddressSize(), cmp.Or(address, at.Address), a.separator(": "))
	}
	if len(at.Frames) == 0 {
		if a.functions {
			b = append(append(b, "??"...), a.separator(" ")...)
		}
		b = append(b, "??:0\n"...)
	}
	for i, frame := range at.Frames {
		if i > 0 && !a.inlines {
			break
		}
		if i > 0 && a.pretty {
			b = append(b, " (inlined by) "...)
		}
		// GNU's gives every frame the discriminator of the innermost.
		b = a.appendFrame(b, frame, at.Frames[0].Discriminator)
	}
	return b
}

// separator returns what stands in place of a line's end with --pretty-print.
func (a *addr2line) separator(pretty string) string {
	if a.pretty {
		return pretty
	}
	return "\n"
}

func (a *addr2line) appendFrame(b []byte, frame inspect.FrameDetail, discriminator int) []byte {
	if a.functions {
		name := cmp.Or(frame.LinkageName, frame.Function)
		if a.demangle && frame.LinkageName != "" {
			name = frame.Demangled()
		}
		b = append(spell.AppendPrintable(b, cmp.Or(name, "??")), a.separator(" at ")...)
	}
	file := frame.FileAsWritten()
	if a.basenames {
		file = file[strings.LastIndexByte(file, '/')+1:]
	}
	b = append(spell.AppendPrintable(b, cmp.Or(file, "??")), ':')
	if frame.Line == 0 {
		return append(b, "?\n"...)
	}
	b = strconv.AppendInt(b, int64(frame.Line), 10)
	if discriminator != 0 {
		b = fmt.Appendf(b, " (discriminator %d)", discriminator)
	}
	return append(b, '\n')
}
