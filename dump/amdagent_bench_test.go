package dump_test

import (
	"bytes"
	"fmt"
	"regexp"
	"testing"

	"github.com/dwarfgen/dwarfgen/dump"
)

// BenchmarkAgentText reads 100 waves of 128 VGPRs each.
func BenchmarkAgentText(b *testing.B) {
	text := amdFixture(b, "agent-gfx90a.txt")
	lanes := regexp.MustCompile(`v0:(.*)`).FindSubmatch(text)[1]
	for n := 8; n < 128; n++ {
		text = fmt.Appendf(text, "v%d:%s\n", n, lanes)
	}
	text = bytes.Repeat(text, 100)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		readDump(b, text, dump.Options{})
	}
}
