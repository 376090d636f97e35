package job

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// dumpPatience is how long a driver may take to start the file of a dump that was asked for.
	dumpPatience = 30 * time.Second
	// exitPatience is how long a program that has timed out gets between SIGTERM and SIGKILL.
	exitPatience = 5 * time.Second
	pollInterval = 200 * time.Millisecond
)

var (
	// endingSignals have the GPU dumped before they are passed on to the program's process group.
	endingSignals = []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT}
	// terminalSignals go to the whole group at once, as they would from a terminal.
	terminalSignals = []os.Signal{syscall.SIGTSTP, syscall.SIGCONT, syscall.SIGWINCH}
	// otherSignals go only to the program, since they would kill workers that do not expect them.
	otherSignals = []os.Signal{syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM, syscall.SIGABRT, syscall.SIGXCPU}
)

// process is a job that is running.
type process struct {
	*Job
	pid       int // and the id of its process group
	variables map[string]string
	dumps     *dumpFinder
	signals   chan os.Signal
	changes   chan syscall.WaitStatus
	// status is set once the program has ended.
	status *int
	// isSuspending is set between passing on SIGTSTP and the program's stop.
	isSuspending bool
}

// Run runs the program to its end. An error means that it did not start, and comes
// with the status that a shell would give, if it has one.
func (j *Job) Run() (Outcome, error) {
	f, err := makeFolders(j.DumpDir)
	if err != nil {
		return Outcome{}, err
	}
	defer f.remove()
	environment, variables := j.environment(f)
	if err := j.checkVariables(variables); err != nil {
		return Outcome{}, err
	}
	j.allowAMDCores()
	p := &process{
		Job: j, variables: variables, dumps: newDumpFinder(variables[cudaFile], variables[rocrFile], rocrOldFile),
		signals: make(chan os.Signal, 16), changes: make(chan syscall.WaitStatus),
	}
	for _, s := range slices.Concat(endingSignals, terminalSignals, otherSignals) {
		if !signal.Ignored(s) { // as under nohup; the program inherits that
			signal.Notify(p.signals, s)
		}
	}
	defer signal.Stop(p.signals)

	// Pdeathsig is sent when the thread that started the program ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := p.start(environment); errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return Outcome{Status: statusNotFound}, err
	} else if err != nil {
		return Outcome{Status: statusCannotRun}, err
	}
	outcome := Outcome{Status: p.supervise()}
	passTerminal(p.pid, syscall.Getpgrp())
	p.waitWhile(func() bool { return isBeingWritten(p.dumps.find()) }) // by a worker that outlives the program

	outcome.Dumps = slices.Sorted(maps.Keys(p.dumps.find()))
	for _, path := range outcome.Dumps {
		if filepath.Dir(path) == f.dumps {
			_ = os.Chmod(path, 0o600) // so that it stays private when it is moved; the folder is already
		}
	}
	if outcome.Status == 0 && len(outcome.Dumps) == 0 {
		j.warnOfHiddenFaults(variables)
	} else if f.isFull() {
		j.Say("the disk of %s is full, so dumps may be missing or cut short: choose another with --dump-dir", f.dumps)
	} else if len(outcome.Dumps) == 0 {
		j.warnOfOtherFolders()
	}
	return outcome, nil
}

func (p *process) start(environment []string) error {
	path, err := exec.LookPath(p.Args[0])
	if err != nil && !errors.Is(err, exec.ErrDot) {
		return withStartHint(err, p.Args[0])
	}
	attributes := &syscall.ProcAttr{
		Env: environment, Files: []uintptr{0, 1, 2},
		// SIGKILL cannot be passed on in any other way.
		Sys: &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL},
	}
	p.pid, err = syscall.ForkExec(path, p.Args, attributes)
	if errors.Is(err, syscall.ENOEXEC) && !strings.Contains(firstLine(path), "\x00") { // as shells and execvp do
		p.pid, err = syscall.ForkExec("/bin/sh", slices.Concat([]string{"sh", "--", path}, p.Args[1:]), attributes)
	}
	if errors.Is(err, fs.ErrNotExist) && strings.HasPrefix(firstLine(path), "#!") {
		return fmt.Errorf("starting %s: the interpreter in its first line, %q: %w", path, firstLine(path), err)
	}
	if err != nil {
		return &fs.PathError{Op: "starting", Path: path, Err: err}
	}
	go func() {
		for {
			var status syscall.WaitStatus
			_, err := syscall.Wait4(p.pid, &status, syscall.WUNTRACED, nil)
			if errors.Is(err, syscall.EINTR) {
				continue
			}
			if err != nil { // SIGCHLD is ignored, and the status is lost
				status = statusCannotRun << 8
			}
			p.changes <- status
			if !status.Stopped() {
				return
			}
		}
	}()
	return nil
}

// firstLine returns the start of a program's file, or "".
func firstLine(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close() //nolint:errcheck // only read
	start := make([]byte, 256)
	n, _ := file.Read(start)
	line, _, _ := strings.Cut(string(start[:n]), "\n")
	return line
}

// withStartHint adds the usual reasons why a name is no program.
func withStartHint(err error, name string) error {
	info, missing := os.Stat(name)
	switch {
	case missing == nil && info.Mode().IsRegular() && info.Mode()&0o111 == 0:
		return fmt.Errorf("%w; name a script's interpreter too, as in: dwarfgen run -- python train.py", err)
	case missing == nil && info.Mode().IsRegular() && !strings.Contains(name, "/"):
		return fmt.Errorf("%w; for the file in this folder, write ./%s", err, name)
	case missing != nil && strings.ContainsAny(name, "= "):
		return fmt.Errorf("%w; no shell reads the command, so set variables before dwarfgen, and give each argument apart", err)
	}
	return err
}

// supervise passes signals on until the program ends, and returns the job's status.
func (p *process) supervise() int {
	var timeout <-chan time.Time
	if p.Timeout > 0 {
		timeout = time.After(p.Timeout)
	}
	var dumpedFor syscall.Signal
	isSpared := false
	for p.status == nil {
		select {
		case status := <-p.changes:
			p.changed(status)
		case s := <-p.signals:
			number, _ := s.(syscall.Signal)
			switch {
			case !slices.Contains(endingSignals, s) || dumpedFor != 0:
			case !isSpared && p.shutsDownOn(number):
				isSpared = true
				p.Say("the program handles %s, perhaps to save its state, which a dump would prevent: send it again to dump the GPU", unix.SignalName(number))
			case p.dumpGPUs():
				dumpedFor = number
			}
			p.passOn(s)
		case <-timeout:
			p.Say("the program is still running after %v", p.Timeout)
			if !p.dumpGPUs() {
				p.Say("no process takes requests for a dump: only those that have started CUDA, with dumps on, do")
			}
			p.end()
			return StatusTimedOut
		}
	}
	if dumpedFor != 0 && *p.status == statusSignaled+int(syscall.SIGABRT) { // the driver ended it before the signal could
		return statusSignaled + int(dumpedFor)
	}
	return *p.status
}

// shutsDownOn reports whether a process that uses the GPU has its own way to answer a
// scheduler's request to end. A dump is the end of a process's work on the GPU.
func (p *process) shutsDownOn(s syscall.Signal) bool {
	pids := slices.Collect(maps.Values(cudaPipes(p.variables)))
	return (s == syscall.SIGTERM || s == syscall.SIGHUP) && slices.ContainsFunc(pids, func(pid string) bool { return handles(pid, s) })
}

func (p *process) changed(status syscall.WaitStatus) {
	switch {
	case status.Stopped():
		p.stopped(status.StopSignal())
	case status.Signaled():
		p.status = new(statusSignaled + int(status.Signal()))
	default:
		p.status = new(status.ExitStatus())
	}
}

func (p *process) passOn(s os.Signal) {
	number, _ := s.(syscall.Signal)
	switch {
	case !slices.Contains(otherSignals, s):
		p.isSuspending = number == syscall.SIGTSTP
		p.signalGroup(number)
	case p.status == nil:
		_ = syscall.Kill(p.pid, number) // it may just have ended
	}
}

func (p *process) signalGroup(s syscall.Signal) { _ = syscall.Kill(-p.pid, s) } // the group may be empty

// end stops all of the program's process group, by force if need be.
func (p *process) end() {
	p.signalGroup(syscall.SIGTERM)
	p.signalGroup(syscall.SIGCONT)
	deadline := time.Now().Add(exitPatience)
	p.waitWhile(func() bool { return syscall.Kill(-p.pid, 0) == nil && time.Now().Before(deadline) })
	p.signalGroup(syscall.SIGKILL)
	if p.status == nil {
		_ = syscall.Kill(p.pid, syscall.SIGKILL) // it may have left its group
	}
	p.waitWhile(func() bool { return p.status == nil })
}

// dumpGPUs asks each CUDA process for a dump, and waits until those are written. It reports whether there was any to ask.
func (p *process) dumpGPUs() bool {
	before, asked := p.dumps.find(), 0
	for pipe := range cudaPipes(p.variables) {
		if requestDump(pipe) {
			asked++
		}
	}
	if asked == 0 {
		return false
	}
	p.Say("dumping the GPU first; interrupt to skip that")
	deadline, last := time.Now().Add(dumpPatience), before
	p.waitWhile(func() bool {
		found := p.dumps.find()
		isGrowing := !maps.EqualFunc(last, found, isUnchanged)
		last = found
		isDue := len(found) < len(before)+asked && p.status == nil && time.Now().Before(deadline)
		return isDue || isGrowing || isBeingWritten(found)
	})
	return true
}

// waitWhile polls a condition, and gives up at a signal that asks to end. It passes all signals on.
func (p *process) waitWhile(condition func() bool) {
	for condition() {
		select {
		case status := <-p.changes:
			p.changed(status)
		case s := <-p.signals:
			p.passOn(s)
			if slices.Contains(endingSignals, s) {
				return
			}
		case <-time.After(pollInterval):
		}
	}
}
