package explain

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/dump"
)

// group has the keys of a report's JSON that the planted truths are about.
type group struct {
	Causes     []string
	Lanes      []int
	Incomplete string
	Frames     []struct {
		Line      int
		Variables []struct {
			Name   string
			Values []struct{ Status, Text string }
		}
	}
	Access *struct {
		Kind, Space, Unknown string
		Size                 int
		Suspects             []int
		Addresses            []struct {
			Lane    int
			Address string
		}
	}
	Waiting     json.RawMessage
	OtherStacks []struct{ Waiting json.RawMessage } `json:"other_stacks"`
}

func explainPlanted(t *testing.T, name string) (screen string, groups []group) {
	reports, _ := reportsOf(t, Options{}, Choice{All: true}, cudaDumps+"planted/"+name+".nvcudmp.gz")
	for _, r := range reports {
		var text strings.Builder
		var g group
		require.NoError(t, r.WriteJSON(&text))
		require.NoError(t, json.Unmarshal([]byte(text.String()), &g))
		groups = append(groups, g)
	}
	return reports[0].Headline() + "\n" + strings.Join(reports[0].Findings(), "\n") + "\n", groups
}

func (g group) lines() (lines []int) {
	for _, f := range g.Frames {
		lines = append(lines, f.Line)
	}
	return lines
}

// badAccess spells the access and the address of each suspect.
func (g group) badAccess() string {
	if g.Access == nil {
		return ""
	}
	text := fmt.Sprintf("%s %s %d", g.Access.Kind, g.Access.Space, g.Access.Size)
	for _, a := range g.Access.Addresses {
		for _, lane := range g.Access.Suspects {
			if lane == a.Lane {
				text += fmt.Sprintf(" %d:%s", lane, a.Address)
			}
		}
	}
	return text
}

// The truths are what each program printed; see the README beside the dumps.
func TestPlantedCrashes(t *testing.T) {
	for name, want := range map[string]struct {
		lines          []int
		access, screen string
	}{
		"assert":     {[]int{7}, "", "assertion `id < rows && \"token id out of range\"` failed at assert.cu:7\nit failed in thread (37,0,0) of block (0,0,0)\n"},
		"async-copy": {[]int{7}, "copy global 16 27:0x7f628be001b0", "thread (27,0,0) of block (0,0,0) copies 16 bytes at 0x7f628be001b0"},
		"bulk-copy":  {[]int{11}, "copy global 1024 0:0x7f4d2fe00000", "thread (0,0,0) of block (0,0,0) copies"},
		"cluster":    {nil, "", "at an unknown place; the lanes ran on and stopped in exchange, cluster.cu:15\nthe driver says: The imprecise exception"},
		"gather-bare": {[]int{0}, "load global 4 13:0x7f7f8fe00000", "warp illegal address in gather(float const*, long const*, float*, int, float)\n" +
			"thread (45,0,0) of block (1,0,0) loads 4 bytes at 0x7f7f8fe00000  (LDG at +0x110)\n" +
			"the warp's other lanes load within 4 bytes of argument 0; this one is 256 GiB past it\nlaunched <<<2, 128>>>"},
		"gather-bare-full":    {[]int{0}, "load global 4 13:0x7f9c2fe00000", "it is in no memory that the dump maps, though a dump leaves out some"},
		"halves":              {[]int{6}, "load global 2 0:0x0 1:0x2 2:0x4 3:0x6", "a small offset from a null pointer"},
		"illegal-instruction": {[]int{9}, "atomic shared 8", "thread (35,0,0) of block (0,0,0) atomically updates 8 bytes of shared memory at 0x400  (SYNCS at +0x130)\nrelease("},
		"memory-kinds":        {[]int{6}, "load global 4 5:0xc", "loads 4 bytes at 0xc  (LDG at +0x90)\nit is a small offset from a null pointer\nthe warp's other lanes load at 0x302"},
		"shared-overrun":      {[]int{7}, "store shared 4 7:0x5220", "the block's shared memory ends at 0x500"},
		"stack":               {[]int{2}, "store local 4", "\nstack overflow: "},
		"trap":                {[]int{6}, "", "trap in checked, trapmany.cu:6\nthread (42,0,0) of block (2,0,0) trapped"},
		"false-divergence":    {[]int{5, 9}, "store global 4", "at an address that is not known"},
	} {
		screen, groups := explainPlanted(t, name)
		assert.Equal(t, want.lines, groups[0].lines(), name)
		assert.Equal(t, want.access, groups[0].badAccess(), name)
		assert.Contains(t, screen, want.screen, name)
	}
	screen, _ := explainPlanted(t, "stack-debug")
	assert.Regexp(t, `(?s)^lane user stack overflow in depth.*thread \(11,0,0\).*the driver says: Warp: 0, lane: 11 exceeds stack memory limit`, screen)
}

// After a bad store the warp runs on into a later call or turn, whose values are innocent.
func TestNothingOfALaterCallOrTurnIsShownAsTheFault(t *testing.T) {
	for name, truth := range map[string]map[string]string{
		"wrong-call": {"n": "1", "value": "1", "i": "0", "row": "0x55c7ac5c47b0"},
		"wrong-turn": {"k": "0", "p": "0x55e91a503750", "n": "8", "i": "0"},
	} {
		_, groups := explainPlanted(t, name)
		g := groups[0]
		assert.Contains(t, [][]int{{5}, {5, 9}, {8}}, g.lines(), name)
		assert.Contains(t, g.Incomplete, "ran on after the fault", name)
		for _, v := range g.Frames[0].Variables {
			if want, planted := truth[v.Name]; planted && v.Values[0].Status == "ok" {
				assert.Equal(t, want, v.Values[0].Text, "%s: %s", name, v.Name)
			}
		}
	}
}

func TestPlantedHangs(t *testing.T) {
	screen, groups := explainPlanted(t, "hang-barrier")
	assert.Contains(t, screen, `waiting at barrier 1 in pipeline, barrier.cu:6
64 of 96 threads have arrived, in block (0,0,0)
the rest of block (0,0,0):
    threads 64-95 (wave 2): waiting at barrier 2 in pipeline, barrier.cu:9
    threads 96-127 (wave 3): waiting at barrier 0 in pipeline, barrier.cu:15
    threads 128-159 (wave 4): stopped in pipeline, barrier.cu:12, within __nanosleep
both blocks in the dump are alike
`)
	for i, want := range []string{`"barrier":1,"arrived":64,"expected":96`, `"barrier":2,"arrived":32,"expected":64`, `"barrier":0,"arrived":32,"expected":160`} {
		assert.Contains(t, string(groups[i].Waiting), want)
		assert.Equal(t, []int{6, 9, 15}[i], groups[i].Frames[0].Line)
	}
	assert.Nil(t, groups[3].Waiting)

	screen, groups = explainPlanted(t, "hang-spin")
	assert.Contains(t, screen, "polling memory in allreduce, spin.cu:10\nthread (0,0,0) of block (1,0,0) polls 4 bytes at 0x7f0137e00004, which holds 6\n")
	assert.Contains(t, screen, "threads 1-31 (wave 0): waiting at a warp barrier in allreduce, spin.cu:11, within __syncwarp\n")
	assert.Equal(t, []int{0}, groups[0].Lanes)
	assert.Contains(t, string(groups[0].OtherStacks[0].Waiting), `"kind":"warp barrier"`)
	assert.Equal(t, []int{15}, groups[1].lines())
}

func TestLanesOfAFault(t *testing.T) {
	lanes := func(name string, choice Choice) *Report {
		reports, _ := reportsOf(t, Options{}, choice, cudaDumps+name+".nvcudmp.gz")
		return reports[0]
	}
	assert.Len(t, lanes("crash", Choice{}).Lanes, 32)
	assert.Equal(t, []int{5}, lanes("crash", Choice{brief: true}).Lanes)
	assert.Equal(t, []int{0}, lanes("planted/bulk-copy", Choice{}).Lanes, "the active lanes never ran the copy")
	assert.Equal(t, "warp illegal address", lanes("planted/bulk-copy", Choice{Thread: &dump.Index{0}}).Exception)
	innocent := lanes("planted/bulk-copy", Choice{Thread: &dump.Index{7}})
	assert.Equal(t, "stopped in stage, async.cu:15", innocent.Headline())
	assert.Nil(t, innocent.fault)
}

func TestKeysOfPlantedDumps(t *testing.T) {
	for name, keys := range map[string]map[string]string{
		"gather-bare": {
			"block": "[1,0,0]", "threads": "[[45,0,0]]", "lanes": "[13]", "launch.grid": "[2,1,1]", "launch.block": "[128,1,1]",
			"launch.demangled": `"gather(float const*, long const*, float*, int, float)"`,
			"launch.arguments": `[
				{"offset": 0, "size": 8, "hex": "0000e08f3f7f0000", "text": "0x7f3f8fe00000", "type": "float const*"},
				{"offset": 8, "size": 8, "hex": "0014e08f3f7f0000", "text": "0x7f3f8fe01400", "type": "long const*"},
				{"offset": 16, "size": 8, "hex": "0010e08f3f7f0000", "text": "0x7f3f8fe01000", "type": "float*"},
				{"offset": 24, "size": 4, "hex": "fa000000", "text": "250", "type": "int"},
				{"offset": 28, "size": 4, "hex": "0000003f", "text": "0.5", "type": "float"}]`,
		},
		"cluster": {"launch.cluster": "[2,1,1]", "launch.grid": "[4,1,1]", "block": "[3,0,0]", "approximate": "true"},
		"assert":  {"assertion.line": "7", "assertion.file": `"assert.cu"`, "threads": "[[37,0,0]]", "stack_overflow": "null"},
		"stack":   {"stack_overflow": "true", "assertion": "null"},
		"hang-spin": {
			"causes": "[]", "waiting.kind": `"poll"`, "waiting.space": `"global"`, "waiting.size": "4",
			"waiting.address": `"0x7f0137e00004"`, "waiting.value": "6", "waiting.barrier": "null",
		},
		"hang-barrier": {"waves": "4", "waiting.exited": "null", "access": "null"},
	} {
		reports, _ := reportsOf(t, Options{}, Choice{brief: true}, cudaDumps+"planted/"+name+".nvcudmp.gz")
		var text strings.Builder
		require.NoError(t, reports[0].WriteJSON(&text))
		for path, want := range keys {
			var value any
			require.NoError(t, json.Unmarshal([]byte(text.String()), &value))
			for key := range strings.SplitSeq(path, ".") {
				object, _ := value.(map[string]any)
				value = object[key]
			}
			got, err := json.Marshal(value)
			require.NoError(t, err)
			assert.JSONEq(t, want, string(got), "%s: %s", name, path)
		}
	}
}
