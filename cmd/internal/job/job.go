// Package job runs a program so that the GPU's driver leaves a dump when a kernel
// faults or hangs, and finds those dumps afterwards.
package job

import "time"

// Job is a program to run, with all the processes that it starts.
type Job struct {
	// Args is the program's name and its arguments. It inherits this process's
	// standard streams and environment.
	Args []string
	// DumpDir is where dumps go. If it is empty, they go to a new temporary folder.
	DumpDir string
	// Timeout, unless 0, is how long the program may run before it is dumped and ended.
	Timeout time.Duration
	// AllMemory asks for dumps that hold the GPU's global memory too.
	AllMemory bool
	// Say prints a sentence for the user.
	Say func(format string, args ...any)
}

// Outcome is how a job ended.
type Outcome struct {
	// Status is the program's exit status, as a shell gives it, or one of those below.
	Status int
	// Dumps is the paths of the dumps that the job left, sorted.
	Dumps []string
}

// The statuses that are not the program's own. They are those of timeout(1) and of shells.
const (
	StatusTimedOut  = 124
	statusCannotRun = 126
	statusNotFound  = 127
	statusSignaled  = 128 // plus the signal's number
)
