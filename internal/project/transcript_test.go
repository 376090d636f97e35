package project

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/internal/testtool"
)

// namedFile matches a fenced block that the sentence before it ends by naming, as in "Here is `k.ptx`:".
var namedFile = regexp.MustCompile("(?s)`([\\w.-]+\\.\\w+)`:\n\n```\\w+\n(.*?)```")

// Each line of output that a page shows must be printed, in that order. "..." stands for what the page leaves out.
func TestTheManualsTranscriptsAreTrue(t *testing.T) {
	t.Parallel()
	if runtime.GOOS == "windows" {
		t.Skip("the transcripts use cp")
	}
	command := filepath.Join(t.TempDir(), "dwarfgen")
	run(t, root, nil, "go", "build", "-o", command, "./cmd/dwarfgen")
	pages, err := filepath.Glob(filepath.Join(root, "docs/*.md"))
	require.NoError(t, err)
	for _, page := range pages {
		text := read(t, page)
		if !strings.Contains(text, "```console") {
			continue
		}
		t.Run(filepath.Base(page), func(t *testing.T) {
			dir := t.TempDir()
			for _, folder := range []string{"dump", "examples", "explain", "inspect", "internal", "testdata"} {
				from, err := filepath.Abs(filepath.Join(root, folder))
				require.NoError(t, err)
				require.NoError(t, os.Symlink(from, filepath.Join(dir, folder)))
			}
			for _, match := range namedFile.FindAllStringSubmatch(text, -1) {
				write(t, filepath.Join(dir, match[1]), match[2])
			}
			transcript := "\n" + strings.Join(blocks(t, "docs/"+filepath.Base(page), "console"), "")
			for _, exchange := range strings.Split(transcript, "\n$ ")[1:] {
				checkExchange(t, dir, command, exchange)
			}
		})
	}
}

// checkExchange runs the command on the first line, and looks for the other lines in what it prints.
func checkExchange(t *testing.T, dir, command, exchange string) {
	typed, shown, _ := strings.Cut(exchange, "\n")
	typed, _, _ = strings.Cut(typed, " #")
	words := strings.Fields(typed)
	if words[0] != "dwarfgen" {
		command = testtool.Find(t, words[0])
	}
	cmd := exec.CommandContext(t.Context(), command, words[1:]...)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	if !strings.Contains(shown, " error") {
		require.NoError(t, err, "%s\n%s", typed, output)
	}
	rest := "\n" + string(output)
	for line := range strings.Lines(shown) {
		line = strings.TrimRight(line, "\n")
		if strings.TrimSpace(line) == "..." {
			continue
		}
		at := regexp.MustCompile("\n" + strings.ReplaceAll(regexp.QuoteMeta(line), `\.\.\.`, ".*") + "\n").FindStringIndex(rest)
		require.NotNil(t, at, "%s\ndoes not print %q in\n%s", typed, line, output)
		rest = rest[at[1]-1:]
	}
}
