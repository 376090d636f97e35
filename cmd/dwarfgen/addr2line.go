package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/dwarfgen/dwarfgen/cmd/internal/flags"
	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/lazy"
	"github.com/dwarfgen/dwarfgen/internal/limit"
	"github.com/dwarfgen/dwarfgen/internal/spell"
	"github.com/dwarfgen/dwarfgen/query"
)

func init() { commands = append(commands, addr2lineCommand) }

// addr2line prints lookup's answers as GNU addr2line does.
type addr2line struct {
	lookup
	addresses, functions, inlines, demangle, pretty, basenames bool

	path, section, style, format string
}

func addr2lineCommand() *cobra.Command {
	var a addr2line
	cmd := &cobra.Command{
		Use:   "addr2line -e FILE [ADDR...]",
		Short: "Turn addresses into source lines, with the flags and text of GNU addr2line",
		Long: `Turn addresses into source lines, with the flags and text of GNU addr2line.

ADDR is hexadecimal, with or without 0x, or SYMBOL+OFFSET. With no ADDR, each line
of standard input is one. @FILE stands for the flags and addresses in that file.`,
		Version: version(),
		Example: "  dwarfgen addr2line -e blur.hsaco -fiC 1a10\n  dwarfgen addr2line -e app --arch sm_90 -fip saxpy+0x210",
		RunE: func(cmd *cobra.Command, args []string) error {
			args, err := expandOptionFiles(cmd, args)
			if err := cmp.Or(err, a.checkFlags()); err != nil {
				return err
			}
			a.check = a.checkQuery
			return a.run(cmd, a.path, args, &a)
		},
	}
	set := cmd.Flags()
	set.StringVarP(&a.path, "exe", "e", "a.out", "the binary `FILE`")
	set.BoolVarP(&a.addresses, "addresses", "a", false, "print each address first")
	set.BoolVarP(&a.functions, "functions", "f", false, "print the names of functions")
	set.BoolVarP(&a.inlines, "inlines", "i", false, "print the callers of inlined functions too")
	set.StringVarP(&a.style, "demangle", "C", "none", "demangle the names; `STYLE` may be any of GNU's")
	set.Lookup("demangle").NoOptDefVal = "auto"
	set.StringVarP(&a.section, "section", "j", "", "take each ADDR for an offset into the section `NAME`")
	set.StringVarP(&a.format, "target", "b", "elf", "the file's format `BFDNAME`, which must be one of ELF's")
	set.BoolP("recurse-limit", "R", false, "has no effect: demangling is always bounded")
	set.BoolP("no-recurse-limit", "r", false, "has no effect either")
	set.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		return pflag.NormalizedName(strings.Replace(name, "recursion-limit", "recurse-limit", 1))
	})
	set.BoolVarP(&a.pretty, "pretty-print", "p", false, "print one line for each frame")
	set.BoolVarP(&a.basenames, "basenames", "s", false, "leave out directories")
	flags.AddImages(cmd.Flags())
	return cmd
}

// optionWord matches a word of a file of options, which quotes may hold together.
var optionWord = lazy.Regexp(`"([^"]*)"|'([^']*)'|(\S+)`)

// expandOptionFiles reads the flags in each @FILE, and returns the addresses with those that it holds.
func expandOptionFiles(cmd *cobra.Command, args []string) (addresses []string, err error) {
	for _, arg := range args {
		path, isFile := strings.CutPrefix(arg, "@")
		if !isFile {
			addresses = append(addresses, arg)
			continue
		}
		text, err := readOptionFile(path)
		if err != nil {
			return nil, err
		}
		var words []string
		for _, match := range optionWord().FindAllStringSubmatch(strings.TrimPrefix(string(text), "\ufeff"), -1) {
			words = append(words, match[1]+match[2]+match[3])
		}
		if err := cmd.Flags().Parse(words); err != nil {
			return nil, wrongCallf("%s: %v", path, err)
		}
		addresses = append(addresses, cmd.Flags().Args()...)
	}
	return addresses, nil
}

func readOptionFile(path string) ([]byte, error) {
	const mostBytes = 64 << 20
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close() //nolint:errcheck // only read
	return limit.ReadAll(file, mostBytes)
}

// demanglingStyles says which of GNU's styles cover the names of C++ or Rust.
var demanglingStyles = map[string]bool{
	"auto": true, "gnu-v3": true, "rust": true, "true": true, "java": false, "gnat": false, "dlang": false, "none": false, "false": false,
}

func (a *addr2line) checkFlags() error {
	demangle, isKnown := demanglingStyles[a.style]
	a.demangle = demangle
	switch {
	case !isKnown:
		return wrongCallf("--demangle: unknown style %q", a.style)
	case !strings.HasPrefix(a.format, "elf"):
		return wrongCallf("--target: %q is not a format of ELF's, and no other is read", a.format)
	}
	return nil
}

// nowhere is asked in place of text that names no place. Address 0 would not do, since many kernels start there.
const nowhere = "0xffffffffffffffff"

var errNotAddress = errors.New("it is not a hexadecimal address, nor a symbol with or without an offset")

// parse spells for lookup what addr2line is given. If that is a number, it returns it too.
func (a *addr2line) parse(text string) (query string, number uint64, isNumber bool, err error) {
	if text == "" || text == "," { // perf sends these to mark the end of an answer
		return nowhere, 0, true, nil
	}
	// An address may be copied from a listing, with what follows it there.
	digits := strings.TrimPrefix(strings.TrimPrefix(text, "0x"), "0X")
	if end := strings.IndexAny(digits, ":, \t"); end > 0 && !strings.Contains(digits, "::") && !strings.Contains(digits, " + ") {
		digits = digits[:end]
	}
	number, err = strconv.ParseUint(digits, 16, 64)
	switch first, _ := utf8.DecodeRuneInString(text); {
	case err == nil && a.section != "":
		return a.section + "+0x" + digits, number, true, nil
	case err == nil:
		return "0x" + digits, number, true, nil
	case !unicode.IsLetter(first) && !strings.ContainsRune("_$.(", first):
		return nowhere, 0, true, errNotAddress
	}
	joined := strings.ReplaceAll(text, " + ", "+")
	if at := strings.LastIndexByte(joined, '+'); at > 0 {
		if _, err := spell.ParseNumber(joined[at+1:]); err == nil {
			return joined, 0, false, nil
		}
	}
	return text + "+0", 0, false, nil
}

func (a *addr2line) Query(text string) string {
	query, _, _, _ := a.parse(text)
	return query
}

func (a *addr2line) checkQuery(text string) error {
	_, _, _, err := a.parse(text)
	return err
}

func (a *addr2line) Append(b []byte, text string, answer *query.Answer) []byte {
	at := answer.Code
	if a.addresses {
		_, address, isNumber, _ := a.parse(text)
		if !isNumber {
			address = at.Address
		}
		b = fmt.Appendf(b, "0x%0*x%s", 2*a.AddressSize(), address, a.separator(": "))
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
