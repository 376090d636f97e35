package resolve

import "github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"

// registerCache remembers the expressions of values in registers. A large module
// puts values of a few sizes in the same few registers again and again, and a
// vendor's lane expression takes far longer to work out than to copy.
type registerCache []cachedExpression // empty for a module too small to gain

type cachedExpression struct {
	key   expressionKey
	size  uint8
	bytes [47]byte
}

// expressionKey is all that a dialect sees of a location and that can change within one output.
type expressionKey struct {
	location            record.Location
	size, used, element uint64
	lanes               int
}

const registerCacheBits = 11

func (c *registerCache) reset(m *record.Module) {
	*c = (*c)[:0]
	if m.LiveRanges.Last() >= 8<<registerCacheBits {
		*c = record.Zeroed(*c, 1<<registerCacheBits)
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
	if len(l.cache) == 0 || location.Kind.Base() != record.InRegister {
		l.add(code, []bounded{{location: location}})
		return
	}
	key := expressionKey{location, l.layout.Size, l.layout.Used, l.layout.Element, l.target.Lanes}
	slot := &l.cache[record.Mix(uint64(location.Register), key.size<<40)>>(64-registerCacheBits)]
	if slot.key == key {
		memory.bytes = append(memory.bytes, slot.bytes[:slot.size]...)
		memory.addLocation(code, start)
		return
	}
	l.add(code, []bounded{{location: location}})
	// An address space or a caveat is not kept, so an expression that has one is not either.
	if expression := memory.bytes[start:]; len(expression) <= len(slot.bytes) && !l.expression.InMemory && l.expression.Caveat == nil {
		slot.key, slot.size = key, uint8(copy(slot.bytes[:], expression))
	}
}
