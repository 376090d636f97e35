// Package gdbtest runs gdb, or a debugger built on it, through a list of
// commands and tells apart what each one printed.
package gdbtest

import (
	"context"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Prompt stands before each command in a transcript.
const Prompt = "(gdb) "

// timeout ends a debugger that hangs while its output can still be logged.
const timeout = 90 * time.Second

// Step is a command and a regular expression that its output must match.
// The output has no space around it.
type Step struct{ Command, Want string }

// Run debugs program, a path and its arguments, and returns each command's
// output, errors included. It logs the whole transcript.
func Run(t *testing.T, debugger string, program, commands []string) []string {
	t.Helper()
	args := []string{"-nx", "-batch", "-ex", "set breakpoint pending on"}
	for _, command := range commands {
		args = append(args, "-ex", `echo `+Prompt+command+`\n`, "-ex", command)
	}
	// The exit status is that of the last command, so end with one that works.
	args = append(append(args, "-ex", "echo", "--args"), program...)

	ctx, cancel := context.WithTimeout(t.Context(), timeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, debugger, args...)
	cmd.WaitDelay = time.Second
	transcript, err := cmd.CombinedOutput()
	t.Logf("%s %s\n%s", debugger, strings.Join(program, " "), transcript)
	assert.NoError(t, err)

	replies := strings.Split(string(transcript), Prompt)[1:]
	require.Len(t, replies, len(commands), "the debugger did not run every command")
	for i, reply := range replies {
		replies[i] = strings.TrimSpace(strings.TrimPrefix(reply, commands[i]))
	}
	return replies
}

// Check is [Run] with a check of each command's output.
func Check(t *testing.T, debugger string, program []string, steps []Step) {
	t.Helper()
	var commands []string
	for _, step := range steps {
		commands = append(commands, step.Command)
	}
	for i, reply := range Run(t, debugger, program, commands) {
		assert.Regexp(t, steps[i].Want, reply, "command %d: %s", i+1, commands[i])
	}
}

// Do is a step whose output does not matter.
func Do(command string) Step { return Step{Command: command} }

// Match is a step whose output must match the regular expression want.
func Match(command, want string) Step { return Step{command, want} }

// Print is a step that prints an expression, which must have exactly the given value.
func Print(expression, value string) Step {
	return Step{"print " + expression, `^\$\d+ = ` + regexp.QuoteMeta(value) + `$`}
}
