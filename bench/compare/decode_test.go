package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

const lineListing = `file_names[  1]:
           name: "dir/a.cl"
      dir_index: 0
Address            Line   Column File   ISA Discriminator OpIndex Flags
0x0000000000002000    100      1      1   0             0       0  is_stmt
0x0000000000002008     99      7      1   0             0       0  is_stmt prologue_end
0x0000000000002010     99      9      1   0             0       0
0x0000000000002020     99      9      1   0             0       0  end_sequence
`

func TestListedRows(t *testing.T) {
	assert.Equal(t, []string{"2000 a.cl:100:1 is_stmt", "2008 a.cl:99:7 is_stmt", "2010 a.cl:99:9 ", "2020 end"}, listedRows(lineListing, false))
	assert.Equal(t, []string{"0 a.cl:100:1 is_stmt", "8 a.cl:99:7 is_stmt", "10 a.cl:99:9 ", "20 end"}, listedRows(lineListing, true))
}

const entryListing = `0x0000000b: DW_TAG_subprogram
  DW_AT_name	("k")
  DW_AT_low_pc	(0x0000000000002000)
  DW_AT_high_pc	(0x0000000000004000)
0x00000020:   DW_TAG_variable
    DW_AT_name	("v")
    DW_AT_type	(0x00000070 "t1")
    DW_AT_decl_line	(12)
    DW_AT_location	(0x00000000:
       [0x0000000000002008, 0x0000000000002800): DW_OP_regx 0x21, DW_OP_piece 0x4
       [0x0000000000002800, 0x0000000000003000): DW_OP_regx 0x22, DW_OP_piece 0x4)
`

// A check that passes whatever it is given would make the comparison worthless.
func TestListedEntriesShowContentOnly(t *testing.T) {
	changed := func(from, to string) error {
		return differ("a", listedEntries(entryListing), "b", listedEntries(strings.ReplaceAll(entryListing, from, to)))
	}
	for from, to := range map[string]string{`"k"`: `"j"`, `"v"`: `"w"`, "t1": "t2", "(12)": "(13)", "4000": "4008", "2008": "2010", "0x22": "0x23"} {
		assert.Error(t, changed(from, to), from)
	}
	assert.NoError(t, changed("0x00000000000", "0x"), "the size of addresses")
	assert.NoError(t, changed("0x00000070", "0x00000080"), "the place of an entry")
}

func TestRatiosAreRoundedDown(t *testing.T) {
	var r report
	r.versus("L", processorTime, 0.010, "peer", 0.04999)
	assert.Contains(t, r.String(), "| L | time | 10.0 ms | peer | 50.0 ms | 4.99x |\n")
}
