// Package spell turns values into the text that users see, and reads the numbers that they type.
package spell

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/dwarfgen/dwarfgen/internal/lazy"
)

// Printable quotes text from a binary that a terminal would act on.
func Printable(s string) string {
	if strings.ContainsFunc(s, func(r rune) bool { return r == utf8.RuneError || !strconv.IsPrint(r) }) {
		return strconv.Quote(s)
	}
	return s
}

// AppendPrintable appends [Printable] of s.
func AppendPrintable(b []byte, s string) []byte {
	if isPlain(s) {
		return append(b, s...)
	}
	return append(b, Printable(s)...)
}

// AppendJSON appends s as a JSON string.
func AppendJSON(b []byte, s string) []byte {
	if isPlain(s) {
		return append(append(append(b, '"'), s...), '"')
	}
	quoted, _ := json.Marshal(s) // a string always can be
	return append(b, quoted...)
}

// isPlain reports whether text needs no escape in any output, as nearly all does not.
// A batch of lookups prints mostly paths, so it looks at eight bytes at a time.
func isPlain(s string) bool {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	for ; len(s) >= 8; s = s[8:] {
		w := binary.LittleEndian.Uint64([]byte(s[:8]))
		// Each term sets the top bit of a byte that is below a space, above a tilde, a quote or a backslash.
		if ((w-' '*ones)|w|(w+ones)|((w^'"'*ones)-ones)|((w^'\\'*ones)-ones))&tops != 0 {
			return false
		}
	}
	for _, c := range []byte(s) {
		if c < ' ' || c > '~' || c == '"' || c == '\\' {
			return false
		}
	}
	return true
}

// AppendHex appends n as "0x1f".
func AppendHex(b []byte, n uint64) []byte { return strconv.AppendUint(append(b, "0x"...), n, 16) }

// Counted gives "1 error" or "2 errors".
func Counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// ParseNumber reads a decimal number, or a hexadecimal one after 0x. It does not take a leading 0 for octal: addresses are often padded.
func ParseNumber(text string) (uint64, error) {
	if len(text) > 2 && text[0] == '0' && (text[1] == 'x' || text[1] == 'X') {
		return strconv.ParseUint(text[2:], 16, 64)
	}
	return strconv.ParseUint(text, 10, 64)
}

// Runs spells at most so many runs of numbers, after a noun, as in "lanes 0-7, 9".
func Runs(noun string, numbers []int, most int) string {
	if len(numbers) == 1 {
		return fmt.Sprintf("%s %d", noun, numbers[0])
	}
	var runs []string
	for len(numbers) > 0 {
		if len(runs) == most {
			runs = append(runs, "...")
			break
		}
		n := 1
		for n < len(numbers) && numbers[n] == numbers[0]+n {
			n++
		}
		run := strconv.Itoa(numbers[0])
		if n > 1 {
			run += "-" + strconv.Itoa(numbers[n-1])
		}
		runs, numbers = append(runs, run), numbers[n:]
	}
	return noun + "s " + strings.Join(runs, ", ")
}

// escape matches colours, the choices of character set that tput adds to them, and links.
var escape = lazy.Regexp("\x1b(?:\\[[0-9;?]*[ -/]*[@-~]|[()][0-~]|\\][^\x07\x1b]*(?:\x07|\x1b\\\\))\x0f?")

// Uncoloured takes a terminal's escape sequences out of some text.
func Uncoloured(text string) string {
	if !strings.Contains(text, "\x1b") {
		return text
	}
	return escape().ReplaceAllString(text, "")
}

var abiTag = lazy.Regexp(`\[abi:[^\]]*\]`)

// Untagged takes the ABI tags out of a demangled name. numba puts a hash of a hundred letters in one.
func Untagged(name string) string { return abiTag().ReplaceAllString(name, "") }
