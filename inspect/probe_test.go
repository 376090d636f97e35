package inspect_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/target"
)

// The page tries to read each variable with few steps. Running out of them says nothing about the variable.
func TestALargeArrayHasNoCaveatOnThePage(t *testing.T) {
	m, k := oneKernel(t)
	row := m.Array(m.Signed("int", 4), 300)
	k.Var("tile", row).Always(dwarfgen.Memory(target.Shared, 0))
	locations := drawn(t, readBack(t, m), inspect.ViewOptions{}).Locations
	require.Len(t, locations, 1)
	assert.Empty(t, locations[0].Caveat)
}
