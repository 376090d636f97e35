package page

import (
	"bytes"
	"crypto/md5"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/dwarfgen/dwarfgen/inspect/internal/model"
)

const (
	maxSourceBytes   = 16 << 20  // of one file
	maxAllSources    = 256 << 20 // a binary can name one file in many ways
	maxPathElements  = 32        // tried under a source directory
	missingSourceTip = "The source is neither in the binary nor on disk."
)

// source is a file on the page.
type source struct {
	Path string `json:"path"`
	Text string `json:"text"`
	Note string `json:"note,omitempty"` // why the text is missing or doubtful
}

// sourceFinder reads sources from the binary, or else from disk.
type sourceFinder struct {
	dirs []string
	read int64
}

func (s *sourceFinder) find(f *model.File) source {
	if len(f.Source) > 0 {
		return source{Path: f.Path, Text: string(f.Source)}
	}
	for _, name := range s.candidates(f.Path) {
		// A device or a pipe might never end, and the files of /proc say that they are empty.
		info, err := os.Stat(name)
		if err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
			continue
		}
		if info.Size() > maxSourceBytes || s.read+info.Size() > maxAllSources {
			return source{Path: f.Path, Note: fmt.Sprintf("The source is over the limit of %d MiB a file or %d MiB in all.", maxSourceBytes>>20, maxAllSources>>20)}
		}
		text, err := os.ReadFile(name)
		if err != nil {
			return source{Path: f.Path, Note: err.Error()}
		}
		s.read += info.Size()
		found := source{Path: f.Path, Text: string(text)}
		if sum := md5.Sum(text); f.MD5 != nil && !bytes.Equal(f.MD5, sum[:]) {
			found.Note = "The file on disk has changed since it was compiled, so lines may be off."
		}
		return found
	}
	return source{Path: f.Path, Note: missingSourceTip}
}

// candidates lists a path, then ever shorter tails of it under each source directory.
func (s *sourceFinder) candidates(path string) []string {
	names := []string{path}
	elements := strings.FieldsFunc(path, func(r rune) bool { return r == '/' || r == '\\' })
	for i := max(len(elements)-maxPathElements, 0); i < len(elements); i++ {
		for _, dir := range s.dirs {
			if tail := filepath.Join(elements[i:]...); filepath.IsLocal(tail) {
				names = append(names, filepath.Join(dir, tail))
			}
		}
	}
	return names
}
