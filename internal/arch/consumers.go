package arch

// Consumers holds what a vendor's tools demand of a debug binary.
type Consumers struct{}
