package visamap_test

import (
	"fmt"
	"log"

	"github.com/dwarfgen/dwarfgen/visamap"
)

func Example() {
	var r visamap.Recorder
	load := r.Begin(0)
	r.End(2) // it became virtual instructions 0 and 1
	r.Begin(2)
	r.End(3)

	// The finalizer moved instruction 2 between the two halves of the load.
	m, err := r.Map([]visamap.Entry{{Offset: 0, Index: 0}, {Offset: 16, Index: 2}, {Offset: 32, Index: 1}}, 48)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(m.InstructionRanges(load))
	fmt.Println(m.Owner(m.IndexAt(20)))
	// Output:
	// [{0 16} {32 48}]
	// 1 true
}
