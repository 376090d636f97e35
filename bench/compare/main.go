// Command compare measures dwarfgen beside other tools, after checking that
// they all give the same answers, and prints Markdown tables. Run it from the
// directory bench, on Debian or a system like it:
//
//	go run ./compare [-rows L,I,S] [-runs 5]
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// comparison is what one name in -rows measures.
type comparison struct {
	name string
	run  func(*session) error
}

var comparisons = []comparison{
	{"L", compareL}, {"I", compareI}, {"S", compareS}, {"J", compareJIT},
	{"pack", comparePack}, {"emit", compareEmit}, {"lookup", compareLookup},
	{"sizes", compareSizes}, {"growth", measureGrowth},
}

// session is one run of the command.
type session struct {
	ctx     context.Context
	source  string // the directory bench
	scratch string // where every program runs
	runs    int
	built   map[string]bool
	report  report
}

func main() {
	log.SetFlags(0)
	log.SetPrefix("compare: ")
	var names []string
	for _, c := range comparisons {
		names = append(names, c.name)
	}
	rows := flag.String("rows", strings.Join(names, ","), "what to measure, separated by commas")
	runs := flag.Int("runs", 5, "how often to run each program; the least time counts")
	flag.Parse()
	chosen := strings.Split(*rows, ",")
	if flag.NArg() > 0 || *runs < 1 || slices.ContainsFunc(chosen, func(n string) bool { return !slices.Contains(names, n) }) {
		flag.Usage()
		os.Exit(2)
	}
	if err := run(chosen, *runs); err != nil {
		log.Fatal(err)
	}
}

// run prints what it could measure, even if some of it failed.
func run(chosen []string, runs int) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	s := &session{ctx: ctx, runs: runs, built: map[string]bool{}}
	if s.source, err = os.Getwd(); err != nil {
		return err
	}
	if _, err := os.Stat("peers"); err != nil {
		return fmt.Errorf("run this in the directory bench: %w", err)
	}
	if s.scratch, err = os.MkdirTemp("", "dwarfgen-compare-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(s.scratch)) }()

	for _, c := range comparisons {
		if slices.Contains(chosen, c.name) && ctx.Err() == nil {
			log.Println("measuring", c.name)
			if failure := c.run(s); failure != nil {
				err = errors.Join(err, fmt.Errorf("%s: %w", c.name, failure))
			}
		}
	}
	_, failure := fmt.Print(s.report.String())
	return errors.Join(err, failure, ctx.Err())
}

// path returns the place of a scratch file.
func (s *session) path(name string) string { return filepath.Join(s.scratch, name) }

func (s *session) save(name string, data []byte) error {
	return os.WriteFile(s.path(name), data, 0o644)
}
