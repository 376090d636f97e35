package main

import (
	"bufio"
	"cmp"
	"errors"
	"os"
	"runtime/debug"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dwarfgen/dwarfgen/cmd/internal/flags"
	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/target"
)

func init() { commands = append(commands, lookupCommand) }

func lookupCommand() *cobra.Command {
	var l lookup
	cmd := &cobra.Command{
		Use:   "lookup FILE [WHERE...]",
		Short: "Turn addresses into source lines, and lines into addresses",
		Long: `Turn addresses into source lines, and lines into addresses. WHERE is one of

  ADDR           the inline chain there, innermost frame first
  KERNEL+OFFSET  the same, for kernels that share an address
  FILE:LINE      the addresses where a breakpoint on that line belongs
  FUNCTION       the end of its prologue, and the start of each inlined call

A name may be mangled, demangled, or as in the source.

Numbers are decimal, or hexadecimal after 0x. With no WHERE, each line of
standard input is one.`,
		Example: "  dwarfgen lookup blur.hsaco 0x1a10 blur+0x40 stencil.cl:5 blur\n" +
			"  dwarfgen lookup blur.hsaco --json --load-bias 0x7f3a00000000 < samples.txt",
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			l.masked = cmd.Flags().Changed("address-mask")
			return l.run(cmd, args[0], args[1:], &l)
		},
	}
	cmd.Flags().BoolVar(&l.format.json, "json", false, "print one line of JSON for each query")
	cmd.Flags().BoolVar(&l.format.demangle, "demangle", false, "print qualified, demangled names")
	cmd.Flags().Var((*numberFlag)(&l.bias), "load-bias", "what was added to the file's addresses when it was loaded")
	cmd.Flags().Var((*numberFlag)(&l.mask), "address-mask", "the bits that the process's addresses use; the others tag an address space")
	addImageFlags(cmd)
	return cmd
}

// numberFlag is a flag that holds a number written as in a query.
type numberFlag uint64

func (n *numberFlag) String() string { return strconv.FormatUint(uint64(*n), 10) }
func (n *numberFlag) Type() string   { return "number" }

func (n *numberFlag) Set(text string) error {
	value, err := flags.ParseNumber(text)
	*n = numberFlag(value)
	return err
}

type lookup struct {
	binaries *binaries
	file     *inspect.File // the image being asked
	bias     uint64
	mask     target.AddressMask
	masked   bool

	format answerFormat
	answer answer                // to the last query
	frames []inspect.FrameDetail // of all its places, kept for their memory
}

// run opens a file and answers each query, or with none each line of standard input.
func (l *lookup) run(cmd *cobra.Command, path string, queries []string, d dialect) (err error) {
	if path == "-" && len(queries) == 0 {
		return wrongCallf("standard input cannot hold both the binary and the queries")
	}
	if os.Getenv("GOGC") == "" { // nearly all that is read stays in use, so collecting often only costs time
		defer debug.SetGCPercent(debug.SetGCPercent(400))
	}
	if l.binaries, err = openBinaries(cmd, path, false); err != nil {
		return err
	}
	defer l.binaries.close()
	l.binaries.options.SymbolsSuffice, l.binaries.options.Map = true, true
	if len(l.binaries.images) == 1 {
		if l.file, err = l.binaries.load(0); err != nil {
			return err
		}
	}
	b := &batch{dialect: d, queries: queries, out: bufio.NewWriterSize(cmd.OutOrStdout(), 1<<16), stderr: cmd.ErrOrStderr()}
	if len(queries) == 0 {
		err = b.readLines(cmd.InOrStdin())
	}
	if err = cmp.Or(err, b.flush()); err == nil && b.failed {
		return errReported
	}
	return err
}

func (l *lookup) addressOf(query string) (address uint64, ok bool) {
	address, err := flags.ParseNumber(query)
	return address, err == nil
}

func (l *lookup) appendAnswer(b []byte, query string) ([]byte, error) {
	if query == "" {
		return b, nil
	}
	a := l.ask(query)
	return l.format.append(b, a), a.err
}

// ask returns an answer that is valid until the next call.
func (l *lookup) ask(query string) *answer {
	a := &l.answer
	*a, l.frames = answer{query: query}, l.frames[:0]
	a.err = l.resolveInImages(a)
	return a
}

func (l *lookup) resolve(a *answer) error {
	if address, err := flags.ParseNumber(a.query); err == nil {
		return l.resolveAddress(a, address)
	} else if errors.Is(err, strconv.ErrRange) {
		return errors.New("the address does not fit in 64 bits")
	}
	if name, offset, ok := cutNumber(a.query, '+'); ok {
		at, err := l.file.In(name, offset)
		if err != nil {
			return err
		}
		a.code, err = l.describe(at)
		return err
	}
	if file, line, ok := cutNumber(a.query, ':'); ok {
		places, err := l.file.Breakpoints(file, int(min(line, 1<<31-1)))
		if err != nil {
			return err
		}
		return l.addStops(a, places...)
	}
	places, err := l.file.FunctionBreakpoints(a.query)
	if err != nil {
		return err
	}
	return l.addStops(a, places...)
}

// cutNumber splits a query that ends in a separator and a number.
func cutNumber(query string, separator byte) (before string, n uint64, ok bool) {
	i := strings.LastIndexByte(query, separator)
	if i <= 0 {
		return "", 0, false
	}
	n, err := flags.ParseNumber(query[i+1:])
	return query[:i], n, err == nil
}

func (l *lookup) resolveAddress(a *answer, address uint64) error {
	if l.masked {
		var id uint64
		id, address = l.mask.Unpack(address)
		name, holdsCode := spaceOfID(l.file.Target(), id)
		if a.space, a.untagged = name, address; !holdsCode {
			return nil
		}
	}
	at, err := l.file.At(address - l.bias)
	a.code = located{Place: at, frames: l.framesAt(at)}
	return err
}

func (l *lookup) framesAt(at inspect.Place) []inspect.FrameDetail {
	start := len(l.frames)
	l.frames = l.file.AppendFrameDetails(l.frames, at)
	return l.frames[start:]
}

// describe gives a place with the address that a running process has for it.
func (l *lookup) describe(at inspect.Place) (located, error) {
	var err error
	if at.Address += l.bias; l.masked {
		at.Address, err = l.mask.Pack(0, at.Address)
	}
	return located{Place: at, frames: l.framesAt(at)}, err
}

func (l *lookup) addStops(a *answer, places ...inspect.Place) error {
	for _, at := range places {
		stop, err := l.describe(at)
		if err != nil {
			return err
		}
		a.stops = append(a.stops, stop)
	}
	return nil
}
