package limit

// Budget bounds the work that one input may cause. Parts of a file may be shared,
// and expressions may loop, so the size of the input alone is no bound.
// A nil Budget never runs out.
type Budget struct {
	total, used int64
	perByte     int64
	err         error
}

// NewBudget returns a budget of some units of work, to which [Budget.Grow] adds
// perByte more for each byte of input. Once it is overdrawn, Spend returns err,
// which should wrap [Err].
func NewBudget(units, perByte int64, err error) *Budget {
	return &Budget{total: units, perByte: perByte, err: err}
}

// Grow adds the budget for size more bytes of input, and returns b.
func (b *Budget) Grow(size int64) *Budget {
	b.total += b.perByte * size
	return b
}

// Spend takes n units from the budget, and fails if it is then overdrawn.
func (b *Budget) Spend(n int) error { return b.SpendEach(1, n) }

// SpendEach is Spend for count things that cost n units each.
func (b *Budget) SpendEach(count, n int) error {
	if b == nil {
		return nil
	}
	b.used += int64(count) * int64(n)
	if b.used > b.total {
		return b.err
	}
	return nil
}

// Renew gives back all that was spent.
func (b *Budget) Renew() { b.used = 0 }

// Used returns how many units have been spent.
func (b *Budget) Used() int64 { return b.used }

// Exhausted reports whether nothing is left.
func (b *Budget) Exhausted() bool { return b.used >= b.total }
