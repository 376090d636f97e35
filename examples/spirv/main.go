// Command spirv plays a back end that has compiled scale.spv to the AMD code in
// scale.asm. It says where instructions and values ended up, and writes a debug ELF:
//
//	go run ./examples/spirv > scale.elf
//	llvm-symbolizer -e scale.elf 0x24
package main

import (
	_ "embed"
	"io"
	"log"
	"os"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/spirv"
	"github.com/dwarfgen/dwarfgen/target"
)

var (
	//go:embed scale.spv
	binary []byte
	//go:embed scale.bin
	code []byte
)

func main() {
	if err := write(os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func write(w io.Writer) error {
	gfx90a, err := target.AMDGPU.WithProcessor("gfx90a")
	if err != nil {
		return err
	}
	module, err := spirv.Parse(binary)
	if err != nil {
		return err
	}
	m := dwarfgen.New(gfx90a, module.Options()...)
	im, err := module.Import(m)
	if err != nil {
		return err
	}
	k := im.Kernel("scale", 0, code)

	// Machine offsets, and the words of the instructions that they came from.
	k.At(0x00, 331) // OpFunction
	k.At(0x18, 374) // %14 = OpLoad %8
	k.At(0x24, 411) // %17 = OpFMul %14 %14, inlined from square
	k.At(0x28, 426) // %18 = OpFMul %17 %9
	k.At(0x2c, 447) // OpStore %8 %18
	k.At(0x34, 456) // OpReturn

	// Result ids and their registers. The module knows which variables they hold.
	k.Bind(8, 0x18, 0x38, dwarfgen.Uniform(target.SGPR(0)))  // out
	k.Bind(9, 0x18, 0x38, dwarfgen.Uniform(target.SGPR(2)))  // gain
	k.Bind(14, 0x24, 0x38, dwarfgen.PerLane(target.VGPR(1))) // v, and square's x
	k.Bind(17, 0x28, 0x2c, dwarfgen.PerLane(target.VGPR(2))) // none
	k.Bind(18, 0x2c, 0x38, dwarfgen.PerLane(target.VGPR(2))) // y

	if err := im.Finish(); err != nil {
		return err
	}
	for _, warning := range im.Warnings() {
		log.Print(warning)
	}
	return m.WriteELF(w)
}
