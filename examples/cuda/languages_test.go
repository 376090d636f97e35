package cuda

import (
	"testing"

	"github.com/dwarfgen/dwarfgen/examples/internal/gdbtest"
)

// These are the places from which cuda-gdb reads a tensor and a tagged union.
func TestTensorsAndUnionsOnGPU(t *testing.T) {
	g := findGPU(t)
	ptx := g.dwarfgen.write(t, "emit", "testdata/languages.json", "--attach", "testdata/languages.ptx")
	const elements = "{{0, 1, 2}, {3, 4, 5}}"
	g.debug(t, ptx, "k.toy", at(3, 5,
		gdbtest.Print("global_tensor", elements), gdbtest.Print("generic_tensor", elements),
		gdbtest.Print("register_shape.tag", "1"), gdbtest.Print("register_shape.Circle.r", "2"),
		gdbtest.Print("computed", "144")))
}
