package main

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dwarfgen/dwarfgen/cmd/internal/flags"
	"github.com/dwarfgen/dwarfgen/internal/spell"
	"github.com/dwarfgen/dwarfgen/query"
)

func init() { commands = append(commands, lookupCommand) }

func lookupCommand() *cobra.Command {
	var l lookup
	var asJSON bool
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
			if asJSON {
				return l.run(cmd, args[0], args[1:], query.JSON(l.flags.Demangle))
			}
			return l.run(cmd, args[0], args[1:], query.Text(l.flags.Demangle))
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one line of JSON for each query")
	l.flags.Register(cmd.Flags())
	return cmd
}

const (
	maxQueryBytes = 1 << 20 // of a line of standard input
	// readBytes of queries are asked for at once: about 12,000 addresses.
	readBytes = 128 << 10
)

// lookup is a run of the command lookup or addr2line.
type lookup struct {
	*query.Lookup
	flags flags.Lookup

	files   mappedFiles
	queries []string // that have been read and not yet answered
	failed  bool
	check   func(query string) error // if set, it refuses queries that the format lets pass
}

// run opens a file and answers each query, or with none each line of standard input.
func (l *lookup) run(cmd *cobra.Command, path string, queries []string, format query.Format) (err error) {
	if path == "-" && len(queries) == 0 {
		return wrongCallf("standard input cannot hold both the binary and the queries")
	}
	defer delayCollection()()
	defer l.files.guard(&err, debug.SetPanicOnFault(true))
	b, err := openBinary(cmd, path, l.files.read)
	if err != nil {
		return err
	}
	defer b.Close() //nolint:errcheck // only read
	if l.Lookup, err = b.Lookup(); err != nil {
		return err
	}
	l.LoadBias, l.AddressMask, l.queries = l.flags.LoadBias, l.flags.AddressMask, queries
	out := bufio.NewWriterSize(cmd.OutOrStdout(), 1<<16)
	flush := func() error { return l.answer(format, out, cmd.ErrOrStderr()) }
	if len(queries) == 0 {
		err = l.readLines(flushFirst{cmd.InOrStdin(), flush})
	}
	if err = cmp.Or(err, flush()); err == nil && l.failed {
		return errReported
	}
	return err
}

// delayCollection puts off the first garbage collection until the heap has 64 MiB. Nearly
// all that a lookup reads stays in use, so earlier ones only add a fifth to its time.
func delayCollection() (restore func()) {
	usual := debug.SetGCPercent(1600) // of the 4 MiB that the heap may have at first
	restore = func() { debug.SetGCPercent(usual) }
	runtime.AddCleanup(new([64]byte), func(restore func()) { restore() }, restore)
	return restore
}

// answer prints the answers to the queries so far.
func (l *lookup) answer(format query.Format, out *bufio.Writer, stderr io.Writer) error {
	if len(l.queries) == 0 {
		return nil
	}
	if err := l.files.checkUnchanged(); err != nil {
		return err
	}
	l.AskAll(l.queries, format, func(i int, text []byte, err error) {
		if err == nil && l.check != nil {
			err = l.check(l.queries[i])
		}
		if err != nil {
			l.failed = true
			_ = out.Flush() // keeps the two streams in order; a failure sticks
			fmt.Fprintf(stderr, "dwarfgen: %s: %s\n", spell.Printable(l.queries[i]), spell.Printable(err.Error()))
		}
		_, _ = out.Write(text)
	})
	l.queries = l.queries[:0]
	return cmp.Or(l.files.checkUnchanged(), out.Flush())
}

// flushFirst sends the answers so far before it waits for more queries, so
// that a profiler can keep the command running on a pair of pipes.
type flushFirst struct {
	io.Reader
	flush func() error
}

func (f flushFirst) Read(p []byte) (int, error) {
	if err := f.flush(); err != nil {
		return 0, err
	}
	return f.Reader.Read(p)
}

func (l *lookup) readLines(stdin io.Reader) error {
	lines := bufio.NewScanner(stdin)
	lines.Buffer(make([]byte, readBytes), maxQueryBytes)
	lines.Split(scanWholeLines)
	for lines.Scan() {
		text := lines.Text()
		l.queries = slices.Grow(l.queries, strings.Count(text, "\n")+1)
		for line := range strings.Lines(text) {
			l.queries = append(l.queries, strings.TrimSpace(strings.TrimPrefix(line, "\ufeff")))
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("a query is over the limit of %d bytes", maxQueryBytes)
	}
	return lines.Err()
}

// scanWholeLines makes one token of all the lines that have been read to their end.
// The queries then share one string, which stays in the cache while they are answered.
func scanWholeLines(data []byte, atEOF bool) (advance int, token []byte, err error) {
	if !atEOF {
		data = data[:bytes.LastIndexByte(data, '\n')+1]
	}
	if len(data) == 0 {
		return 0, nil, nil
	}
	return len(data), data, nil
}
