package arch

// Evaluation says how a vendor's expressions and stopped waves are read.
type Evaluation struct{}
