// Command saxpy does through the Go API what saxpy.json does through the
// command, and writes the same debug ELF:
//
//	go run ./examples/saxpy > saxpy.elf
package main

import (
	_ "embed"
	"io"
	"log"
	"os"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/linetable"
	"github.com/dwarfgen/dwarfgen/target"
	"github.com/dwarfgen/dwarfgen/visamap"
)

// What Intel's finalizer made of saxpy.cl.
var (
	//go:embed saxpy.bin
	code []byte
	//go:embed saxpy.dbg
	debugStream []byte
)

func main() {
	if err := write(os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func write(w io.Writer) error {
	tigerLake, err := target.Intel.WithProcessor("tgllp")
	if err != nil {
		return err
	}
	stream, err := visamap.Decode(debugStream)
	if err != nil {
		return err
	}
	m := dwarfgen.New(tigerLake, dwarfgen.Producer("saxpy example"),
		dwarfgen.SourceLanguage(dwarfgen.OpenCL), dwarfgen.Statements(linetable.FirstVisitStrict))
	float, integer := m.Float("float", 4), m.Signed("int", 4)
	src := m.File("saxpy.cl", "")

	k := m.Kernel("saxpy", src.Pos(9, 0), code)
	k.SetLanes(32)
	k.SetDebugStream(stream)
	limit := k.Inline(m.Function("limit", src.Pos(3, 0)), src.Pos(13, 12))

	// A compiler calls Begin and End around each IR instruction as it emits it.
	for _, in := range []struct {
		scope        dwarfgen.Scope
		first, end   visamap.Index
		line, column int
	}{
		{k.Scope, 8, 15, 11, 13}, {k.Scope, 17, 25, 12, 19}, {k.Scope, 25, 31, 12, 26}, {k.Scope, 31, 33, 12, 24},
		{limit, 35, 37, 5, 19}, {limit, 37, 39, 5, 17}, {limit, 41, 43, 6, 16}, {limit, 43, 45, 6, 12},
		{k.Scope, 46, 50, 13, 10}, {k.Scope, 51, 52, 14, 1},
	} {
		in.scope.Begin(in.first, src.Pos(in.line, in.column))
		in.scope.End(in.end)
	}

	k.Param(3, "a", float).DeclaredAt(src.Pos(9, 0)).Always(dwarfgen.Uniform(target.GRF(8).Byte(16)))
	k.Var("i", integer).DeclaredAt(src.Pos(11, 0)).Live(0x68, 0x70, halves(5, 10))
	k.Var("t", float).DeclaredAt(src.Pos(12, 0)).Live(0xf8, 0x118, halves(21, 23))
	limit.Var("low", float).DeclaredAt(src.Pos(5, 0)).Live(0x128, 0x158, halves(21, 23))
	return m.WriteELF(w)
}

// halves places lanes 0-15 from one register on, and lanes 16-31 from another.
func halves(low, high int) dwarfgen.Location {
	return dwarfgen.Halves(dwarfgen.PerLane(target.GRF(low)), dwarfgen.PerLane(target.GRF(high)))
}
