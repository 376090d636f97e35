package dwarfgen

// registerCache remembers the expressions of values in registers. A large module
// puts values of a few sizes in the same few registers again and again, and a
// vendor's lane expression takes far longer to work out than to copy.
type registerCache struct {
	entries []cachedExpression // empty for a module too small to gain
}

type cachedExpression struct {
	key   expressionKey
	size  uint8
	bytes [47]byte
}

type expressionKey struct {
	place               placeRef
	size, used, element uint64
	lanes               int
}

const registerCacheBits = 11

func (c *registerCache) reset(lives liveID) {
	if c.entries = c.entries[:0]; lives >= 8<<registerCacheBits {
		c.entries = zeroed(c.entries, 1<<registerCacheBits)
	}
}

// registerExpression is build for a whole value in a register.
func (e *encoder) registerExpression(v *variableRecord, sp span, register placeRef) []byte {
	l := &e.locator
	key := expressionKey{register, l.shape.size, l.shape.used, l.shape.element, e.kernel.lanes}
	var slot *cachedExpression
	if len(l.cache.entries) > 0 {
		slot = &l.cache.entries[mix(uint64(register)>>32^uint64(register)<<32, key.size<<20)>>(64-registerCacheBits)]
		if slot.key == key {
			l.symbols = l.symbols[:0]
			return slot.bytes[:slot.size]
		}
	}
	l.stays = append(l.stays[:0], stay{span: sp, place: register})
	expression := e.build(v, sp, l.stays)
	if slot != nil && len(expression) <= len(slot.bytes) {
		slot.key, slot.size = key, uint8(copy(slot.bytes[:], expression))
	}
	return expression
}
