package query

import (
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/internal/ranges"
	"github.com/dwarfgen/dwarfgen/internal/spell"
)

const (
	// maxHeldBytes bounds the answers that wait for their turn.
	maxHeldBytes     = 16 << 20
	usualAnswerBytes = 128
)

// batch is the working memory of [Lookup.AskAll].
type batch struct {
	addresses []addressQuery
	gathered  []byte
	ends      []int // in held, by address
	held      []byte
	answers   []span // in held, by query; empty if it has none there
}

type addressQuery struct {
	address uint64
	index   int
}

type span struct{ start, end int }

// AskAll answers many queries faster than [Lookup.Ask] does one by one. It calls use
// with each answer in the order of the queries. Its text is valid only during that call.
func (l *Lookup) AskAll(queries []string, format Format, use func(index int, text []byte, err error)) {
	l.answerAddresses(queries, format)
	for i, query := range queries {
		if held := l.batch.answers[i]; held.end > held.start {
			use(i, l.batch.held[held.start:held.end], nil)
		} else {
			text, err := l.appendAnswer(nil, query, format)
			use(i, text, err)
		}
	}
}

func (l *Lookup) appendAnswer(b []byte, text string, format Format) ([]byte, error) {
	query := format.Query(text)
	if query == "" {
		return b, nil
	}
	a := l.Ask(query)
	return format.Append(b, text, a), a.Err
}

// answerAddresses fills held in the order of the addresses. A profile's samples
// are scattered, and in that order they spend most of their time on cache misses.
func (l *Lookup) answerAddresses(queries []string, format Format) {
	b := &l.batch
	b.addresses, b.held = slices.Grow(b.addresses[:0], len(queries)), slices.Grow(b.held[:0], min(usualAnswerBytes*len(queries), maxHeldBytes))
	b.answers = append(b.answers[:0], make([]span, len(queries))...)
	for i, query := range queries {
		if address, err := spell.ParseNumber(format.Query(query)); err == nil {
			b.addresses = append(b.addresses, addressQuery{address, i})
		}
	}
	// The queries are gathered and the answers scattered in loops of their own, which are tight
	// enough for the processor to overlap their cache misses. That saves a tenth of the time.
	order := ranges.Order(len(b.addresses), func(i int) uint64 { return b.addresses[i].address })
	b.gathered, b.ends = b.gathered[:0], b.ends[:0]
	for n, i := range order {
		order[n] = uint64(b.addresses[i].index)
	}
	for _, i := range order {
		b.gathered = append(append(b.gathered, queries[i]...), 0) // which no address has
	}
	for rest := string(b.gathered); rest != "" && len(b.held) < maxHeldBytes; {
		var query string
		query, rest, _ = strings.Cut(rest, "\x00")
		if held, err := l.appendAnswer(b.held, query, format); err == nil {
			b.held = held
		}
		b.ends = append(b.ends, len(b.held))
	}
	start := 0
	for n, end := range b.ends {
		b.answers[order[n]], start = span{start, end}, end
	}
}
