// Package limit holds the one error that every package exports as ErrLimit, so
// that a caller need not know which of them met the limit.
package limit

import "errors"

// Err is wrapped by the error for input or output past a documented limit.
var Err = errors.New("limit exceeded")
