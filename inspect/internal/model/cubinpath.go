package model

import (
	"net/url"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/dwarfgen/dwarfgen/internal/lazy"
)

// PTX is ASCII, so a compiler escapes the other bytes of a path, and ptxas copies
// the escapes into the line table. nvcc writes \303\266, and dwarfgen %C3%B6.
var (
	pathEscapes = lazy.Regexp(`(?:\\[23][0-7]{2})+|(?:%(?:[018-9A-F][0-9A-F]|22|7F))+`)
	// ptxas splits a path at its last backslash, even if that starts an escape.
	splitEscape = lazy.Regexp(`(\\[23][0-7]{2})/(2[0-7]{2})`)
)

// unescapeCubinPath decodes the escapes that stand for UTF-8, and leaves all else as it is.
func unescapeCubinPath(path string) string {
	if !strings.ContainsAny(path, `\%`) {
		return path
	}
	return pathEscapes().ReplaceAllStringFunc(rejoin(path), func(escapes string) string {
		text, err := url.PathUnescape(escapes)
		if escapes[0] == '\\' {
			text, err = strconv.Unquote(`"` + escapes + `"`)
		}
		if err != nil || !utf8.ValidString(text) {
			return escapes
		}
		return text
	})
}

// rejoin undoes the split of a path inside a character.
func rejoin(path string) string {
	for _, at := range splitEscape().FindAllStringSubmatchIndex(path, -1) {
		if slash := at[3]; !strings.Contains(path[slash:], `\`) {
			return path[:slash] + `\` + path[slash+1:]
		}
	}
	return path
}
