package dap

import (
	"encoding/base64"
	"testing"

	protocol "github.com/google/go-dap"
	"github.com/stretchr/testify/assert"
)

// Each word of the toy's memory holds its own index.
func TestMemoryIsReadOnBothSidesOfAReference(t *testing.T) {
	e, _ := launch(t, newToy(toyBinary(t), toyRun), onEntry)
	for _, c := range []struct {
		reference string
		offset    int
		address   string
		word      byte
	}{
		{"global#0x40", 0, "0x40", 16},
		{"global#0x40", 8, "0x48", 18},
		{"global#0x40", -8, "0x38", 14},
		{"global#64@3 in wave 0", -64, "0x0", 0},
		{e.watch(0, "big").MemoryReference, 32, "0x20", 8},
	} {
		reply := e.do("readMemory", args{"memoryReference": c.reference, "offset": c.offset, "count": 8})
		words := base64.StdEncoding.EncodeToString([]byte{c.word, 0, 0, 0, c.word + 1, 0, 0, 0})
		assert.Equal(t, protocol.ReadMemoryResponseBody{Address: c.address, Data: words}, bodyOf[protocol.ReadMemoryResponseBody](e, reply), "%+v", c)
	}
	assert.Contains(t, e.refused("readMemory", args{"memoryReference": "global#0", "count": -1}), "negative")
	assert.Equal(t, "0x40  10 00 00 00 11 00 00 00 12 00 00 00 13 00 00 00\n0x50  14 00 00 00 15 00 00 00 16 00 00 00 17 00 00 00\n"+
		"0x60  18 00 00 00 19 00 00 00 1a 00 00 00 1b 00 00 00\n0x70  1c 00 00 00 1d 00 00 00 1e 00 00 00 1f 00 00 00",
		e.watch(0, "memory big[16]").Result, "the console shows 64 bytes unless it is told otherwise")
}
