package description

import (
	"bytes"
	"errors"
	"regexp"

	"github.com/dwarfgen/dwarfgen/internal/container"
	"github.com/dwarfgen/dwarfgen/target"
)

// isText tells PTX and assembly from binaries. A driver's PTX may end in NUL.
func isText(data []byte) bool {
	data = bytes.TrimRight(data, "\x00")
	return bytes.IndexByte(data, '\n') >= 0 && bytes.IndexByte(data, 0) < 0 && !container.Recognizes(data)
}

// ptxStart is the .version that PTX starts with, after any comments.
var ptxStart = regexp.MustCompile(`^(?:\x{feff}|\s|//.*|#.*|/\*(?s:.*?)\*/)*\.version\s+\d`)

func newText(data []byte) *Binary {
	if ptxStart.Match(data) {
		return &Binary{data: data, isText: true, target: target.PTX}
	}
	return &Binary{data: data, isText: true, noTarget: errors.New("the text is not PTX, and assembly does not name its target")}
}
