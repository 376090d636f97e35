package agentlog

import (
	"cmp"
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/internal/lazy"
)

// This file tells apart the processes that share a log, by the prefixes of their lines.

const (
	weekday = `(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun) )`
	day     = `(?:(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec) +\d\d? )`
	date    = `\d{4}[-/]\d\d[-/]\d\d`
	clock   = `\d\d:\d\d:\d\d(?:[.,]\d+)?`
)

var (
	// timeOrNumber matches what is a time by its spelling, or else a number, which is its group.
	timeOrNumber = lazy.Regexp(weekday + day + clock + ` \d{4}` +
		`|(?:` + day + `|` + date + `[T _]|\b(?:\d\d-\d\d|[IWEF]\d{4}) )?` + clock + `(?:Z|[+-]\d\d:?\d\d\b)?|` + date + `|\[\d\d:\d\d\]` +
		`|\+?\b\d+(?:\.\d+)?[mun]?s\b|(\d+(?:\.\d+)*)`)
	// naming matches the numbers that may name a process, with job steps such as 4711.0 and addresses such as 10.0.0.7. The others are seconds.
	naming        = lazy.Regexp(`^(?:\d{1,9}(?:\.\d\d?)?|\d+(?:\.\d+){3})$`)
	emptyBrackets = strings.NewReplacer("[]", "", "[ ]", "", "()", "", `time=""`, "")
)

// label is a line's prefix without its times.
type label struct {
	shape   string   // has a 0 in place of each number
	numbers []string // "" for seconds
}

func (l label) equals(other label) bool {
	return l.shape == other.shape && slices.Equal(l.numbers, other.numbers)
}

// extends reports whether a label is another with more text after it.
func (l label) extends(start label) bool {
	return l.shape != start.shape && strings.HasPrefix(l.shape, start.shape) && slices.Equal(l.numbers[:len(start.numbers)], start.numbers)
}

// layout is what the prefixes that differ only in their digits share.
type layout struct {
	shape string
	spans [][2]int // of the numbers; empty for seconds, which keep their place since 9.999 may be followed by 10.00
}

func layoutOf(prefix string) (l layout) {
	var shape strings.Builder
	end := 0
	for _, at := range timeOrNumber().FindAllStringSubmatchIndex(prefix, -1) {
		shape.WriteString(prefix[end:at[0]])
		end = at[1]
		if at[2] < 0 {
			continue
		}
		shape.WriteByte('0')
		if !naming().MatchString(prefix[at[0]:end]) {
			at[0] = end
		}
		l.spans = append(l.spans, [2]int{at[0], end})
	}
	l.shape = strings.Join(strings.Fields(shape.String()+prefix[end:]), " ")
	return l
}

// labeller keeps the layouts that it has seen, since a pattern is slow to match.
type labeller map[string]layout

func (known labeller) of(prefix string) label {
	const mostKnown = 1 << 10
	zeroed := []byte(prefix)
	for i, c := range zeroed {
		if '0' <= c && c <= '9' {
			zeroed[i] = '0'
		}
	}
	l, found := known[string(zeroed)]
	if !found {
		if len(known) == mostKnown {
			clear(known)
		}
		l = layoutOf(prefix)
		known[string(zeroed)] = l
	}
	own := label{l.shape, make([]string, len(l.spans))}
	for i, span := range l.spans {
		own.numbers[i] = prefix[span[0]:span[1]]
	}
	return own
}

// family is the processes whose labels have one shape.
type family[T any] struct {
	counters []bool // for each number, whether it counts lines or time and names no process
	begun    []begun[T]
	latest   map[string]*T // by key; nil for a process whose first line is lost
}

type begun[T any] struct {
	label label
	item  *T
}

func (f *family[T]) key(own label) string {
	var text strings.Builder
	for i, n := range own.numbers {
		if !f.counters[i] {
			text.WriteString(n + " ")
		}
	}
	return text.String()
}

// latest keeps what each process is printing.
type latest[T any] struct {
	families map[string]*family[T]
	// ahead returns the lines that follow the one which is being read.
	ahead    func() []string
	searches int
	labels   labeller

	prefix string // the last that was asked for, and its label
	label  label
}

func newLatest[T any](ahead func() []string) latest[T] {
	return latest[T]{families: map[string]*family[T]{}, ahead: ahead, labels: labeller{}}
}

func (l *latest[T]) labelOf(prefix string) label {
	if prefix != l.prefix {
		l.prefix, l.label = prefix, l.labels.of(prefix)
	}
	return l.label
}

func (l *latest[T]) begin(prefix string, item *T) label {
	own := l.labelOf(prefix)
	f := l.families[own.shape]
	if f == nil {
		f = &family[T]{counters: make([]bool, len(own.numbers)), latest: map[string]*T{}}
		l.families[own.shape] = f
	}
	f.begun, f.latest[f.key(own)] = append(f.begun, begun[T]{own, item}), item
	return own
}

// of returns what a line with a prefix belongs to, or nil.
func (l *latest[T]) of(prefix string) *T {
	const longestPrefix, mostNumbers, mostSearches = 1 << 10, 32, 1 << 8
	own := l.labelOf(prefix)
	f := l.families[own.shape]
	if f == nil {
		return nil
	}
	item, known := f.latest[f.key(own)]
	if known || len(prefix) > longestPrefix || len(own.numbers) > mostNumbers || l.searches == mostSearches {
		return item
	}
	// Either a number of the label has counted on, or this process began before the log does.
	l.searches++
	var later []label
	for _, line := range l.ahead() {
		const growth = 32
		next := l.labels.of(line[:min(len(line), len(prefix)+growth)])
		if strings.HasPrefix(next.shape, own.shape) {
			later = append(later, next)
		}
	}
	for i := range own.numbers {
		if !f.counters[i] && f.counts(i, own, later) {
			f.counters[i], f.latest = true, map[string]*T{}
			for _, b := range f.begun {
				f.latest[f.key(b.label)] = b.item
			}
		}
	}
	item = f.latest[f.key(own)]
	f.latest[f.key(own)] = item
	return item
}

// counts reports whether one number of a label keeps changing, and never returns to a value that it has left.
func (f *family[T]) counts(i int, own label, later []label) bool {
	now, left := own.numbers[i], map[string]bool{}
	for _, b := range f.begun {
		left[b.label.numbers[i]] = true
	}
	if left[now] || left[""] || now == "" { // seconds may drop their last zeros
		return !left[now]
	}
	changes := 0
	for _, next := range later {
		switch n := next.numbers[i]; {
		case n == "":
			return true
		case n == now:
		case left[n]:
			return false
		default:
			left[now], now = true, n
			changes++
		}
	}
	// Seconds may change only once. A few ranks that print one after the other change it too.
	const fewRanks = 8
	isSeconds := strings.Count(now, ".") == 1
	return isSeconds || changes >= min(fewRanks, max(1, len(later)/2))
}

// process returns the name of the process that printed lines with a label. It is known once the whole log has been read.
func (l *latest[T]) process(own label) string {
	f := l.families[own.shape]
	var text strings.Builder
	for i, part := range strings.Split(own.shape, "0") {
		if i > 0 && (f == nil || !f.counters[i-1]) {
			text.WriteString(own.numbers[i-1])
		}
		text.WriteString(part)
	}
	name := strings.Join(strings.Fields(emptyBrackets.Replace(text.String())), " ")
	name = strings.TrimSuffix(strings.TrimSuffix(name, "<stderr>:"), "<stdout>:")
	return cmp.Or(strings.Trim(name, " :|>"), name)
}
