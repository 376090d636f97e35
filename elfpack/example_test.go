package elfpack_test

import (
	"bytes"
	"debug/elf"
	"fmt"
	"log"
	"os"

	"github.com/dwarfgen/dwarfgen/elfpack"
)

// Give a ZeBin the addresses at which the driver loaded its kernels, so that
// stock tools can read its debug information.
func Example() {
	zebin, err := os.ReadFile("../testdata/intel/v17537_two_kernels/module.zebin")
	if err != nil {
		log.Fatal(err)
	}
	f, err := elfpack.Read(bytes.NewReader(zebin), int64(len(zebin)))
	if err != nil {
		log.Fatal(err)
	}
	err = f.Pack(elfpack.Options{
		Type:        elf.ET_EXEC,
		KernelBases: map[string]uint64{"shift_left": 0x8000_0001_0000, "pair_sum": 0x8000_0002_0000},
	})
	if err != nil {
		log.Fatal(err)
	}
	var out bytes.Buffer
	if _, err := f.WriteTo(&out); err != nil {
		log.Fatal(err)
	}

	loaded, err := elf.NewFile(bytes.NewReader(out.Bytes()))
	if err != nil {
		log.Fatal(err)
	}
	for _, p := range loaded.Progs {
		fmt.Printf("%v %#x %v\n", p.Type, p.Vaddr, p.Flags)
	}
	// Output:
	// PT_LOAD 0x800000010000 PF_X+PF_R
	// PT_LOAD 0x800000020000 PF_X+PF_R
}
