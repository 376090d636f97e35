// Package source finds the text of the source files that a binary names, for
// the page, for explain and for the debug adapter.
package source

import (
	"bytes"
	"cmp"
	"crypto/md5"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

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
	// LeftOut is set if the file is on disk, but may not be shown.
	LeftOut bool
}

// Finder reads the sources of one program.
type Finder struct {
	Program *model.Program
	Dirs    []string // that the user has named

	read      int64           // bytes so far
	functions map[string]bool // the names of the program's, once they are needed
}

// Find returns the text that the binary holds of a file, or else that on disk.
func (s *Finder) Find(f *model.File) Source {
	found := s.onDisk(f)
	switch {
	case len(f.Source) == 0:
		return found
	case found.Doubt == "":
		return found
	}
	return Source{Text: decode(f.Source)}
}

// decode takes off a byte-order mark, and turns UTF-16 that has one into UTF-8.
func decode(data []byte) string {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // it replaces what it cannot decode
	return string(text)
}

// onDisk returns the first candidate that may be shown. If the binary has the
// source's checksum or text, a later candidate that matches it is preferred.
func (s *Finder) onDisk(f *model.File) Source {
	var best Source
	for _, name := range s.candidates(f.Path) {
		info, err := input.StatNamed(name)
		if err != nil || info.Size() == 0 { // the files of /proc say that they are empty
			continue
		}
		found := s.consider(f, name, info)
		if found.Doubt == "" {
			return found
		}
		if best.Doubt == "" || best.Text == "" && found.Text != "" {
			best = found
		}
	}
	best.Doubt = cmp.Or(best.Doubt, "it is neither in the binary nor at that path; --source-dir says where to look")
	return best
}

// consider reads one candidate, if it may be shown.
func (s *Finder) consider(f *model.File, name string, info fs.FileInfo) Source {
	if info.Size() > maxSourceBytes || s.read+info.Size() > maxAllSources {
		return Source{Doubt: fmt.Sprintf("it is over the limit of %d MiB a file or %d MiB in all", maxSourceBytes>>20, maxAllSources>>20)}
	}
	text, err := os.ReadFile(name)
	if err != nil {
		return Source{Doubt: err.Error()}
	}
	s.read += info.Size()
	found := Source{Text: decode(text), Path: name}
	// Whoever made the binary had this very text, so showing it gives nothing away.
	sum := md5.Sum(text)
	if bytes.Equal(f.MD5, sum[:]) || bytes.Equal(f.Source, text) {
		return found
	}
	if err := s.mayShow(name, info, found.Text); err != nil {
		return Source{Doubt: err.Error(), LeftOut: true}
	}
	if f.MD5 != nil || len(f.Source) > 0 {
		found.Doubt = "it has changed since it was compiled, so lines may be off"
	}
	return found
}

// candidates lists a path, then ever shorter tails of it under each source directory and beside the binary.
func (s *Finder) candidates(path string) []string {
	dirs := s.Dirs
	if binary := s.Program.Path(); binary != "" {
		dirs = append(slices.Clip(dirs), filepath.Dir(binary))
	}
	names := []string{path}
	elements := strings.FieldsFunc(path, func(r rune) bool { return r == '/' || r == '\\' })
	for i := max(len(elements)-maxPathElements, 0); i < len(elements); i++ {
		for _, dir := range dirs {
			if tail := filepath.Join(elements[i:]...); filepath.IsLocal(tail) {
				names = append(names, filepath.Join(dir, tail))
			}
		}
	}
	return names
}
