package description

import (
	"bytes"
	"errors"
	"regexp"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/dwarfgen/dwarfgen/internal/container"
	"github.com/dwarfgen/dwarfgen/target"
)

// isText tells PTX and assembly from binaries. A driver's PTX may end in NUL.
func isText(data []byte) bool {
	if container.Recognizes(data) {
		return false
	}
	data = bytes.TrimRight(withoutMark(data), "\x00")
	// Even a text of one line has a statement's end or a label.
	return bytes.IndexByte(data, 0) < 0 && bytes.ContainsAny(data, "\n\r;:")
}

// withoutMark decodes text that starts with a byte-order mark, which no assembler takes.
func withoutMark(data []byte) []byte {
	if len(data) > 0 && data[0] >= utf8.RuneSelf { // only a mark is worth a copy
		data, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), data) // it replaces what it cannot decode
	}
	return data
}

// ptxStart is the .version that PTX starts with, after any comments.
var ptxStart = regexp.MustCompile(`^(?:\s|(?://|#)[^\r\n]*[\r\n]|/\*(?s:.*?)\*/)*\.version\s+\d`)

func newText(data []byte) *Binary {
	if data = withoutMark(data); ptxStart.Match(data) {
		return &Binary{data: data, isText: true, target: target.PTX}
	}
	return &Binary{data: data, isText: true, noTarget: errors.New("the text is not PTX, and assembly does not name its target")}
}
