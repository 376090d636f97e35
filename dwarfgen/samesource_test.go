package dwarfgen_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/internal/testtool"
	"github.com/dwarfgen/dwarfgen/target"
)

// Two calls of a function of one line are interleaved. The code steps from a
// call of leaf in the first one's left block to a block of the second.
func TestAReturnCountsInEveryCopyOfTheCallingBlock(t *testing.T) {
	const line, left, right = 10, 0, 1
	for name, c := range map[string]struct {
		callee       string
		block        int
		placed, want bool
	}{
		"the same block":                 {"outer", left, true, true},
		"another block":                  {"outer", right, true, false},
		"another function":               {"other", left, true, false},
		"the same block, by its content": {"outer", left, false, true},
		"another block, by its content":  {"outer", right, false, false},
	} {
		f := newFixture(target.Intel)
		leaf := f.m.Function("leaf", f.src.Pos(20, 1))
		call := func(callee string, from int) (blocks [2]dwarfgen.Scope, inLeaf dwarfgen.Scope) {
			body := f.k.Inline(f.m.Function(callee, f.src.Pos(line, 1)), f.src.Pos(from, 1))
			for i := range blocks {
				var pos dwarfgen.Pos
				if c.placed {
					pos = f.src.Pos(line, 10+20*i)
				}
				blocks[i] = body.Block(pos)
			}
			return blocks, blocks[left].Inline(leaf, f.src.Pos(line, 12))
		}
		_, firstLeaf := call("outer", 2)
		second, secondLeaf := call(c.callee, 3)
		secondLeaf.At(0x10, f.src.Pos(21, 1))
		second[left].At(0x20, f.src.Pos(line, 15))
		firstLeaf.At(0x30, f.src.Pos(21, 1))
		second[c.block].At(0x40, f.src.Pos(line, 16+20*c.block))

		rows := testtool.GoRows(t, openDWARF(t, writeELF(t, f.m)))
		assert.Equal(t, c.want, rows[len(rows)-2].IsStmt, name)
	}
}
