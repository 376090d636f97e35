package main

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

const (
	maxQueryBytes = 1 << 20 // of a line of standard input
	// readBytes of queries are asked for at once: about 25,000 addresses.
	readBytes = 256 << 10
	// maxHeldBytes bounds the answers that wait for their turn.
	maxHeldBytes     = 16 << 20
	usualAnswerBytes = 160
)

// dialect is how a command reads a query and prints its answer.
type dialect interface {
	addressOf(query string) (address uint64, ok bool)
	// appendAnswer appends what is printed for a query even if it fails.
	appendAnswer(b []byte, query string) ([]byte, error)
}

// batch is the queries that have been read and not yet answered.
type batch struct {
	dialect
	queries []string
	out     *bufio.Writer
	stderr  io.Writer
	failed  bool

	// These are kept for their memory.
	sorted  []addressQuery
	held    []byte
	answers []span // in held, by query; empty if it has none there
}

type addressQuery struct {
	address uint64
	index   int
}

type span struct{ start, end int }

// flushFirst sends the answers so far before it waits for more queries, so
// that a profiler can keep the command running on a pair of pipes.
type flushFirst struct {
	io.Reader
	batch *batch
}

func (f flushFirst) Read(p []byte) (int, error) {
	if err := f.batch.flush(); err != nil {
		return 0, err
	}
	return f.Reader.Read(p)
}

func (b *batch) readLines(stdin io.Reader) error {
	lines := bufio.NewScanner(flushFirst{stdin, b})
	lines.Buffer(make([]byte, readBytes), maxQueryBytes)
	for lines.Scan() {
		b.queries = append(b.queries, strings.TrimSpace(strings.TrimPrefix(lines.Text(), "\ufeff")))
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("a query is over the limit of %d bytes", maxQueryBytes)
	}
	return lines.Err()
}

// flush prints the answers, in the order of the queries.
func (b *batch) flush() error {
	b.answerAddresses()
	for i, query := range b.queries {
		text := b.held[b.answers[i].start:b.answers[i].end]
		if len(text) == 0 {
			var err error
			if text, err = b.appendAnswer(nil, query); err != nil {
				b.failed = true
				_ = b.out.Flush() // keeps the two streams in order; a failure sticks
				fmt.Fprintf(b.stderr, "dwarfgen: %s: %s\n", printable(query), printable(err.Error()))
			}
		}
		_, _ = b.out.Write(text)
	}
	b.queries = b.queries[:0]
	return b.out.Flush()
}

// answerAddresses fills held in the order of the addresses. A profile's samples
// are scattered, and in that order they spend most of their time on cache misses.
func (b *batch) answerAddresses() {
	b.sorted, b.held = slices.Grow(b.sorted[:0], len(b.queries)), slices.Grow(b.held[:0], min(usualAnswerBytes*len(b.queries), maxHeldBytes))
	b.answers = append(b.answers[:0], make([]span, len(b.queries))...)
	for i, query := range b.queries {
		if address, ok := b.addressOf(query); ok {
			b.sorted = append(b.sorted, addressQuery{address, i})
		}
	}
	slices.SortFunc(b.sorted, func(x, y addressQuery) int { return cmp.Compare(x.address, y.address) })
	// The queries are gathered and the answers scattered in loops of their own,
	// which are tight enough for the processor to overlap their cache misses.
	var gathered strings.Builder
	for _, q := range b.sorted {
		gathered.WriteString(b.queries[q.index])
		gathered.WriteByte('\n')
	}
	ends := make([]int, 0, len(b.sorted))
	for rest := gathered.String(); rest != "" && len(b.held) < maxHeldBytes; {
		var query string
		query, rest, _ = strings.Cut(rest, "\n")
		if held, err := b.appendAnswer(b.held, query); err == nil {
			b.held = held
		}
		ends = append(ends, len(b.held))
	}
	start := 0
	for i, end := range ends {
		b.answers[b.sorted[i].index] = span{start, end}
		start = end
	}
}
