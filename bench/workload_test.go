package bench

import (
	"crypto/sha256"
	"debug/dwarf"
	"encoding/binary"
	"fmt"
	"io"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
)

// Figures from different days compare only while the inputs stay the same.
func TestWorkloadsNeverChange(t *testing.T) {
	for name, want := range map[string]string{"L": "9f6b4cd46f669fb1", "I": "912ed097c2f41017", "S": "d693a6a590621235"} {
		w := Named(name)
		input, err := binary.Append(fmt.Append(nil, w.VariableNames), binary.LittleEndian, w.Rows)
		require.NoError(t, err)
		input, err = binary.Append(input, binary.LittleEndian, w.Variables)
		require.NoError(t, err)
		assert.Equal(t, want, fmt.Sprintf("%.8x", sha256.Sum256(input)), name)
	}
}

func TestWorkloadsDecodeToTheirInput(t *testing.T) {
	for _, name := range Names {
		t.Run(name, func(t *testing.T) {
			w := Named(name)
			w.Repeats = min(w.Repeats, 3)
			debug, err := w.Run()
			require.NoError(t, err)
			d, err := decode(debug)
			require.NoError(t, err)
			entries := d.Reader()
			unit, err := entries.Next()
			require.NoError(t, err)
			if len(w.Rows) > 0 {
				requireSame(t, wantedRows(w), decodeRows(t, d, unit))
			}
			base, _ := unit.Val(dwarf.AttrLowpc).(uint64)
			requireSame(t, wantedEntries(t, w), decodeEntries(t, d, entries, locations{section(debug, "loclists"), base}))
		})
	}
}

func TestReuseAllocatesNothing(t *testing.T) {
	w, m := Named("S"), dwarfgen.New(gfx942)
	var err error
	each := testing.AllocsPerRun(100, func() {
		m.Reset()
		w.record(m)
		_, err = m.Sections()
	})
	require.NoError(t, err)
	assert.Zero(t, each)
}

// The race detector sees any state that modules share.
func TestModulesOnSeparateGoroutines(t *testing.T) {
	w := Named("S")
	w.Repeats = 50
	want, err := w.RunReusing()
	require.NoError(t, err)
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			got, err := w.Run()
			assert.NoError(t, err)
			for _, name := range []string{"info", "line", "loclists"} {
				assert.Equal(t, section(want, name), section(got, name), name)
			}
		})
	}
	group.Wait()
}

// Allocated bytes, unlike time, are the same on a busy machine. The bound leaves
// room for tables that double, and none for a cost that squares.
func TestMemoryGrowsInStep(t *testing.T) {
	for _, g := range Growths {
		for _, target := range GrowthTargets {
			t.Run(g.Name+"/"+target.String(), func(t *testing.T) {
				allocated := func(n int) uint64 {
					write := g.prepare(target, n)
					// Two collections empty a sync.Pool, so that neither size borrows memory.
					runtime.GC()
					runtime.GC()
					var before, after runtime.MemStats
					runtime.ReadMemStats(&before)
					require.NoError(t, write())
					runtime.ReadMemStats(&after)
					return after.TotalAlloc - before.TotalAlloc
				}
				assert.Less(t, allocated(g.Count), 25*allocated(g.Count/10))
			})
		}
	}
}

// requireSame shows only the first difference, since the lists are long.
func requireSame[T comparable](t *testing.T, want, got []T) {
	t.Helper()
	for i := range min(len(want), len(got)) {
		if want[i] != got[i] {
			require.Equal(t, want[i], got[i], "item %d", i)
		}
	}
	require.Equal(t, len(want), len(got))
}

type decodedRow struct {
	address      uint64
	file         string
	line, column int
	isStmt, end  bool
}

func wantedRows(w *Workload) (rows []decodedRow) {
	for f := range w.Functions {
		start := uint64(f) * FunctionStride
		for _, r := range w.RowsOf(f) {
			rows = append(rows, decodedRow{start + uint64(r.Offset), w.FileNames[r.File], int(r.Line), int(r.Column), r.IsStmt, false})
		}
		rows = append(rows, decodedRow{address: start + uint64(w.SizeOf(f)), end: true})
	}
	return rows
}

func decodeRows(t *testing.T, d *dwarf.Data, unit *dwarf.Entry) (rows []decodedRow) {
	lines, err := d.LineReader(unit)
	require.NoError(t, err)
	var r dwarf.LineEntry
	for err = lines.Next(&r); err == nil; err = lines.Next(&r) {
		if r.EndSequence {
			rows = append(rows, decodedRow{address: r.Address, end: true})
		} else {
			rows = append(rows, decodedRow{r.Address, r.File.Name, r.Line, r.Column, r.IsStmt, false})
		}
	}
	require.ErrorIs(t, err, io.EOF)
	return rows
}

// Entries are compared as sorted lines of text, each led by its function.
const (
	functionFormat = "%s covers %x"
	variableFormat = "%s has %s of type %s (%d bytes), line %d, at %x"
	callFormat     = "%s calls %s on line %d, over %x"
)

type bounded struct {
	from, to   uint64
	expression string
}

func wantedEntries(t *testing.T, w *Workload) (entries []string) {
	expressions, err := expressions()
	require.NoError(t, err)
	for f, name := range w.FunctionNames {
		start := uint64(f) * FunctionStride
		entries = append(entries, fmt.Sprintf(functionFormat, name, [][2]uint64{{start, start + uint64(w.SizeOf(f))}}))
		for _, v := range w.VariablesOf(f) {
			var list []bounded
			for i, live := range v.Live {
				expression := expressions[(i*slotCount+int(live.Slot))*typeSizes+int(v.Type%typeSizes)]
				list = append(list, bounded{start + uint64(live.From), start + uint64(live.To), expression})
			}
			entries = append(entries, fmt.Sprintf(variableFormat, name, w.VariableNames[v.Name], w.TypeNames[v.Type], 1<<(v.Type%4), v.Line, list))
		}
		for j, callee := range w.InlineNames {
			from := start + uint64(j)*InlineStride
			entries = append(entries, fmt.Sprintf(callFormat, name, callee, j+1, [][2]uint64{{from, from + InlineSize}}))
		}
	}
	slices.Sort(entries)
	return entries
}

func decodeEntries(t *testing.T, d *dwarf.Data, r *dwarf.Reader, loc locations) (entries []string) {
	other := d.Reader()
	follow := func(e *dwarf.Entry, a dwarf.Attr) *dwarf.Entry {
		other.Seek(e.Val(a).(dwarf.Offset))
		to, err := other.Next()
		require.NoError(t, err)
		return to
	}
	var function string
	for {
		e, err := r.Next()
		require.NoError(t, err)
		if e == nil {
			slices.Sort(entries)
			return entries
		}
		ranges, err := d.Ranges(e)
		require.NoError(t, err)
		switch {
		case e.Tag == dwarf.TagSubprogram && len(ranges) > 0:
			function = e.Val(dwarf.AttrName).(string)
			entries = append(entries, fmt.Sprintf(functionFormat, function, ranges))
		case e.Tag == dwarf.TagVariable:
			typ := follow(e, dwarf.AttrType)
			entries = append(entries, fmt.Sprintf(variableFormat, function, e.Val(dwarf.AttrName), typ.Val(dwarf.AttrName),
				typ.Val(dwarf.AttrByteSize), e.Val(dwarf.AttrDeclLine), loc.list(t, e.Val(dwarf.AttrLocation).(int64))))
		case e.Tag == dwarf.TagInlinedSubroutine:
			callee := follow(e, dwarf.AttrAbstractOrigin).Val(dwarf.AttrName)
			entries = append(entries, fmt.Sprintf(callFormat, function, callee, e.Val(dwarf.AttrCallLine), ranges))
		}
	}
}

// locations is a .debug_loclists, which package dwarf does not read.
type locations struct {
	data []byte
	base uint64
}

func (l locations) list(t *testing.T, offset int64) (list []bounded) {
	const endOfList, offsetPair, baseAddress = 0, 4, 6
	b := l.data[offset:]
	number := func() uint64 {
		n, size := binary.Uvarint(b)
		b = b[size:]
		return n
	}
	for {
		switch kind := number(); kind {
		case endOfList:
			return list
		case baseAddress:
			l.base, b = binary.LittleEndian.Uint64(b), b[8:]
		case offsetPair:
			from, to, size := number(), number(), number()
			list, b = append(list, bounded{l.base + from, l.base + to, string(b[:size])}), b[size:]
		default:
			t.Fatalf("the list at %#x has an entry of kind %d", offset, kind)
		}
	}
}
