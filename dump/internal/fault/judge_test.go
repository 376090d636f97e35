package fault_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/explain"
)

// The judges read what a user gets from "explain --json".

type group struct {
	stack
	Causes []string
	Launch struct{ Kernel string }
	Others []stack `json:"other_stacks"`
	Access *struct {
		Kind, Space, Unknown string
		Size                 int
		Suspects             []int
		Addresses            []struct {
			Lane    int
			Address hex
		}
	}
	Assertion struct {
		Text, File, Function string
		Line                 int
	}
	Overflow bool `json:"stack_overflow"`
	Dumps    []string
}

type stack struct {
	Lanes      []int
	Frames     []shownFrame
	Incomplete string
	Waiting    *struct {
		Kind                       string
		Barrier, Arrived, Expected int
		Address                    hex
		Value                      *uint64
	}
}

type shownFrame struct {
	Function, File string
	Line           int
	Inlined        bool
	Variables      []struct {
		Name   string
		Values []struct {
			Lane         int
			Status, Text string
		}
	}
}

func (f shownFrame) String() string { return fmt.Sprint(f.Function, ":", f.Line) }
func (f frame) String() string      { return fmt.Sprint(f.Function, ":", f.Line) }

type hex uint64

func (h *hex) UnmarshalText(text []byte) error {
	v, err := strconv.ParseUint(string(text), 0, 64)
	*h = hex(v)
	return err
}

func explained(t *testing.T, dumps ...string) (groups []group) {
	t.Helper()
	crash, err := explain.Open(dumps, explain.Options{})
	require.NoError(t, err)
	defer crash.Close()
	err = crash.Explain(explain.Choice{All: true}, func(r *explain.Report) error {
		var text bytes.Buffer
		require.NoError(t, r.WriteJSON(&text))
		groups = append(groups, group{})
		return json.Unmarshal(text.Bytes(), &groups[len(groups)-1])
	})
	require.NoError(t, err)
	require.NotEmpty(t, groups)
	return groups
}

// in returns the frames that are in a source file, and not in a header.
func (s *stack) in(source string) []shownFrame {
	return slices.DeleteFunc(slices.Clone(s.Frames), func(f shownFrame) bool { return filepath.Base(f.File) != filepath.Base(source) })
}

// verdict is how much of the truth an explanation gave. Apart from a line of the
// compiler's, none of it was wrong unless the test has failed.
type verdict struct {
	address, suspect, callers bool // of the lane that was made to fault
	addresses, values         int
	wrongLine                 bool
}

func judge(t *testing.T, p *program, at buffers, dump string) (v verdict) {
	g := explained(t, dump)[0]
	require.NotEmpty(t, g.Causes)
	firstThread, base := p.victim/32*32, at[p.buffer]
	frames := g.in(regexp.MustCompile(`\.nvcudmp(\.gz)?$`).ReplaceAllString(dump, ".cu"))
	// Lanes in different turns of a loop, or different calls, can run an instruction
	// together. So each lane is judged by its visits that fit all that is said of it.
	var fitting [32][]visit
	for lane := range fitting {
		fitting[lane] = slices.DeleteFunc(slices.Clone(p.visits[firstThread+lane]), func(visit visit) bool {
			return firstThread+lane == p.victim && p.way != byWarp && visit.turn != p.planted.turn
		})
	}
	keep := func(lane int, what string, fits func(visit) bool) {
		fitting[lane] = slices.DeleteFunc(fitting[lane], func(visit visit) bool { return !fits(visit) })
		require.NotEmpty(t, fitting[lane], "lane %d: %s", lane, what)
	}
	if a := g.Access; a != nil {
		assert.Contains(t, []string{map[bool]string{true: "shared", false: "global"}[p.buffer == "tile"], "generic"}, a.Space)
		assert.Equal(t, []any{p.kind, p.size}, []any{a.Kind, a.Size})
		for _, given := range a.Addresses {
			thread := firstThread + given.Lane
			offset := int64(uint64(given.Address) - base)
			if len(frames) == 0 && p.kind == "atomic" && offset >= 0 && offset < 4096 {
				continue // with -G, other atomic operations call the same function
			}
			keep(given.Lane, "the address", func(visit visit) bool { return p.reaches(thread, visit, offset) })
			v.address = v.address || slices.ContainsFunc(fitting[given.Lane], func(visit visit) bool { return p.isBad(thread, visit) })
		}
		for _, lane := range a.Suspects {
			keep(lane, "it is innocent", func(visit visit) bool { return p.isBad(firstThread+lane, visit) })
		}
		v.addresses, v.suspect = len(a.Addresses), len(a.Suspects) > 0
		assert.True(t, v.address || a.Unknown != "", "there is neither the address nor a reason")
		assert.NotContains(t, a.Unknown, "do not fit", "the true path is among those that were tried")
		t.Log(p.kind, "way", p.way, p.buffer, a.Unknown)
	}
	v.callers = len(frames) >= len(p.planted.stack)
	same := sameCalls
	// ptxas's line table is wrong for some instructions of optimised code, and nvdisasm then shows the same lines.
	v.wrongLine = !p.debug && !sameCalls(frames, p.planted.stack)
	if v.wrongLine {
		t.Logf("the line table has %v for %v", frames, p.planted.stack)
		same = sameRealCalls
	}
	require.True(t, same(frames, p.planted.stack), "the calls are %v, and not %v", p.planted.stack, frames)
	for _, lane := range g.Lanes {
		keep(lane, "the calls", func(visit visit) bool { return same(frames, visit.stack) })
		for depth, f := range frames[:min(len(frames), len(p.planted.stack))] {
			for _, variable := range f.Variables {
				for _, value := range variable.Values {
					if _, followed := p.planted.stack[depth].Values[variable.Name]; followed && value.Lane == lane && value.Status == "ok" {
						v.values++
						keep(lane, fmt.Sprint(variable.Name, " in ", f.Function, " is ", value.Text), func(visit visit) bool {
							return fmt.Sprint(visit.stack[depth].Values[variable.Name]) == value.Text
						})
					}
				}
			}
		}
	}
	return v
}

// sameCalls reports whether some frames are the first of a true stack.
func sameCalls(frames []shownFrame, truth []frame) bool {
	return len(frames) <= len(truth) && slices.EqualFunc(frames, truth[:len(frames)], func(shown shownFrame, f frame) bool {
		return strings.Contains(shown.Function, f.Function) && shown.Line == f.Line
	})
}

// sameRealCalls is sameCalls for the callers of the innermost function that was not inlined.
func sameRealCalls(frames []shownFrame, truth []frame) bool {
	at := slices.IndexFunc(frames, func(f shownFrame) bool { return !f.Inlined })
	own := slices.IndexFunc(truth, func(f frame) bool { return at >= 0 && strings.Contains(frames[at].Function, f.Function) })
	return own >= 0 && sameCalls(frames[at+1:], truth[own+1:])
}

// tally counts verdicts, by the kind of access and of build.
type tally struct {
	sync.Mutex
	rows map[string]*row
}

type row struct{ kernels, address, suspect, callers, addresses, values, wrongLines int }

func (all *tally) add(kind, option, flags string, v verdict) {
	all.Lock()
	defer all.Unlock()
	if all.rows == nil {
		all.rows = map[string]*row{}
	}
	count := map[bool]int{true: 1}
	for _, name := range []string{"all", kind, fmt.Sprintf("%s %s, memory %t", kind, option, flags == withMemory)} {
		if all.rows[name] == nil {
			all.rows[name] = new(row)
		}
		r := all.rows[name]
		r.kernels, r.addresses, r.values = r.kernels+1, r.addresses+v.addresses, r.values+v.values
		r.wrongLines += count[v.wrongLine]
		r.address, r.suspect, r.callers = r.address+count[v.address], r.suspect+count[v.suspect], r.callers+count[v.callers]
	}
}

func (all *tally) check(t *testing.T) {
	for _, name := range slices.Sorted(maps.Keys(all.rows)) {
		t.Logf("%-32s %+v", name, *all.rows[name])
	}
	if loads := all.rows["load"]; loads != nil && loads.kernels >= 50 {
		assert.GreaterOrEqual(t, 100*loads.address/loads.kernels, 80, "the share of the loads that give the address")
		assert.Less(t, all.rows["all"].wrongLines, all.rows["all"].kernels/10)
	}
}

// judgeFramework reports whether the bad address was given.
func judgeFramework(t *testing.T, dump string, bad place) (found bool) {
	g := explained(t, dump)[0]
	require.NotEmpty(t, g.Causes)
	assert.NotEmpty(t, g.Launch.Kernel)
	if g.Access == nil {
		return false
	}
	for _, given := range g.Access.Addresses {
		isBad := uint64(given.Address)-bad.Address < bad.Size
		found = found || isBad
		assert.True(t, isBad || !slices.Contains(g.Access.Suspects, given.Lane), "lane %d has %#x", given.Lane, given.Address)
		assert.True(t, isBad || bad.Size == 1, "lane %d has %#x, outside the tensor", given.Lane, given.Address)
	}
	assert.True(t, found || g.Access.Unknown != "", "there is neither the address nor a reason")
	t.Logf("%s of %d bytes: %d addresses, %d suspects. %s", g.Access.Kind, g.Access.Size, len(g.Access.Addresses), len(g.Access.Suspects), g.Access.Unknown)
	return found
}

type frameworkTally struct {
	sync.Mutex
	crashes, found int
}

func (all *frameworkTally) add(found bool) {
	all.Lock()
	defer all.Unlock()
	all.crashes++
	if found {
		all.found++
	}
}

func (all *frameworkTally) check(t *testing.T) {
	t.Logf("%d of %d crashes give the address", all.found, all.crashes)
	if all.crashes == len(frameworkCrashes) {
		assert.GreaterOrEqual(t, all.found, 22)
	}
}

func judgeAssertion(t *testing.T, dump, text string) {
	a := explained(t, dump)[0].Assertion
	assert.Contains(t, a.Text, text)
	assert.Regexp(t, `/aten/src/ATen/native/cuda/\w+\.cuh?$`, a.File)
	assert.Positive(t, a.Line)
}

// judgeHang checks that the waits are on the lines that the source marks, and that no other line has one.
func judgeHang(t *testing.T, source, kernel, dump string, polled uint64) {
	text, err := os.ReadFile(source)
	require.NoError(t, err)
	want, found := map[int]string{}, map[int]string{}
	for i, line := range strings.Split(string(text), "\n") {
		if match := regexp.MustCompile(`waits ` + kernel + `: (.*)`).FindStringSubmatch(line); match != nil {
			want[i+1] = match[1]
		}
	}
	for _, g := range explained(t, dump) {
		for _, s := range append(g.Others, g.stack) {
			frames, w := s.in(source), s.Waiting
			if w == nil || len(frames) == 0 || w.Kind == "warp barrier" { // the rest of a warp waits for its lane that polls
				continue
			}
			found[frames[len(frames)-1].Line] = w.Kind
			if w.Kind == "poll" && assert.NotNil(t, w.Value) {
				assert.Equal(t, []uint64{polled, 6}, []uint64{uint64(w.Address), *w.Value})
			}
		}
	}
	if strings.Contains(dump, "-G") { // a wait may then lie in a function that the loop calls
		assert.Subset(t, want, found)
	} else {
		assert.Equal(t, want, found)
	}
}

func judgeJob(t *testing.T, waiting, crashed string) {
	groups := explained(t, waiting, crashed)
	require.Len(t, groups, 2)
	text, err := os.ReadFile("testdata/hangs.cu")
	require.NoError(t, err)
	lines := strings.Split(string(text), "\n")
	assert.Contains(t, lines[groups[0].Frames[0].Line-1], "crashes send")
	assert.Equal(t, "load", groups[0].Access.Kind)
	assert.Contains(t, lines[groups[1].Frames[0].Line-1], "waits receive")
	assert.Equal(t, []string{filepath.Base(crashed), filepath.Base(waiting)}, []string{filepath.Base(groups[0].Dumps[0]), filepath.Base(groups[1].Dumps[0])})
}

// TestKeptDumps judges a few of the dumps that the tests with a GPU have made.
func TestKeptDumps(t *testing.T) {
	for seed, known := range map[uint64]bool{
		2019: false, 2027: true, 2030: true, 2039: true, 2063: true, 2086: true, 2087: true, 2130: true, 2158: true, 2207: true, 2215: true,
		3118: false,
	} {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			var at buffers
			name := fmt.Sprint("testdata/dumps/seed", seed)
			readTruth(t, name+".log", &at)
			v := judge(t, generate(seed, seed%2 == 1), at, name+".nvcudmp.gz")
			assert.Equal(t, known, v.address)
			assert.True(t, v.callers)
			assert.Equal(t, seed == 3118, v.wrongLine)
			assert.True(t, v.values > 0 || seed%2 == 0 || !known, "a build with -G gives values")
		})
	}
	for name, source := range map[string]string{"pipeline-lineinfo": "hangs.cu", "triton_lock": "frameworks.py"} {
		t.Run(name, func(t *testing.T) {
			var at place
			readTruth(t, "testdata/dumps/"+name+".log", &at)
			judgeHang(t, "testdata/"+source, strings.TrimSuffix(name, "-lineinfo"), "testdata/dumps/"+name+".nvcudmp.gz", at.Address)
		})
	}
}
