package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"time"
)

// execute runs a program in the scratch directory and returns its processor
// time. Standard input is a scratch file, if one is named.
func (s *session) execute(stdin string, stdout io.Writer, args ...string) (time.Duration, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(s.ctx, args[0], args[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = s.scratch, stdout, &stderr
	if stdin != "" {
		f, err := os.Open(s.path(stdin))
		if err != nil {
			return 0, err
		}
		defer f.Close() //nolint:errcheck // only read
		cmd.Stdin = f
	}
	if err := cmd.Run(); err != nil {
		return 0, fmt.Errorf("%s: %w\n%.2000s", strings.Join(args, " "), err, bytes.TrimSpace(stderr.Bytes()))
	}
	return cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime(), nil
}

func (s *session) output(args ...string) (string, error) {
	var out strings.Builder
	_, err := s.execute("", &out, args...)
	return out.String(), err
}

func (s *session) do(args ...string) error {
	_, err := s.execute("", nil, args...)
	return err
}

// program is a command line to measure.
type program struct {
	args    []string
	stdin   string
	product string // a file that it writes, removed before each run
	// driver says that it prints the seconds of its work, which then stand in
	// place of the whole process's. Ours adds its allocations and their bytes.
	driver bool
}

// cost is what a program took.
type cost struct {
	seconds                     float64 // of processor time, user and system
	peakBytes                   float64 // resident
	allocations, allocatedBytes float64
}

// measure returns the least time and the least peak of each program. They take
// turns, so that a busy spell on the machine slows them all.
func (s *session) measure(runs int, programs ...program) ([]cost, error) {
	least := make([]cost, len(programs))
	for run := range runs {
		for i, p := range programs {
			c, err := s.measureOnce(p)
			if err != nil {
				return nil, err
			}
			if run > 0 {
				c.seconds, c.peakBytes = min(c.seconds, least[i].seconds), min(c.peakBytes, least[i].peakBytes)
			}
			least[i] = c
		}
	}
	return least, nil
}

// measureOnce starts the program from GNU time. Linux counts the parent's
// memory at the fork towards a child's peak, and this process is large.
func (s *session) measureOnce(p program) (c cost, err error) {
	if err := s.need(gnuTime, p.args[0]); err != nil {
		return c, err
	}
	if p.product != "" {
		if err := os.Remove(s.path(p.product)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return c, err
		}
	}
	var printed bytes.Buffer
	var stdout io.Writer
	if p.driver {
		stdout = &printed
	}
	spent, err := s.execute(p.stdin, stdout, append([]string{gnuTime, "--format=%M", "--output=peak"}, p.args...)...)
	if err != nil {
		return c, err
	}
	c.seconds = spent.Seconds()
	if p.driver {
		if n, err := fmt.Fscan(&printed, &c.seconds, &c.allocations, &c.allocatedBytes); n == 0 {
			return c, fmt.Errorf("%s printed no time: %w", p.args[0], err)
		}
	}
	peak, err := os.ReadFile(s.path("peak"))
	if err != nil {
		return c, err
	}
	_, err = fmt.Sscan(string(peak), &c.peakBytes)
	c.peakBytes *= 1024
	return c, err
}
