// Package source finds the text of the source files that a binary names, for
// the page, for explain and for the debug adapter.
package source

import (
	"bytes"
	"crypto/md5"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/dwarfgen/dwarfgen/inspect/internal/model"
	"github.com/dwarfgen/dwarfgen/internal/input"
)

const (
	maxSourceBytes  = 16 << 20  // of one file
	maxAllSources   = 256 << 20 // a binary can name one file in many ways
	maxPathElements = 32        // tried under a source directory
)

// Source is what was found of a source file.
type Source struct {
	Text  string
	Path  string // of a file on disk that has this text; "" if there is none
	Doubt string // why the text is missing, or may not be what was compiled
}

// Finder reads the sources of one program.
type Finder struct {
	Program *model.Program
	Dirs    []string // that the user has named
	read    int64
}

// Find returns the text that the binary holds of a file, or else that on disk.
func (s *Finder) Find(f *model.File) Source {
	found := s.onDisk(f)
	switch {
	case len(f.Source) == 0:
		return found
	case found.Text == string(f.Source):
		return Source{Text: found.Text, Path: found.Path}
	}
	return Source{Text: string(f.Source)}
}

func (s *Finder) onDisk(f *model.File) Source {
	for _, name := range s.candidates(f.Path) {
		info, err := input.StatNamed(name)
		if err != nil || info.Size() == 0 { // the files of /proc say that they are empty
			continue
		}
		if info.Size() > maxSourceBytes || s.read+info.Size() > maxAllSources {
			return Source{Doubt: fmt.Sprintf("it is over the limit of %d MiB a file or %d MiB in all", maxSourceBytes>>20, maxAllSources>>20)}
		}
		text, err := os.ReadFile(name)
		if err != nil {
			return Source{Doubt: err.Error()}
		}
		s.read += info.Size()
		found := Source{Text: string(text), Path: name}
		if sum := md5.Sum(text); f.MD5 != nil && !bytes.Equal(f.MD5, sum[:]) {
			found.Doubt = "it has changed since it was compiled, so lines may be off"
		}
		return found
	}
	return Source{Doubt: "it is neither in the binary nor on disk"}
}

// candidates lists a path, then ever shorter tails of it under each source directory.
func (s *Finder) candidates(path string) []string {
	names := []string{path}
	elements := strings.FieldsFunc(path, func(r rune) bool { return r == '/' || r == '\\' })
	for i := max(len(elements)-maxPathElements, 0); i < len(elements); i++ {
		for _, dir := range s.Dirs {
			if tail := filepath.Join(elements[i:]...); filepath.IsLocal(tail) {
				names = append(names, filepath.Join(dir, tail))
			}
		}
	}
	return names
}
