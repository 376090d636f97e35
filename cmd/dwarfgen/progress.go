package main

import (
	"fmt"
	"io"
	"io/fs"
	"time"
)

const (
	progressDelay    = 500 * time.Millisecond // quicker work shows none
	progressInterval = 100 * time.Millisecond
)

// progress keeps one line of a terminal up to date during long work.
type progress struct {
	terminal io.Writer // nil where the output is no terminal
	due      time.Time
	width    int // of the line on show
}

func newProgress(w io.Writer) *progress {
	p := &progress{due: time.Now().Add(progressDelay)}
	if file, ok := w.(fs.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode()&fs.ModeCharDevice != 0 {
			p.terminal = w
		}
	}
	return p
}

// show takes a total of 0 for one that is not known.
func (p *progress) show(task string, done, total int64) {
	if p.terminal == nil || time.Now().Before(p.due) {
		return
	}
	if total > 0 {
		task += fmt.Sprintf(": %d%%", 100*done/total)
	} else if done > 0 {
		task += fmt.Sprintf(": %d MiB", done>>20)
	}
	fmt.Fprintf(p.terminal, "\r%-*s", p.width, task)
	p.due, p.width = time.Now().Add(progressInterval), max(p.width, len(task))
}

func (p *progress) clear() {
	if p.width > 0 {
		fmt.Fprintf(p.terminal, "\r%*s\r", p.width, "")
		p.width = 0
	}
}

// before returns a writer to w that first clears the line, since both may go to one terminal.
func (p *progress) before(w io.Writer) io.Writer { return clearing{p, w} }

type clearing struct {
	meter *progress
	w     io.Writer
}

func (c clearing) Write(text []byte) (int, error) {
	c.meter.clear()
	return c.w.Write(text)
}
