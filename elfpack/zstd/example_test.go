package zstd_test

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"log"

	"github.com/dwarfgen/dwarfgen/elfpack"
	"github.com/dwarfgen/dwarfgen/elfpack/zstd"
	"github.com/dwarfgen/dwarfgen/target"
)

func Example() {
	f, err := elfpack.New(target.AMDGPU, elf.ELFCLASS64, nil)
	if err != nil {
		log.Fatal(err)
	}
	names := elfpack.Section{Name: ".debug_str", Data: bytes.Repeat([]byte("lane\x00"), 1000)}
	if err := errors.Join(
		f.Attach(elfpack.Debug{Sections: []elfpack.Section{names}}),
		f.Pack(elfpack.Options{Compression: zstd.Compression}),
	); err != nil {
		log.Fatal(err)
	}
	var out bytes.Buffer
	size, err := f.WriteTo(&out)
	fmt.Println(size < 1000, err)
	// Output: true <nil>
}
