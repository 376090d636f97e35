package description

import (
	"bytes"
	"errors"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/dwarfgen/dwarfgen/internal/filetype"
	"github.com/dwarfgen/dwarfgen/target"
)

// asText returns PTX or assembly without its byte-order mark, which no assembler
// takes. It reports false for a binary. A driver's PTX may end in NUL.
func asText(data []byte) (text []byte, ok bool) {
	if filetype.Of(data).HasImages {
		return nil, false
	}
	text = data
	var err error
	if len(data) > 0 && data[0] >= utf8.RuneSelf { // only a byte-order mark is worth a copy
		text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	}
	trimmed := bytes.TrimRight(text, "\x00")
	// Even a text of one line has a statement's end or a label.
	return text, err == nil && bytes.IndexByte(trimmed, 0) < 0 && bytes.ContainsAny(trimmed, "\n\r;:")
}

func newText(data []byte) *Binary {
	if filetype.Of(data) == filetype.PTX {
		return &Binary{data: data, isText: true, target: target.PTX}
	}
	return &Binary{data: data, isText: true, noTarget: errors.New("the text is not PTX, and assembly does not name its target")}
}
