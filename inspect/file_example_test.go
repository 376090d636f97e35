package inspect_test

import (
	"bytes"
	"fmt"
	"log"
	"os"

	"github.com/dwarfgen/dwarfgen/inspect"
)

func Example() {
	f, err := inspect.Open("../testdata/nvidia/saxpy/full.cubin")
	if err != nil {
		log.Fatal(err)
	}
	at, err := f.In("saxpy", 0xd00)
	if err != nil {
		log.Fatal(err)
	}
	for _, frame := range f.Frames(at) {
		fmt.Printf("%s at %s:%d\n", frame.Function, frame.File, frame.Line)
	}
	// Output:
	// clampf at /src/kernels/saxpy.cu:6
	// saxpy at /src/kernels/saxpy.cu:18
}

func ExampleVerify() {
	binary, err := os.ReadFile("../testdata/intel/subroutines/module.zebin")
	if err != nil {
		log.Fatal(err)
	}
	report, err := inspect.Verify(bytes.NewReader(binary))
	if err != nil {
		log.Fatal(err)
	}
	for _, f := range report.Findings {
		fmt.Printf("%s: %s: %s\n", f.Severity, f.Place, f.Message)
	}
	// Output:
	// error: .debug_info+0xb7: function "stir" has the empty range digest+[0x100, 0x100)
}
