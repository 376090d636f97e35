package query_test

import (
	"fmt"

	"github.com/dwarfgen/dwarfgen/query"
)

func Example() {
	b, err := query.Open("../examples/cuda/plain.cubin", query.Options{})
	if err != nil {
		fmt.Println(err)
		return
	}
	defer b.Close() //nolint:errcheck // only read
	for image, err := range b.List() {
		if err == nil {
			fmt.Println(image.Arch, image.Kernels)
		}
	}
	lookup, err := b.Lookup()
	if err != nil {
		fmt.Println(err)
		return
	}
	lookup.AskAll([]string{"saxpy+0x10", "nonesuch"}, query.JSON(false), func(_ int, text []byte, _ error) {
		fmt.Print(string(text))
	})
	// Output:
	// sm_90 [saxpy]
	// {"query": "saxpy+0x10", "frames": [{"function": "saxpy", "file": "", "line": 0, "column": 0}]}
	// {"query": "nonesuch", "frames": [], "error": "kernel or function \"nonesuch\" not found"}
}
