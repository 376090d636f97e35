package description_test

import (
	"bytes"
	"errors"
	"fmt"
	"log"
	"strings"

	"github.com/dwarfgen/dwarfgen/description"
)

// The code comes from memory here, and is too short the first time.
func Example() {
	d, err := description.Read(strings.NewReader(`{"version": 1, "target": "nvidia", "kernels": [{
		"name": "saxpy", "file": "k.toy", "code": "saxpy.bin",
		"lines": [{"offset": "0x200", "line": 2}]}]}`))
	if err != nil {
		log.Fatal(err)
	}
	for _, code := range [][]byte{make([]byte, 0x100), make([]byte, 0x300)} {
		var out bytes.Buffer
		err := d.Emit(&out, description.Options{ReadFile: func(string) ([]byte, error) { return code, nil }})
		if fault, ok := errors.AsType[*description.Error](err); ok {
			fmt.Println("fault on line", fault.Line, "at", fault.Path)
		} else {
			fmt.Printf("%.4q %v\n", out.Bytes(), err)
		}
	}
	// Output:
	// fault on line 3 at kernels["saxpy"].lines[0]
	// "\x7fELF" <nil>
}
