package resolve

import (
	"cmp"
	"math"
	"slices"

	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"
	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/visamap"
)

// locator turns a variable's live ranges into a location description or a location list.
type locator struct {
	m *record.Module
	*record.Report
	output      *Output
	memory      *memory
	dataSymbols map[string]uint32
	layouts     []record.Layout // by DeclID, filled on first use
	cache       registerCache

	// Of the current kernel, routine and scope. Outside kernels they are zero.
	target      arch.Kernel
	size        record.Offset
	text        *Text
	names       Names
	virtual     map[record.FunctionID]*virtualCode
	routine     *record.Function
	scopeBounds Range

	// Of the current variable.
	variable *record.Variable
	layout   record.Layout
	space    uint64 // of its locations in memory, if inMemory
	inMemory bool
	warned   bool // of a location that is left out

	// Scratch, which would otherwise be allocated for each variable or location.
	all, active []bounded
	expression  arch.Expression
	place, high arch.Place
	homes       []Home
}

// bounded is a variable, or a piece of one, in one location over a range of code.
type bounded struct {
	Range
	piece    record.Piece
	location record.Location
	high     record.Location // of the upper lanes, if they lie apart
}

// everywhere is the range of a location that holds always.
var everywhere = Range{0, math.MaxUint32}

func (l *locator) reset(m *record.Module, out *Output, report *record.Report) {
	l.m, l.output, l.Report = m, out, report
	clear(l.dataSymbols)
	l.layouts = record.Zeroed(l.layouts, int(m.Decls.Last())+1)
	l.cache.reset(m, out)
	l.target = arch.Kernel{Spec: m.Spec, Processor: out.Processor, AddressSize: out.AddressSize, EarlierRules: l.target.EarlierRules[:0]}
	l.size, l.virtual, l.routine = 0, nil, nil
	l.text, l.names = nil, out.Names
}

func (l *locator) enterKernel(p Placement, virtual map[record.FunctionID]*virtualCode, memory *memory) {
	l.target.Lanes, l.size = p.Lanes, p.Size
	l.text = p.Text
	if l.text != nil {
		l.names = l.text.Names
	}
	l.virtual = virtual
	l.memory = memory
}

func (l *locator) enterVariable(v *record.Variable) {
	if l.layouts[v.Type].Size == 0 {
		l.layouts[v.Type] = l.m.Decls.LayoutOf(v.Type, l.target.AddressSize)
	}
	l.variable, l.layout = v, l.layouts[v.Type]
	l.space, l.inMemory, l.warned = 0, false, false
	l.expression.NeedsList, l.expression.Caveat = false, nil
}

// locate fills in where the value of the variable v.ID is.
func (l *locator) locate(v *Variable) {
	recorded := l.m.Variables.At(v.ID)
	if !recorded.HasLocations() || l.Failed() {
		return
	}
	l.enterVariable(recorded)
	if !l.locateInRegisters(v) {
		start := len(l.memory.locations)
		if l.isPlainList() {
			l.addPlainList(v)
		} else {
			l.locateAny(v)
		}
		v.Locations = l.memory.locations[start:]
		l.avoidMisreading(v)
	}
	switch dialect := &l.m.Spec.Dialect; {
	case len(v.Locations) == 0 && v.Class != SignedConstant && v.Class != UnsignedConstant && v.Class != RegisterList: // all were left out
		v.Class = OptimizedOut
	case !l.inMemory:
		v.AddressSpace = l.classOutsideMemory()
	case dialect.VariableSpace != 0:
		v.AddressSpace = l.space
	}
	l.heedDebugger(v)
}

// heedDebugger adapts a located variable to the faults of the target's debugger,
// and warns of those that it cannot avoid.
func (l *locator) heedDebugger(v *Variable) {
	x := &l.expression
	if x.Caveat != nil {
		l.Warnf(l.variable.Site(), record.Unsupported, "%w", x.Caveat)
	}
	switch {
	case !x.NeedsList || v.Class != SingleLocation || len(v.Locations) == 0:
	case l.routine == nil:
		l.Warnf(l.variable.Site(), record.Unsupported, "the debugger reads such a location only for a variable of a function")
	default:
		v.Class, v.Locations[0].Range = LocationList, l.scopeBounds
	}
	l.warnOfLostSpace(v)
	l.warnOfUnreadDescriptor()
}

// isPlainList reports whether the live ranges are a location list as they stand,
// as most are: rising ranges of offsets, each with the whole value in another
// location. They need no gathering and no sweep.
func (l *locator) isPlainList() bool {
	v := l.variable
	if v.Always.First != 0 || v.OverIndexes.First != 0 {
		return false
	}
	before, beforeAt := &record.LiveRange{}, record.Location{}
	for _, live := range l.m.LiveRanges.In(v.OverOffsets) {
		at := l.m.LocationOf(live.Location)
		if !live.Follows(before) || at.Kind.HasOperands() || live.From == before.To && at == beforeAt {
			return false
		}
		before, beforeAt = live, at
	}
	return record.Offset(before.To) <= l.size
}

func (l *locator) addPlainList(v *Variable) {
	v.Class = LocationList
	memory := l.memory
	for _, live := range l.m.LiveRanges.In(l.variable.OverOffsets) {
		code, at := Range{record.Offset(live.From), record.Offset(live.To)}, l.m.LocationOf(live.Location)
		if start := len(memory.bytes); at.Kind == record.ShortExpression {
			memory.bytes = at.AppendExpression(memory.bytes)
			memory.addLocation(code, memory.bytes[start:])
		} else {
			l.add(code, []bounded{{location: at}})
		}
	}
}

func (l *locator) locateAny(v *Variable) {
	all := l.gather()
	switch {
	case len(all) == 0:
	case slices.ContainsFunc(all, func(b bounded) bool { return b.Range != everywhere }):
		v.Class = LocationList
		for i := range all {
			if all[i].Range == everywhere {
				all[i].Range = l.scopeBounds
			}
		}
		l.sweep(all, l.add)
	default:
		v.Class = SingleLocation
		l.sweep(all, func(_ Range, pieces []bounded) {
			if pieces[0].piece.Size == 0 && isConstant(pieces[0].location.Kind) {
				l.setConstant(v, pieces[0].location)
			} else {
				l.add(everywhere, pieces)
			}
		})
	}
}

// check finds the faults in the locations of a variable that is not written.
func (l *locator) check(v *record.Variable) {
	l.enterVariable(v)
	l.scopeBounds = Range{0, l.size}
	l.sweep(l.gather(), l.add)
}

// gather turns the variable's live ranges into ranges of machine code.
func (l *locator) gather() []bounded {
	v, lives := l.variable, &l.m.LiveRanges
	l.all = l.all[:0]
	for _, live := range lives.In(v.Always) {
		l.gatherOver(everywhere, l.m.LocationOf(live.Location))
	}
	for _, live := range lives.In(v.OverOffsets) {
		code := Range{record.Offset(live.From), record.Offset(live.To)}
		if code.To > l.size {
			l.Failf(v.Site().At(code.To), record.OutOfRange, "the range [%#x, %#x) runs past the code, which ends at %#x", live.From, live.To, l.size)
		}
		l.gatherOver(code, l.m.LocationOf(live.Location))
	}
	for _, live := range lives.In(v.OverIndexes) {
		if l.text != nil {
			l.gatherLines(live.From, live.To, l.m.LocationOf(live.Location))
			continue
		}
		virtual := l.virtualCode()
		if virtual == nil {
			break
		}
		for _, code := range virtual.Ranges(visamap.Span{First: visamap.Index(live.From), End: visamap.Index(live.To)}) {
			l.gatherOver(Range(code), l.m.LocationOf(live.Location))
		}
	}
	return l.all
}

func (l *locator) gatherOver(code Range, location record.Location) {
	b := bounded{Range: code, location: location}
	if b.location.Kind == record.InPiece {
		operands := l.m.OperandsOf(b.location)
		b.piece, b.location = operands.Piece, operands.Inner
	}
	if b.location.Kind == record.InHalves {
		operands := l.m.OperandsOf(b.location)
		b.location, b.high = operands.Inner, operands.High
	}
	if l.names != nil {
		l.gatherInText(b)
	} else {
		l.gatherWithoutVISA(b)
	}
}

// virtualCode returns the finalizer's map for the variable's routine, or nil.
func (l *locator) virtualCode() *virtualCode {
	var code *virtualCode
	if scope := l.variable.Scope; scope != 0 {
		code = l.virtual[l.m.Scopes.At(scope).Function]
	}
	if code == nil {
		l.Failf(l.variable.Site(), record.Invalid, "its location is in terms of a virtual ISA, but its function has no index map or debug stream")
	}
	return code
}

// sweep turns live ranges that may overlap into ranges that do not. It calls visit
// for each, by rising offset, with the pieces of the variable that are live there.
// Neighbouring ranges with the same location are joined.
func (l *locator) sweep(waiting []bounded, visit func(Range, []bounded)) {
	slices.SortStableFunc(waiting, func(a, b bounded) int { return cmp.Compare(a.From, b.From) })
	active := l.active[:0]
	for at := record.Offset(0); (len(waiting) > 0 || len(active) > 0) && !l.Failed(); {
		if len(active) == 0 {
			at = waiting[0].From
		}
		for ; len(waiting) > 0 && waiting[0].From == at; waiting = waiting[1:] {
			active = l.activate(active, &waiting[0])
		}
		for len(waiting) > 0 && waiting[0].From <= firstEnd(active) && l.prolong(active, &waiting[0]) {
			waiting = waiting[1:]
		}
		end := firstEnd(active)
		if len(waiting) > 0 {
			end = min(end, waiting[0].From)
		}
		visit(Range{at, end}, active)
		active = slices.DeleteFunc(active, func(b bounded) bool { return b.To == end })
		at = end
	}
	l.active = active
}

func firstEnd(active []bounded) record.Offset {
	end := everywhere.To
	for i := range active {
		end = min(end, active[i].To)
	}
	return end
}

// prolong looks for an active range with the same piece and location as b. If there
// is one, it extends that range to cover b and returns true.
func (l *locator) prolong(active []bounded, b *bounded) bool {
	for i := range active {
		if a := &active[i]; a.piece == b.piece && l.m.SameLocation(a.location, b.location) && l.m.SameLocation(a.high, b.high) {
			a.To = max(a.To, b.To)
			return true
		}
	}
	return false
}

// activate adds b to the locations that hold at its start, which it must not contradict.
func (l *locator) activate(active []bounded, b *bounded) []bounded {
	i, _ := slices.BinarySearchFunc(active, b.piece.Offset, func(a bounded, offset uint64) int { return cmp.Compare(a.piece.Offset, offset) })
	for j := max(i-1, 0); j < min(i+1, len(active)); j++ {
		if l.prolong(active[j:j+1], b) {
			return active
		}
		if !overlap(active[j].piece, b.piece) {
			continue
		}
		if at, end := l.variable.Site(), min(active[j].To, b.To); end == everywhere.To {
			l.Failf(at, record.Conflict, "it is given two different locations that both hold always")
		} else {
			l.Failf(at.At(b.From), record.Conflict, "it is given two different locations over %s", l.text.describe(Range{b.From, end}))
		}
		return active
	}
	return slices.Insert(active, i, *b)
}

func overlap(a, b record.Piece) bool {
	return a.Size == 0 || b.Size == 0 || a.Offset < b.Offset+b.Size && b.Offset < a.Offset+a.Size
}
