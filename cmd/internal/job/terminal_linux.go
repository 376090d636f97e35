package job

import (
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"
)

// The program has a process group of its own, so that Ctrl-C reaches this process
// first and the GPU can be dumped before the program ends. That puts the program in
// the background, where the system stops it if it reads or sets up the terminal.
// It is then given the terminal, and from there on gets Ctrl-C directly.

// stopped answers a stop of the program, as a shell would.
func (p *process) stopped(cause syscall.Signal) {
	wantsTerminal := cause == syscall.SIGTTIN || cause == syscall.SIGTTOU
	switch {
	case wantsTerminal && passTerminal(syscall.Getpgrp(), p.pid):
		p.signalGroup(syscall.SIGCONT)
	case passTerminal(p.pid, syscall.Getpgrp()):
		// Ctrl-Z reached only the program. The shell waits for all of this process's group to stop.
		_ = syscall.Kill(0, syscall.SIGSTOP)
	case wantsTerminal || p.isSuspending:
		_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
	}
	p.isSuspending = false
}

// passTerminal makes a process group the terminal's foreground group, if that is now the group from.
func passTerminal(from, to int) bool {
	terminal, err := unix.Open("/dev/tty", unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer func() { _ = unix.Close(terminal) }()
	if foreground, err := unix.IoctlGetUint32(terminal, unix.TIOCGPGRP); err != nil || int(foreground) != from {
		return false
	}
	signal.Ignore(syscall.SIGTTOU) // taking the terminal back would stop this process
	return unix.IoctlSetPointerInt(terminal, unix.TIOCSPGRP, to) == nil
}
