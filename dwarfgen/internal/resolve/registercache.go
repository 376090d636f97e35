package resolve

import (
	"math"

	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"
	"github.com/dwarfgen/dwarfgen/internal/arch"
)

// registerCache remembers the expressions of scalars in registers and spill slots.
// A compiler uses the same few registers and slots again and again, and a
// vendor's lane expression takes several times as long to work out as to look up.
type registerCache struct {
	of    outputKey
	slots []cachedExpression // an open-addressed hash table
	used  int
	bytes []byte
}

// outputKey holds the inputs of a dialect that do not change during one output.
type outputKey struct {
	spec        *arch.Spec
	processor   *arch.Processor
	addressSize int
}

type cachedExpression struct {
	key      uint64 // 0 in a free slot
	start    uint32 // in the cache's bytes
	size     uint16
	space    uint8 // if inMemory
	inMemory bool
}

const (
	firstCacheSlots      = 1 << 8
	maxCachedExpressions = 1 << 13
	// cacheSpread is the slots for each expression. A lookup that needs a second slot is a mispredicted branch.
	cacheSpread = 4
)

// reset keeps the expressions of the output before, if they hold for this one too.
func (c *registerCache) reset(m *record.Module, out *Output) {
	if of := (outputKey{m.Spec, out.Processor, out.AddressSize}); of != c.of || c.isFull() {
		*c = registerCache{of: of, slots: make([]cachedExpression, firstCacheSlots)}
	}
}

func (c *registerCache) isFull() bool { return c.used >= maxCachedExpressions }

// slotOf returns the slot that has a key, or the free one where it belongs.
func (c *registerCache) slotOf(key uint64) *cachedExpression {
	for i := record.Mix(0, key) >> 40; ; i++ {
		if slot := &c.slots[i&uint64(len(c.slots)-1)]; slot.key == key || slot.key == 0 {
			return slot
		}
	}
}

// add returns nil if there is no room.
func (c *registerCache) add(key uint64, x *arch.Expression) *cachedExpression {
	if c.isFull() || len(x.Bytes) > math.MaxUint16 || x.Space > math.MaxUint8 {
		return nil
	}
	if cacheSpread*c.used >= len(c.slots) {
		old := c.slots
		c.slots = make([]cachedExpression, 2*len(old))
		for _, known := range old {
			*c.slotOf(known.key) = known
		}
	}
	slot := c.slotOf(key)
	*slot = cachedExpression{key, uint32(len(c.bytes)), uint16(len(x.Bytes)), uint8(x.Space), x.InMemory}
	c.bytes = append(c.bytes, x.Bytes...)
	c.used++
	return slot
}

// locateInRegisters makes the variable a [RegisterList], if its live ranges are a location list as they stand and
// each is a scalar in a register or a spill slot. Most variables of a binary are such, and take this one pass.
func (l *locator) locateInRegisters(v *Variable) bool {
	recorded, size, memory := l.variable, l.layout.Size, l.memory
	isScalar := size == l.layout.Used && size == l.layout.Element && size < 1<<5
	if !isScalar || l.output.InText || recorded.Always.First != 0 || recorded.OverIndexes.First != 0 {
		return false
	}
	// A key packs the inputs of the dialect that may change during an output.
	variableKey := (uint64(l.target.Lanes)<<5 | size) << 32
	first := len(memory.inRegisters)
	before := &record.LiveRange{}
	for next := recorded.OverOffsets.First; next != 0; {
		var live *record.LiveRange
		live, next = l.m.LiveRanges.AtAndNext(next)
		key := variableKey | uint64(live.Location)
		known := l.cache.slotOf(key)
		if known.key == 0 {
			known = l.workOut(key, live.Location)
		}
		// A second address space may be a fault, which the usual way reports.
		if known == nil || !live.Follows(before) || record.Offset(live.To) > l.size || known.inMemory && l.inMemory && l.space != uint64(known.space) {
			memory.inRegisters = memory.inRegisters[:first]
			l.enterVariable(recorded)
			return false
		}
		if known.inMemory {
			l.space, l.inMemory = uint64(known.space), true
		}
		code := Range{record.Offset(live.From), record.Offset(live.To)}
		memory.inRegisters = append(memory.inRegisters, RegisterLocation{code, known.start, uint32(known.size)})
		before = live
	}
	v.Class, v.FirstInRegister, v.EndInRegister = RegisterList, uint32(first), uint32(len(memory.inRegisters))
	return true
}

// workOut adds a location's expression to the cache. It returns nil for a location of another
// kind, and for one with an error or a warning, which each use must report.
func (l *locator) workOut(key uint64, at record.LocationRef) *cachedExpression {
	if !at.IsShort() {
		return nil
	}
	x := &l.expression
	x.Bytes = l.memory.bytes[len(l.memory.bytes):]
	if err := l.appendPieces(everywhere, []bounded{{location: l.m.LocationOf(at)}}); err != nil || x.Caveat != nil {
		return nil
	}
	return l.cache.add(key, x)
}
