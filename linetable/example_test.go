package linetable_test

import (
	"fmt"
	"log"

	"github.com/dwarfgen/dwarfgen/linetable"
)

func Example() {
	table := linetable.New(linetable.Config{Version: 5, Directory: "/src"})
	file := table.AddFile(linetable.File{Name: "k.cl"})
	rows := []linetable.Row{
		{Address: 0x00, File: file, Line: 1, Role: linetable.Entry},
		{Address: 0x10, File: file, Line: 2},
		{Address: 0x20, File: file, Line: 3},
		{Address: 0x30, File: file, Line: 2},
	}
	marker := linetable.Marker{Policy: linetable.FirstVisit}
	if err := marker.Mark(rows); err != nil {
		log.Fatal(err)
	}
	if err := table.AddSequence(0x1000, 0x40, rows); err != nil {
		log.Fatal(err)
	}
	debugLine, addressFields, err := table.Encode()
	if err != nil {
		log.Fatal(err)
	}
	for _, r := range rows {
		fmt.Println(r.Line, r.IsStmt, r.PrologueEnd)
	}
	fmt.Printf("% x\n", debugLine[addressFields[0]:][:8])
	// Output:
	// 1 true false
	// 2 true true
	// 3 true false
	// 2 false false
	// 00 10 00 00 00 00 00 00
}
