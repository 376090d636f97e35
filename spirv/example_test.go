package spirv_test

import (
	"fmt"
	"io"
	"log"
	"os"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/spirv"
	"github.com/dwarfgen/dwarfgen/target"
)

func Example() {
	binary, err := os.ReadFile("../examples/spirv/scale.spv")
	if err != nil {
		log.Fatal(err)
	}
	module, err := spirv.Parse(binary)
	if err != nil {
		log.Fatal(err)
	}
	m := dwarfgen.New(target.NVIDIA, module.Options()...)
	im, err := module.Import(m)
	if err != nil {
		log.Fatal(err)
	}

	k := im.Kernel("scale", 0, make([]byte, 0x20))
	k.At(0x00, 374) // %14 = OpLoad
	k.At(0x10, 411) // OpFMul %14 %14
	k.Bind(14, 0x10, 0x20, dwarfgen.PerLane(target.R(4)))
	for _, h := range im.Holdings(14) {
		fmt.Println("R4 holds", h.Name, "from line", h.Pos.Line())
	}

	if err := im.Finish(); err != nil {
		log.Fatal(err)
	}
	if err := m.WriteELF(io.Discard); err != nil {
		log.Fatal(err)
	}
	// Output:
	// R4 holds v from line 6
	// R4 holds x from line 1
}
