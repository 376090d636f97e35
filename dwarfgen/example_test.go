package dwarfgen_test

import (
	"bytes"
	"debug/dwarf"
	"debug/elf"
	"fmt"
	"log"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/target"
	"github.com/dwarfgen/dwarfgen/visamap"
)

func Example() {
	code := make([]byte, 0x100) // from the compiler

	m := dwarfgen.New(target.Intel, dwarfgen.Producer("mycc"))
	src := m.File("saxpy.cl", "")
	k := m.Kernel("saxpy", src.Pos(10, 1), code)
	k.SetLanes(16)
	k.At(0x20, src.Pos(12, 13))
	k.At(0x60, src.Pos(13, 15))
	k.At(0xd8, src.Pos(14, 10))
	k.Var("t", m.Float("float", 4)).Live(0xd8, 0x100, dwarfgen.PerLane(target.GRF(12)))

	printRows(m)
	// Output:
	// 0x00 saxpy.cl:10
	// 0x20 saxpy.cl:12 prologue_end
	// 0x60 saxpy.cl:13
	// 0xd8 saxpy.cl:14
}

// A compiler with a virtual ISA records indexes as it emits, and learns the
// offsets when its finalizer has scheduled the code.
func ExampleScope_Begin() {
	m := dwarfgen.New(target.Intel)
	src := m.File("fade.cl", "")
	square := m.Function("square", src.Pos(1, 1))
	k := m.Kernel("fade", src.Pos(5, 1), nil)

	k.Begin(1, src.Pos(7, 3))
	k.End(3)
	call := k.Inline(square, src.Pos(8, 9))
	call.Begin(3, src.Pos(2, 12))
	call.End(4)

	k.SetCode(make([]byte, 0x40))
	k.SetIndexMap([]visamap.Entry{{Offset: 0x10, Index: 1}, {Offset: 0x20, Index: 3}, {Offset: 0x30, Index: 2}})

	printRows(m)
	// Output:
	// 0x00 fade.cl:5
	// 0x10 fade.cl:7 prologue_end
	// 0x20 fade.cl:2 prologue_end
	// 0x30 fade.cl:7
}

// A JIT keeps one module, and takes bare sections for each kernel it loads.
func ExampleModule_Reset() {
	m := dwarfgen.New(target.X86_64, dwarfgen.LinesOnly())
	for i, name := range []string{"add", "mul"} {
		m.Reset()
		src := m.File("jit.py", "")
		k := m.Kernel(name, src.Pos(1+i, 0), nil)
		k.SetSize(0x40)
		k.SetAddress(0x7f0000001000 + 0x40*uint64(i))
		debug, err := m.Sections()
		if err != nil {
			log.Fatal(err)
		}
		for _, s := range debug.Sections {
			fmt.Print(s.Name, " ")
		}
		fmt.Println("for", name)
	}
	// Output:
	// .debug_info .debug_abbrev .debug_line .debug_str .debug_aranges for add
	// .debug_info .debug_abbrev .debug_line .debug_str .debug_aranges for mul
}

// printRows writes the module and reads its rows back.
func printRows(m *dwarfgen.Module) {
	var out bytes.Buffer
	check(m.WriteELF(&out))
	file, err := elf.NewFile(bytes.NewReader(out.Bytes()))
	check(err)
	data, err := file.DWARF()
	check(err)
	unit, err := data.Reader().Next()
	check(err)
	lines, err := data.LineReader(unit)
	check(err)
	var row dwarf.LineEntry
	for lines.Next(&row) == nil && !row.EndSequence {
		fmt.Printf("%#02x %s:%d", row.Address, row.File.Name, row.Line)
		if row.PrologueEnd {
			fmt.Print(" prologue_end")
		}
		fmt.Println()
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
