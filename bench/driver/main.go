//go:build unix

// Command driver does one job of package bench on one core, and prints the
// processor seconds, allocations and allocated bytes that it took. Command
// compare runs it, so that each job starts cold and has its own peak memory.
//
//	driver JOB [OUTPUT]
//
// Given OUTPUT, it saves each section as OUTPUT.debug_line and so on.
package main

import (
	"fmt"
	"log"
	"os"
	"runtime"
	"syscall"
	"time"

	"github.com/dwarfgen/dwarfgen/bench"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) < 2 {
		log.Fatal("usage: driver JOB [OUTPUT]")
	}
	runtime.GOMAXPROCS(1)
	job, err := bench.Prepare(os.Args[1])
	check(err)
	runtime.GC() // the input's garbage is not the job's

	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	start := processorTime()
	debug, err := job()
	spent := processorTime() - start
	check(err)
	runtime.ReadMemStats(&after)
	fmt.Println(spent.Seconds(), after.Mallocs-before.Mallocs, after.TotalAlloc-before.TotalAlloc)

	if len(os.Args) > 2 {
		for _, s := range debug.Sections {
			check(os.WriteFile(os.Args[2]+s.Name, s.Data, 0o644))
		}
	}
}

func processorTime() time.Duration {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
