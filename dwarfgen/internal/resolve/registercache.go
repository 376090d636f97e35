package resolve

import (
	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"
	"github.com/dwarfgen/dwarfgen/internal/arch"
)

// registerCache remembers the expressions of values in registers and their spill
// slots. A compiler puts values of a few sizes in the same few again and again,
// and a vendor's lane expression takes far longer to work out than to copy.
type registerCache struct {
	of    outputKey
	slots []cachedExpression // empty until an output has live ranges
}

// outputKey is all that a dialect sees and that is fixed for one output.
type outputKey struct {
	spec        *arch.Spec
	processor   *arch.Processor
	addressSize int
}

// expressionKey is all that a dialect sees of a location and that can change within one output.
type expressionKey struct {
	location            record.Location
	size, used, element uint64
	lanes               int
}

type cachedExpression struct {
	key      expressionKey
	space    uint64 // if inMemory
	inMemory bool
	size     uint8
	bytes    [38]byte
}

const registerCacheBits = 12

// reset keeps the expressions of the output before, if they hold for this one too.
func (c *registerCache) reset(m *record.Module, out *Output) {
	if of := (outputKey{m.Spec, out.Processor, out.AddressSize}); of != c.of && m.LiveRanges.Last() > 0 {
		c.of = of
		c.slots = record.Zeroed(c.slots, 1<<registerCacheBits)
	}
}

// addWhole is add for a location that holds the whole value.
func (l *locator) addWhole(code Range, location record.Location) {
	memory := l.memory
	start := len(memory.bytes)
	if location.Kind == record.ShortExpression {
		memory.bytes = location.AppendExpression(memory.bytes)
		memory.addLocation(code, start)
		return
	}
	if kind := location.Kind.Base(); kind != record.InRegister && kind != record.InSpill {
		l.add(code, []bounded{{location: location}})
		return
	}
	key := expressionKey{location, l.layout.Size, l.layout.Used, l.layout.Element, l.target.Lanes}
	slot := &l.cache.slots[record.Mix(uint64(location.Register)^location.Value<<20, key.size<<40)>>(64-registerCacheBits)]
	if conflicts := slot.inMemory && l.inMemory && l.space != slot.space; slot.key == key && !conflicts {
		memory.bytes = append(memory.bytes, slot.bytes[:slot.size]...)
		memory.addLocation(code, start)
		if slot.inMemory {
			l.space, l.inMemory = slot.space, true
		}
		return
	}
	before := len(memory.locations)
	l.add(code, []bounded{{location: location}})
	// A fault or a caveat has to be reported each time, so what has one is not kept.
	if x, expression := &l.expression, memory.bytes[start:]; len(memory.locations) > before && x.Caveat == nil && len(expression) <= len(slot.bytes) {
		*slot = cachedExpression{key: key, space: x.Space, inMemory: x.InMemory, size: uint8(len(expression))}
		copy(slot.bytes[:], expression)
	}
}
