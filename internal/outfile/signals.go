package outfile

import (
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"
)

// A guard removes temporary files when it is released, or when a signal
// is about to end the process.
type guard struct {
	signals chan os.Signal
	done    chan struct{}

	mu   sync.Mutex // held for good once a signal has come
	undo func()
}

func guardAgainstSignals(undo func()) *guard {
	g := &guard{signals: make(chan os.Signal, 1), done: make(chan struct{}), undo: undo}
	for _, s := range []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP} {
		if !signal.Ignored(s) { // nohup's choice stands
			signal.Notify(g.signals, s)
		}
	}
	go func() {
		defer close(g.done)
		if s, ok := <-g.signals; ok {
			g.mu.Lock()
			g.undo()
			dieOf(s)
		}
	}()
	return g
}

// do runs a step during which no signal acts.
func (g *guard) do(step func() error) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	return step()
}

func (g *guard) release() {
	g.mu.Lock()
	g.undo()
	g.mu.Unlock()
	signal.Stop(g.signals)
	close(g.signals)
	<-g.done
}

// dieOf ends the process by the signal itself where the system can, so that a
// calling shell or make stops too.
func dieOf(s os.Signal) {
	signal.Reset(s)
	if self, err := os.FindProcess(os.Getpid()); err == nil && self.Signal(s) == nil {
		time.Sleep(time.Second) // delivery is not immediate
	}
	const interrupted = 130
	os.Exit(interrupted)
}
