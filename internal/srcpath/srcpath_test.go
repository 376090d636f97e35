package srcpath

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestPathsOfEitherKind(t *testing.T) {
	for _, c := range []struct{ name, joined, base string }{
		{"k.cu", "/src/k.cu", "k.cu"},
		{"../inc/k.h", "/src/../inc/k.h", "k.h"},
		{"/usr/k.h", "/usr/k.h", "k.h"},
		{`C:\inc\k.h`, `C:\inc\k.h`, "k.h"},
		{`\\server\k.h`, `\\server\k.h`, "k.h"},
	} {
		assert.Equal(t, c.joined, Join("/src/", c.name))
		assert.Equal(t, c.name, Join("", c.name))
		assert.Equal(t, c.base, Base(c.name))
	}
}
