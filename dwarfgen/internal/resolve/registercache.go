package resolve

import (
	"bytes"

	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"
	"github.com/dwarfgen/dwarfgen/internal/arch"
)

// registerCache remembers the expressions of scalars in registers and spill slots.
// A compiler uses the same few registers and slots again and again, and a
// vendor's lane expression takes several times as long to work out as to look up.
type registerCache struct {
	of          outputKey
	expressions map[uint64]*cachedExpression
}

// outputKey holds the inputs of a dialect that do not change during one output.
type outputKey struct {
	spec        *arch.Spec
	processor   *arch.Processor
	addressSize int
}

type cachedExpression struct {
	bytes    []byte
	space    uint64 // if inMemory
	inMemory bool
}

const maxCachedExpressions = 1 << 13

// reset keeps the expressions of the output before, if they hold for this one too.
func (c *registerCache) reset(m *record.Module, out *Output) {
	if of := (outputKey{m.Spec, out.Processor, out.AddressSize}); of != c.of || len(c.expressions) >= maxCachedExpressions {
		*c = registerCache{of, map[uint64]*cachedExpression{}}
	}
}

// cacheKey packs the dialect's other inputs into one word, which a map finds
// twice as fast as a struct. It returns 0 for a location that is not cached.
func (l *locator) cacheKey(at *record.Location) uint64 {
	kind, size := at.Kind.Base(), l.layout.Size
	isScalar := size == l.layout.Used && size == l.layout.Element
	if kind != record.InRegister && kind != record.InSpill || !isScalar || size >= 1<<5 || at.Value >= 1<<18 || at.Stride != 0 || at.Space != 0 {
		return 0
	}
	isSpill, isPerLane := uint64(kind/record.InSpill), uint64(at.Kind/record.PerLane)
	return uint64(at.Register)<<32 | at.Value<<14 | uint64(l.target.Lanes)<<7 | size<<2 | isSpill<<1 | isPerLane
}

// addWhole is add for a location that holds the whole value.
func (l *locator) addWhole(code Range, at *record.Location) {
	memory, key := l.memory, l.cacheKey(at)
	if start := len(memory.bytes); at.Kind == record.ShortExpression {
		memory.bytes = at.AppendExpression(memory.bytes)
		memory.addLocation(code, memory.bytes[start:])
		return
	}
	// A second address space may be a fault, which add reports.
	if known := l.cache.expressions[key]; known != nil && (!l.inMemory || !known.inMemory || l.space == known.space) {
		memory.addLocation(code, known.bytes)
		if known.inMemory {
			l.space, l.inMemory = known.space, true
		}
		return
	}
	before := len(memory.locations)
	l.add(code, []bounded{{location: *at}})
	// An expression with an error or a warning is not cached, so that each use reports it.
	if x := &l.expression; key != 0 && len(memory.locations) > before && x.Caveat == nil && len(l.cache.expressions) < maxCachedExpressions {
		l.cache.expressions[key] = &cachedExpression{bytes.Clone(memory.locations[before].Expression), x.Space, x.InMemory}
	}
}
