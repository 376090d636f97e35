package agentlog

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/dwarfgen/dwarfgen/internal/lazy"
)

var (
	// timeStamp matches dates, times of day, and seconds with at least three decimals.
	timeStamp = lazy.Regexp(`\d{4}[-/]\d\d[-/]\d\d|\d\d:\d\d:\d\d(?:[.,]\d+)?|\d+(?:\.\d+)+`)
	decimal   = lazy.Regexp(`\d+\.\d+`)

	labelKey = lazy.Regexp(`(?i)rank|host|node|pod|container|pid$|process|task|worker|replica`)
)

// messageKeys are those under which loggers keep the text of a line.
var messageKeys = []string{"log", "message", "msg", "MESSAGE", "textPayload", "text", "line", "body", "Body", "Output", "output", "content"}

// fromJSON returns the text in a line of JSON, and a label made of the keys that name a process.
func fromJSON(line string) (label, text string, ok bool) {
	before, object, found := strings.Cut(line, `{"`)
	var fields map[string]any
	if !found || !strings.HasSuffix(strings.TrimSpace(line), "}") || json.Unmarshal([]byte(`{"`+object), &fields) != nil {
		return "", "", false
	}
	for _, key := range messageKeys {
		if text, ok = fields[key].(string); ok {
			return before + labelsOf(fields), text, true
		}
	}
	return "", "", false
}

func labelsOf(fields map[string]any) (label string) {
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		switch value := fields[key].(type) {
		case map[string]any:
			label += labelsOf(value)
		case float64:
			if labelKey().MatchString(key) {
				label += fmt.Sprintf("%s=%.0f ", key, value)
			}
		case string:
			if labelKey().MatchString(key) {
				label += fmt.Sprintf("%s=%s ", key, value)
			}
		}
	}
	return label
}

// label is a line's prefix in three forms, each with fewer of its numbers. Which
// numbers name a rank and which count time or lines is learnt from the log: the
// lines of one wave agree in the first form that has only the former.
type label [3]string

const (
	withoutTimes    = iota // it keeps addresses such as 10.0.0.7, and job steps such as 4711.0
	withoutDecimals        // for seconds that look like a job step
	withoutDigits          // for a counter, such as a line number
)

func labelOf(prefix string) (l label) {
	if strings.ContainsAny(prefix, "-/:.") {
		prefix = timeStamp().ReplaceAllStringFunc(prefix, func(number string) string {
			const addressParts, stepDigits = 4, 2
			parts := strings.Split(number, ".")
			if !strings.Contains(number, ":") && (len(parts) == addressParts || len(parts) == 2 && len(parts[1]) <= stepDigits) {
				return number
			}
			return ""
		})
	}
	l[withoutTimes] = strings.Join(strings.Fields(prefix), " ")
	l[withoutDecimals] = l[withoutTimes]
	if strings.Contains(prefix, ".") {
		l[withoutDecimals] = strings.Join(strings.Fields(decimal().ReplaceAllString(prefix, "")), " ")
	}
	l[withoutDigits] = strings.Join(strings.FieldsFunc(l[withoutDecimals], func(r rune) bool { return unicode.IsDigit(r) || r == ' ' }), "")
	return l
}

// latest keeps what each source of lines is printing.
type latest[T any] struct {
	byLabel [len(label{})]map[string]*T
	// forms has, for each label without its digits, the first form that stays the same from line to line.
	forms map[string]int

	prefix string // the last that was asked for, and its label
	label  label
}

func (l *latest[T]) labelOf(prefix string) label {
	if prefix != l.prefix {
		l.prefix, l.label = prefix, labelOf(prefix)
	}
	return l.label
}

func (l *latest[T]) begin(prefix string, item *T) label {
	own := l.labelOf(prefix)
	for form, text := range own {
		if l.byLabel[form] == nil {
			l.byLabel[form], l.forms = map[string]*T{}, map[string]int{}
		}
		l.byLabel[form][text] = item
	}
	return own
}

// of returns what a line with a prefix belongs to, or nil.
func (l *latest[T]) of(prefix string) *T {
	own := l.labelOf(prefix)
	for form, text := range own {
		if item := l.byLabel[form][text]; item != nil {
			if form > l.forms[own[withoutDigits]] {
				l.forms[own[withoutDigits]] = form
			}
			return item
		}
	}
	return nil
}

// process returns the name of the process that printed lines with a label. It is known once the whole log has been read.
func (l *latest[T]) process(own label) string {
	form := l.forms[own[withoutDigits]]
	if form == withoutDigits {
		return ""
	}
	name := strings.TrimSuffix(strings.TrimSuffix(own[form], "<stderr>:"), "<stdout>:")
	return cmp.Or(strings.Trim(name, " :|>"), name)
}

// logLine is a line that a pattern may match.
type logLine struct {
	text   string
	prefix string   // what came before the match
	groups []string // from 1, as the pattern counts them
}

// has matches the line against a pattern. The hint is text that every match
// contains, which is quicker to look for.
func (l *logLine) has(hint string, pattern func() *regexp.Regexp) bool {
	if !strings.Contains(l.text, hint) {
		return false
	}
	l.groups = pattern().FindStringSubmatch(l.text)
	if l.groups != nil {
		l.prefix, _, _ = strings.Cut(l.text, l.groups[0])
	}
	return l.groups != nil
}

// hex returns a group that has at most 16 digits.
func (l *logLine) hex(group int) uint64 {
	n, _ := strconv.ParseUint(l.groups[group], 16, 64)
	return n
}
