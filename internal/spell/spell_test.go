package spell

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestEveryByteThatNeedsAnEscapeIsFoundAnywhere(t *testing.T) {
	for c := range 256 {
		for at := range 19 {
			text := []byte("a path/that~is plain")
			text[at] = byte(c)
			assert.Equal(t, c >= ' ' && c <= '~' && c != '"' && c != '\\', isPlain(string(text)), "%q", text)
		}
	}
}

func TestUsersTextStaysText(t *testing.T) {
	assert.Equal(t, `"k\x1b[2J"`, Printable("k\x1b[2J"))
	assert.Equal(t, "größe", string(AppendPrintable(nil, "größe")))
	assert.JSONEq(t, `"C:\\a \"b\""`, string(AppendJSON(nil, `C:\a "b"`)))
}
