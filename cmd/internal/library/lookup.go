package library

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/pflag"

	"github.com/dwarfgen/dwarfgen/cmd/internal/flags"
	"github.com/dwarfgen/dwarfgen/query"
)

// A session is a binary that stays open between lookups, under a name that the
// caller chose. Every call says again what to open, so a forked child, which has
// none of its parent's sessions, needs nothing more.
type session struct {
	sync.Mutex
	opened string // the FILE and the flags that chose its images
	binary *query.Binary
	lookup *query.Lookup
	warn   func(error) // of the call in progress
}

var sessions sync.Map // from a name to its *session

// lookup answers the arguments after FILE, and then each line of the input "queries".
func (q *request) lookup() error {
	var options flags.Lookup
	var name string
	var isPacked bool
	set, err := q.parse(func(set *pflag.FlagSet) {
		options.Register(set)
		set.BoolVar(&isPacked, "packed", false, "answer as packedAnswers says")
		set.StringVar(&name, "session", "", "keep FILE open under this name, until the command close")
	})
	if err != nil {
		return err
	}
	if set.NArg() == 0 {
		return flags.WrongCallf("lookup needs a FILE")
	}
	s, streams := new(session), q.streams()
	if name == "" {
		defer s.close()
	} else {
		known, _ := sessions.LoadOrStore(name, s)
		s, _ = known.(*session)
	}
	s.Lock()
	defer s.Unlock()
	s.warn = q.warn
	defer func() { s.warn = nil }() // it holds on to the request and its output

	path := set.Arg(0)
	data, isInMemory := q.inputs[path]
	opened := fmt.Sprintf("%q %d %q %q %q", path, len(data), set.Lookup("arch").Value, set.Lookup("image").Value, set.Lookup("debug-dir").Value)
	if s.opened != opened {
		if isInMemory && name != "" {
			streams[path] = bytes.NewReader(bytes.Clone(data))
		}
		if err := s.open(set, streams); err != nil {
			return err
		}
		s.opened = opened
	}
	lines := string(q.inputs["queries"])
	queries := slices.Grow(set.Args()[1:], strings.Count(lines, "\n")+1)
	for line := range strings.Lines(lines) {
		queries = append(queries, strings.TrimSpace(line))
	}
	s.lookup.LoadBias, s.lookup.AddressMask = options.LoadBias, options.AddressMask
	if isPacked {
		packed := newPackedAnswers(options.Demangle, len(queries))
		s.lookup.AskAll(queries, packed, packed.add)
		packed.writeTo(&q.out)
		return nil
	}
	s.lookup.AskAll(queries, query.JSON(options.Demangle), func(_ int, text []byte, _ error) { q.out.Write(text) }) // the text has the error
	return nil
}

func (s *session) open(set *pflag.FlagSet, streams flags.Streams) (err error) {
	s.close()
	s.binary, err = flags.OpenBinary(set, set.Arg(0), streams, query.Options{Warn: func(warning error) { s.warn(warning) }})
	if err == nil {
		s.lookup, err = s.binary.Lookup()
	}
	if err != nil {
		s.close()
	}
	return err
}

func (s *session) close() {
	if s.binary != nil {
		_ = s.binary.Close() // it was only read
	}
	s.opened, s.binary, s.lookup = "", nil, nil
}

// closeSession ends the sessions that the arguments name. One that is not open is no error.
func (q *request) closeSession() error {
	for _, name := range q.arguments {
		known, _ := sessions.LoadAndDelete(name)
		if s, isOpen := known.(*session); isOpen {
			s.Lock()
			s.close()
			s.Unlock()
		}
	}
	return nil
}
