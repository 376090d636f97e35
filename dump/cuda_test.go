package dump_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/dump"
	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/elffile"
)

// cudaCase is a dump from a real GPU. testdata/cuda/README.md says how to add one.
type cudaCase struct {
	name      string
	exception string
	fault     string // the frames at the fault
	// truth gives what the source says that a frame's variables hold in a thread.
	// It is nil for code with no variables.
	truth func(id int, f *inspect.StackFrame) map[string]any
	known int // how many of those values can be read, over all threads
	// gdbGuesses is set where cuda-gdb reads registers outside their ranges, and
	// so is sometimes right where we give no value.
	gdbGuesses bool
}

const illegalAddress = "warp illegal address"

var cudaCases = []cudaCase{
	{name: "crash", exception: illegalAddress, fault: "put:4 store:8 saxpy:19", truth: crashTruth, known: 480},
	{name: "crash-light", exception: illegalAddress, fault: "put:4 store:8 saxpy:19", truth: crashTruth, known: 352},
	// ptxas gives the inlined call the line before its own.
	{name: "crash-lineinfo", exception: illegalAddress, fault: "put:4 store:7 saxpy:19"},
	{name: "handwritten", exception: illegalAddress, fault: "saxpy:18", truth: handwrittenTruth, known: 384},
	{name: "weigh", exception: illegalAddress, fault: "fetch:8 scaled:14 capped:19 weigh:37", truth: weighTruth, known: 112},
	{name: "weigh-lineinfo", exception: illegalAddress, fault: "fetch:8 scaled:14 capped:19 weigh:37"},
	{name: "types", exception: illegalAddress, fault: "geometry::Box<float>::poke:15 types:29", truth: faultsTruth, known: 32},
	{name: "registers", exception: illegalAddress, fault: "crowded:12 registers:19", truth: registersTruth, known: 104},
	{name: "recursion", exception: illegalAddress, fault: "descend:36 descend:40 descend:40 recursion:45", truth: faultsTruth, known: 104},
	{name: "recursion-lineinfo", exception: illegalAddress, fault: "descend:36 descend:40 descend:40 descend:40 recursion:45"},
	{name: "divergence", exception: illegalAddress, fault: "fail:57 divergence:66", truth: faultsTruth, known: 42},
	{name: "divergence-rdc", exception: illegalAddress, fault: "fail:57 divergence:66"},
	{name: "divergence-bare", exception: illegalAddress, fault: "fail:0 divergence:0"},
	{name: "assertion", exception: "warp assert", fault: "__assert_fail:0 check:71 assertion:76", truth: faultsTruth, known: 1},
	{name: "assertion-lineinfo", exception: "warp assert", fault: "check:71 assertion:76"},
	{name: "busy", exception: illegalAddress, fault: "busy:98", truth: faultsTruth, known: 480, gdbGuesses: true},
}

func crashTruth(id int, _ *inspect.StackFrame) map[string]any {
	t := 2*(63-id) + []int{id, 10, 20}[id%3] + 2
	values := map[string]any{
		"a": 2, "n": 64, "i": id, "idx": id, "far": id, "t": t, "val": t,
		"arr": fmt.Sprintf("{%d, 10, 20}", id), "p": fmt.Sprintf("{lo = 2, hi = %d}", id),
	}
	if id == 37 {
		values["far"] = int64(1) << 40
	}
	return values
}

func handwrittenTruth(id int, _ *inspect.StackFrame) map[string]any {
	return map[string]any{"y": "0x10", "a": 2, "n": 64, "i": id, "arr": fmt.Sprintf("{%d, 10, 20}", id), "p": fmt.Sprintf("{lo = 2, hi = %d}", id)}
}

func weighTruth(id int, _ *inspect.StackFrame) map[string]any {
	const stride = int64(1) << 40
	index := int64(id) * stride
	return map[string]any{
		"stride": stride, "bias": 100, "rounds": 2, "id": id, "r": fmt.Sprintf("{lo = %d, hi = 320}", index), "seen": "{0, 0}", "sum": 100, "i": 0,
		"v": index, "limit": 320, "x": index, "by": 5, "pair": "{0, 0}", "at": index,
	}
}

func faultsTruth(id int, f *inspect.StackFrame) map[string]any {
	values := map[string]any{
		"id": id, "twice": 2 * id, "triple": 3 * id, "half": float64(id) / 2, "wide": int64(id)<<33 | 5, "to": "0x8",
		"origin": "{x = 1.5, tag = 7}", "box": fmt.Sprintf("{side = %v}", 1.5+float64(id)), "tile": "{100, 101, 102, 103}",
	}
	if f.Function == "leaf" && f.Line > 81 {
		values["pair"] = fmt.Sprintf("{%d, %d}", id+1, id+2)
	}
	if f.Function == "middle" && f.Line > 87 {
		values["kept"] = fmt.Sprintf("{%d, %d}", id+3, id+4)
	}
	if depth, err := f.Find("depth"); err == nil {
		text := depth.Read(0, id)[0].Text
		values["mine"], values["mark"] = fmt.Sprintf("{%s, %d}", text, id), strings.TrimPrefix(fmt.Sprintf("%s%03d", text, id), "000")
	}
	return values
}

func registersTruth(id int, _ *inspect.StackFrame) map[string]any {
	values := map[string]any{"id": id, "small": id - 3, "letter": 'a' + id, "odd": id%2 == 1, "big": float64(id) + 0.25}
	for n := 1; n <= 7; n++ {
		values[fmt.Sprint("a", n)], values[fmt.Sprint("b", n)], values[fmt.Sprint("c", n)] = id+100*n, id-100*n, int64(id)<<32|int64(n)
	}
	return values
}

func cudaFixture(t testing.TB, name string) []byte {
	packed, err := os.ReadFile("testdata/cuda/" + name + ".nvcudmp.gz")
	require.NoError(t, err)
	r, err := gzip.NewReader(bytes.NewReader(packed))
	require.NoError(t, err)
	data, err := io.ReadAll(r)
	require.NoError(t, err)
	return data
}

type cudaThread struct {
	wave *dump.Wave
	lane int
}

func threadsOf(d *dump.Dump) (threads []cudaThread) {
	for _, w := range d.Waves {
		for lane := range w.Lanes {
			if _, exists := w.Thread(lane); exists {
				threads = append(threads, cudaThread{w, lane})
			}
		}
	}
	return threads
}

// id is the thread's index in the grid. Only busy has several blocks, of two threads each.
func (c cudaThread) id() int {
	index, _ := c.wave.Thread(c.lane)
	return int(2*c.wave.Block[0] + index[0])
}

func (c cudaThread) String() string { return fmt.Sprintf("thread %d", c.id()) }

func (c cudaThread) stack(t *testing.T) *inspect.Stack {
	stacks, err := c.wave.Stopped().Stacks(c.lane)
	require.NoError(t, err)
	require.Len(t, stacks, 1)
	return stacks[0]
}

func explainFault(t *testing.T, d *dump.Dump) *inspect.Explanation {
	require.NotEmpty(t, d.Waves)
	x, err := dump.Group(d.Waves)[0][0].Stopped().Explain()
	require.NoError(t, err)
	return x
}

func spellFrames(e inspect.Evaluation) string {
	var frames []string
	for _, f := range e.Frames {
		frames = append(frames, fmt.Sprintf("%s:%d", f.Qualified(), f.Line))
	}
	return strings.Join(frames, " ")
}

func TestCUDAFaultsAndTrueValues(t *testing.T) {
	for _, c := range cudaCases {
		t.Run(c.name, func(t *testing.T) {
			d := readDump(t, cudaFixture(t, c.name), dump.Options{})
			x := explainFault(t, d)
			assert.Equal(t, c.exception, x.Exception)
			assert.Equal(t, c.fault, spellFrames(x.Evaluation))
			assert.NoError(t, x.Incomplete)
			assert.Empty(t, d.Notes())
			if c.truth != nil {
				assert.Equal(t, c.known, checkTruth(t, c, d))
			}
		})
	}
}

// checkTruth returns how many true values were read.
func checkTruth(t *testing.T, c cudaCase, d *dump.Dump) (known int) {
	for _, thread := range threadsOf(d) {
		for _, f := range thread.stack(t).Frames {
			truth := c.truth(thread.id(), f)
			for _, v := range f.Variables() {
				if value := v.Read(0, thread.lane)[0]; truth[v.Name] != nil && value.Err == nil {
					assert.Equal(t, fmt.Sprint(truth[v.Name]), value.String(), "%v: %s in %s at %v", thread, v.Name, f.Function, f.Place)
					known++
				}
			}
		}
	}
	return known
}

// The driver's own list of return addresses is left out, so .debug_frame alone must give it.
func TestUnwindingAgreesWithTheDriver(t *testing.T) {
	for _, name := range []string{"recursion", "recursion-lineinfo", "divergence-rdc", "crash", "busy"} {
		for _, thread := range threadsOf(readDump(t, cudaFixture(t, name), dump.Options{})) {
			s := thread.wave.Stopped()
			want := s.Trace(thread.lane)
			s.Trace, s.PC = nil, want[0]
			stacks, err := s.Stacks(thread.lane)
			require.NoError(t, err)
			var got []uint64
			for _, f := range stacks[0].Frames {
				if !f.Inlined {
					got = append(got, f.PC)
				}
			}
			assert.Equal(t, want, got, "%s, %v", name, thread)
			assert.NoError(t, stacks[0].Incomplete)
		}
	}
}

func TestDivergentLanesHaveTheirOwnStacks(t *testing.T) {
	x := explainFault(t, readDump(t, cudaFixture(t, "divergence"), dump.Options{}))
	assert.Equal(t, []int{4, 6, 8, 10, 12, 14}, x.Lanes)
	assert.Equal(t, x.Lanes, x.Active, "lanes that wait elsewhere are not active")
	require.Len(t, x.Others, 2)
	assert.Equal(t, "__threadfence:0 fail:58 divergence:66", spellFrames(x.Others[0]))
	assert.Equal(t, x.Lanes, x.Others[0].Lanes)
	assert.Contains(t, spellFrames(x.Others[1]), "__nanosleep:170 wait:50 divergence:65")
	assert.Equal(t, []int{5, 7, 9, 11, 13, 15}, x.Others[1].Lanes)
}

func TestOnlyTheLaneThatTrappedIsAtTheTrap(t *testing.T) {
	x := explainFault(t, readDump(t, cudaFixture(t, "planted/trap"), dump.Options{}))
	assert.Equal(t, []int{10}, x.Lanes)
	assert.Equal(t, "checked:6", spellFrames(x.Evaluation))
	require.Len(t, x.Others, 1)
	assert.Len(t, x.Others[0].Lanes, 31)
	assert.Equal(t, "checked:7", spellFrames(x.Others[0]))
}

func TestGroupsThatFaultedComeFirstAndThenTheLarger(t *testing.T) {
	groups := dump.Group(readDump(t, cudaFixture(t, "busy"), dump.Options{}).Waves)
	assert.True(t, groups[0][0].Faulted())
	assert.True(t, slices.IsSortedFunc(groups[1:], func(a, b []*dump.Wave) int { return len(b) - len(a) }))
	assert.Greater(t, len(groups[1]), len(groups[len(groups)-1]))
}

func TestValuesOnDemand(t *testing.T) {
	frame := threadsOf(readDump(t, cudaFixture(t, "types"), dump.Options{}))[2].stack(t).Frames[0]
	for path, want := range map[string]string{
		"box.side": "3.5", "near->tag": "7", " * near ": "{x = 1.5, tag = 7}", "*slot": "102", "slot[-1]": "101",
		"tile[0x3]": "103", "launches": "41", "weights[2]": "2.5", "out[1099511627776]": "<unavailable>",
	} {
		o, err := frame.Find(path)
		require.NoError(t, err, path)
		assert.Equal(t, want, o.Read(0, 2)[0].String(), path)
	}
	for path, want := range map[string]string{
		"nothing": "not found", "box.top": `member "top" not found`, "tile[4]": "element 4 not found", "tile[id]": "no whole number",
		"*id": "int has no elements", "id + 1": "neither a member nor an index", "[0]": "does not start", "": "does not start",
	} {
		_, err := frame.Find(path)
		assert.ErrorContains(t, err, want, path)
	}
	tile, err := frame.Find("tile")
	require.NoError(t, err)
	assert.Equal(t, uint64(4), tile.Len())
	assert.Equal(t, "{100, 101, <2 more>}", tile.Read(2, 0)[0].String())
	assert.ErrorIs(t, tile.Part(4).Read(0, 0)[0].Err, inspect.ErrUnavailable)
}

func TestAParameterIsUnavailableUntilItsSlotIsFilled(t *testing.T) {
	thread := threadsOf(readDump(t, cudaFixture(t, "types"), dump.Options{}))[0]
	now, s := thread.stack(t).Frames[0], thread.wave.Stopped()
	s.Trace, s.PC = nil, now.PC-now.Place.Offset+0x100
	stacks, err := s.Stacks(0)
	require.NoError(t, err)
	origin, err := stacks[0].Frames[0].Find("origin")
	require.NoError(t, err)
	assert.ErrorContains(t, origin.Read(0, 0)[0].Err, "has not set up its frame yet")
}

// A warp that has exited leaves its exception in its SM's entry alone.
func TestFaultOfAWarpThatHasExited(t *testing.T) {
	data := cudaFixture(t, "crash")
	file, err := elffile.Parse(data)
	require.NoError(t, err)
	for i, s := range file.Sections {
		if s.Type == laneTable && s.Info == 1 {
			file.Sections[i] = elffile.Section{}
		}
	}
	copy(data[file.SectionsAt:], file.EncodeSections(file.Sections))
	x := explainFault(t, readDump(t, data, dump.Options{}))
	assert.Equal(t, illegalAddress, x.Exception)
	assert.Equal(t, "put:4 store:8", spellFrames(x.Evaluation))
	assert.Error(t, x.Frames[1].Variables[0].Values[0].Err)
}

func TestRegistersOfCallers(t *testing.T) {
	frames := threadsOf(readDump(t, cudaFixture(t, "crash"), dump.Options{}))[37].stack(t).Frames
	word := make([]byte, 4)
	require.NoError(t, frames[1].ReadRegister("R17", 5, word))
	assert.Equal(t, []byte{37, 0, 0, 0}, word)
	require.NoError(t, frames[0].ReadRegister("R4", 5, word))
	assert.ErrorContains(t, frames[1].ReadRegister("R4", 5, word), "a callee may have overwritten register r4")

	// Here ptxas's rule for R19 is 8 bytes off, and cuda-gdb prints 1 for 1001.
	frames = threadsOf(readDump(t, cudaFixture(t, "recursion-lineinfo"), dump.Options{}))[1].stack(t).Frames
	assert.ErrorContains(t, frames[1].ReadRegister("R19", 1, word), "elsewhere than its .debug_frame says")
}

func TestCompressedAndPipedDumps(t *testing.T) {
	plain := cudaFixture(t, "crash")
	gzipped, err := os.ReadFile("testdata/cuda/crash.nvcudmp.gz")
	require.NoError(t, err)
	encoder, err := zstd.NewWriter(nil)
	require.NoError(t, err)
	for name, r := range map[string]io.Reader{
		"gzip": bytes.NewReader(gzipped), "zstd": bytes.NewReader(encoder.EncodeAll(plain, nil)),
		"pipe": bytes.NewBuffer(plain), "gzip with no checksum": bytes.NewBuffer(gzipped[:len(gzipped)-8]),
	} {
		var tasks []string
		d, err := dump.Read(r, dump.Options{Progress: func(task string, _, _ int64) { tasks = append(tasks, task) }})
		require.NoError(t, err, name)
		assert.Equal(t, "put:4 store:8 saxpy:19", spellFrames(explainFault(t, d).Evaluation), name)
		assert.Equal(t, []string{"expanding", "reading the section table", "reading warps"}, slices.Compact(tasks), name)
		assert.NoError(t, d.Close())
	}
}

func TestCUDADumpCutAnywhere(t *testing.T) {
	c, whole := cudaCases[0], cudaFixture(t, cudaCases[0].name)
	outcomes := map[string]bool{}
	for size := 64; size < len(whole); size += 4099 {
		d, err := dump.Read(bytes.NewReader(whole[:size]), dump.Options{})
		if err != nil {
			require.ErrorIs(t, err, dump.ErrMalformed)
			require.ErrorContains(t, err, "cut short")
			outcomes["nothing"] = true
			continue
		}
		require.Contains(t, strings.Join(d.Notes(), ""), "cut short")
		x := explainFault(t, d)
		require.Equal(t, c.exception, x.Exception)
		require.Equal(t, "crash.cu:4", fmt.Sprintf("%s:%d", path.Base(x.Frames[0].File), x.Frames[0].Line))
		checkTruth(t, c, d)
		outcomes[map[bool]string{true: "the line", false: "the warp"}[len(x.Lanes) == 0]] = true
	}
	assert.Equal(t, map[string]bool{"nothing": true, "the line": true, "the warp": true}, outcomes)
}

// FuzzCUDACore patches a real dump, since the fuzzer does little with one so long.
func FuzzCUDACore(f *testing.F) {
	whole := cudaFixture(f, "recursion")
	// Most of a dump is zeros that nothing reads.
	var offsets []int
	for at := 0; at+8 <= len(whole); at += 4 {
		if !bytes.Equal(whole[at:at+8], make([]byte, 8)) {
			offsets = append(offsets, at)
		}
	}
	f.Add([]byte{}, uint32(0))
	f.Add([]byte("\x00\x10\x01\xff\x80\x20\x04\x07"), uint32(900))
	f.Fuzz(func(t *testing.T, patches []byte, cut uint32) {
		data := slices.Clone(whole)
		for ; len(patches) >= 4; patches = patches[4:] {
			data[offsets[(int(patches[0])<<8|int(patches[1]))%len(offsets)]+int(patches[2]%8)] = patches[3]
		}
		d, err := dump.Read(bytes.NewReader(data[:len(data)-int(cut%uint32(len(data)))]), dump.Options{})
		if err != nil {
			return
		}
		describeGroups(t, d)
		for _, group := range dump.Group(d.Waves) {
			if x, err := group[0].Stopped().Explain(); err == nil {
				spellFrames(x.Evaluation)
			}
		}
	})
}
