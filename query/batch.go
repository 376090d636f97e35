package query

import (
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/ranges"
	"github.com/dwarfgen/dwarfgen/internal/spell"
)

const (
	// maxHeldBytes bounds the answers that wait for their turn.
	maxHeldBytes     = 16 << 20
	usualAnswerBytes = 128
	groupSize        = 64
)

// batch is the working memory of [Lookup.AskAll].
type batch struct {
	addresses []addressQuery
	order     []uint64 // indexes in addresses
	group     []fetchedQuery
	held      []byte
	answers   []span // in held, by query; empty if it has none there
}

type addressQuery struct {
	address uint64
	index   int
}

// fetchedQuery is a query that is about to be answered.
type fetchedQuery struct {
	index int
	text  string
	first byte // reading it brings the text into the cache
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
		if address, err := spell.ParseNumber(format.Query(query)); err == nil && query != "" {
			b.addresses = append(b.addresses, addressQuery{address, i})
		}
	}
	b.order = ranges.Order(b.order, len(b.addresses), func(i int) uint64 { return b.addresses[i].address })
	for group := range slices.Chunk(b.order, groupSize) {
		// This loop is tight enough for the processor to overlap its cache misses, which saves a tenth of the time.
		b.group = b.group[:0]
		for _, n := range group {
			i := b.addresses[n].index
			b.group = append(b.group, fetchedQuery{i, queries[i], queries[i][0]})
		}
		for _, q := range b.group {
			held, err := l.appendAnswer(b.held, q.text, format)
			if err == nil {
				b.held, b.answers[q.index] = held, span{len(b.held), len(held)}
			}
			if len(b.held) >= maxHeldBytes {
				return
			}
		}
	}
}
