package main

import (
	"bytes"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// result is what one run of the command left.
type result struct {
	status         int
	stdout, stderr string
}

// invoke runs the command in this process.
func invoke(stdin string, args ...string) result {
	var stdout, stderr bytes.Buffer
	status := run(args, strings.NewReader(stdin), &stdout, &stderr)
	return result{status, stdout.String(), stderr.String()}
}

func TestWrongCallsExitTwo(t *testing.T) {
	for _, args := range [][]string{{}, {"nonesuch"}, {"--nonesuch"}, {"completion"}, {"completion", "tcsh"}} {
		got := invoke("", args...)
		assert.Equal(t, exitWrongCall, got.status, args)
		assert.Empty(t, got.stdout, args)
		assert.NotEmpty(t, got.stderr, args)
	}
}

func TestEveryCommandHasAnExample(t *testing.T) {
	for _, build := range commands {
		name := build().Name()
		got := invoke("", name, "--help")
		assert.Zero(t, got.status, name)
		assert.Contains(t, got.stdout, "Examples:\n", name)
		assert.Contains(t, build().Example, "dwarfgen "+name, name)
	}
}

func TestVersionAndCompletion(t *testing.T) {
	assert.Regexp(t, `^dwarfgen version \S+\n$`, invoke("", "--version").stdout)
	for _, shell := range []string{"bash", "zsh", "fish", "powershell"} {
		assert.Contains(t, invoke("", "completion", shell).stdout, "__complete", shell)
	}
}
