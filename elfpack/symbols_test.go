package elfpack_test

import (
	"debug/elf"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Attaching adds section symbols, which are local and so come before every global one.
func TestRelocationsKeepTheirSymbolsWhenLocalsAreAdded(t *testing.T) {
	before := assemble(t, "x86_64-linux-gnu", `
		.globl first, k
		.type k, @function
	k:	call first
		call last
		.fill 14, 1, 0x90
		.size k, 24
		.data
	first:
	local:	.quad k, first, local`)
	after := attach(t, before, toyDebug(8, "k"))
	targets := func(data []byte) (names []string) {
		f := parse(t, data)
		for _, r := range append(relocations(t, f, ".rela.text"), relocations(t, f, ".rela.data")...) {
			s := symbols(t, f)[elf.R_SYM64(r.Info)-1]
			names = append(names, s.Name+" in "+f.Sections[s.Section].Name)
		}
		return names
	}
	require.Greater(t, len(symbols(t, parse(t, after))), len(symbols(t, parse(t, before))))
	assert.Equal(t, targets(before), targets(after))
}
