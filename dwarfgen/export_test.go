package dwarfgen

// SetMaxSectionSize lowers the limit of 32-bit DWARF and returns what restores it.
func SetMaxSectionSize(n uint64) (restore func()) {
	old := maxSectionSize
	maxSectionSize = n
	return func() { maxSectionSize = old }
}
