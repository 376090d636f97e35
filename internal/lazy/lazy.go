// Package lazy puts off work that most runs of the command never need.
package lazy

import (
	"regexp"
	"sync"
)

// Regexp compiles a pattern when it is first used. Compiling all of them at the
// start would add a fifth to the time of a single lookup.
func Regexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}
