package agentlog

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/dwarfgen/dwarfgen/internal/lazy"
	"github.com/dwarfgen/dwarfgen/internal/spell"
)

// messageKeys are those under which loggers keep the text of a line.
var messageKeys = []string{"log", "message", "msg", "MESSAGE", "@message", "textPayload", "text", "line", "body", "Body", "Output", "output", "content", "event"}

var (
	labelKey = lazy.Regexp(`(?i)rank|host|node|pod|container|pid$|process(?:$|[^e])|task|worker|replica|log_?stream`)
	// quoted matches a value in a line of keys and values, or of JSON that has a line for each key.
	quoted = lazy.Regexp(`^("(?:\\.|[^"\\])*"),?`)

	// respelled undoes what syslog, cat -v and web pages do to escapes, ends of lines and spaces.
	respelled = strings.NewReplacer("#033[", "\x1b[", "^[[", "\x1b[", "#015\n", "\n", "^M\n", "\n", "\u00a0", " ")
)

// unwrap takes a line out of its JSON or its quotes, and out of its colours. The
// label is what else the line says of the process that printed it.
func unwrap(line string) (label, text string) {
	text = line
	if strings.Contains(line, `"`) {
		label, text = unquote(line)
	}
	if strings.Contains(text, "#0") || strings.Contains(text, "^") || strings.Contains(text, "\u00a0") {
		text = respelled.Replace(text)
	}
	return spell.Uncoloured(label), spell.Uncoloured(text)
}

func unquote(line string) (label, text string) {
	for _, start := range []string{`{"`, `{ "`} {
		var fields map[string]any
		at := strings.Index(line, start)
		if at < 0 || json.NewDecoder(strings.NewReader(line[at:])).Decode(&fields) != nil {
			continue
		}
		message, found := messageOf(fields)
		if found {
			return line[:at] + labelsOf(fields, false), message
		}
	}
	if !strings.Contains(line, `="`) && !strings.Contains(line, `": "`) {
		return "", line
	}
	for _, key := range messageKeys {
		for _, form := range []string{key + `=`, `"` + key + `": `} {
			before, after, _ := strings.Cut(line, form)
			match := quoted().FindStringSubmatch(after)
			if match != nil && json.Unmarshal([]byte(match[1]), &text) == nil {
				return before + strings.TrimSpace(after[len(match[0]):]) + " ", text
			}
		}
	}
	return "", line
}

// messageOf looks in an object, and then in those that it holds.
func messageOf(fields map[string]any) (text string, found bool) {
	for _, key := range messageKeys {
		switch value := fields[key].(type) {
		case string:
			return value, true
		case []any: // the journal lists the bytes of a line that has colours
			var data []byte
			for _, element := range value {
				number, _ := element.(float64)
				data = append(data, byte(number))
			}
			return string(data), true
		}
	}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		inner, _ := fields[key].(map[string]any)
		text, found = messageOf(inner)
		if found {
			break
		}
	}
	return text, found
}

// labelsOf spells the keys that name a process. If the object describes one, its id and name do.
func labelsOf(fields map[string]any, isProcess bool) (label string) {
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		names := labelKey().MatchString(key) || isProcess && (key == "id" || key == "name")
		switch value := fields[key].(type) {
		case map[string]any:
			label += labelsOf(value, names)
		case float64:
			if names {
				label += fmt.Sprintf("%s=%.0f ", key, value)
			}
		case string:
			if names {
				label += fmt.Sprintf("%s=%s ", key, value)
			}
		}
	}
	return label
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
