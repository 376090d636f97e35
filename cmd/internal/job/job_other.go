//go:build !linux

package job

import "errors"

// Run fails: the drivers' dumps are set up only on Linux.
func (*Job) Run() (Outcome, error) { return Outcome{}, errors.New("run works only on Linux") }
