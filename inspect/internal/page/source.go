package page

import (
	"bytes"
	"crypto/md5"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/dwarfgen/dwarfgen/inspect/internal/model"
)

const (
	maxSourceBytes  = 16 << 20  // of one file
	maxAllSources   = 256 << 20 // a binary can name one file in many ways
	maxPathElements = 32        // tried under a source directory
)

// source is a file on the page.
type source struct {
	Path string `json:"path"`
	Text string `json:"text"`
	Note string `json:"note,omitempty"` // why the text is missing or doubtful

	// CopiedFrom is the file on disk that the text is from. Its path stays out of the page.
	CopiedFrom string `json:"-"`
}

// sourceFinder reads sources from the binary, or else from disk.
type sourceFinder struct {
	Options
	read int64
}

func newSourceFinder(o Options) *sourceFinder {
	for _, dir := range o.SourceDirs {
		if info, err := os.Stat(dir); err != nil {
			o.Warn(fmt.Errorf("source directory %s: %w", dir, errors.Unwrap(err)))
		} else if !info.IsDir() {
			o.Warn(fmt.Errorf("source directory %s: not a directory", dir))
		}
	}
	return &sourceFinder{Options: o}
}

// FindSource returns a file's text as the page would show it, and why that is missing or doubtful.
func FindSource(f *model.File, dirs []string) (text, doubt string) {
	found := (&sourceFinder{Options: Options{SourceDirs: dirs}}).load(f)
	return found.Text, found.Note
}

// FindOnDisk returns the path of a file's source on disk, or "". Where the
// binary has the text, only a file with the same text counts.
func FindOnDisk(f *model.File, dirs []string) string {
	found := (&sourceFinder{Options: Options{SourceDirs: dirs}}).load(&model.File{Path: f.Path})
	if len(f.Source) > 0 && found.Text != string(f.Source) {
		return ""
	}
	return found.CopiedFrom
}

func (s *sourceFinder) find(f *model.File) source {
	found := s.load(f)
	found.Text = strings.TrimPrefix(found.Text, "\ufeff")
	if !utf8.ValidString(found.Text) {
		found.Note = strings.TrimPrefix(found.Note+"; it is not UTF-8, so some characters are wrong", "; ")
	}
	if found.Note != "" {
		s.Warn(fmt.Errorf("source %q: %s", f.Path, found.Note))
	}
	if found.CopiedFrom != "" {
		s.Copied(found.CopiedFrom)
	}
	return found
}

func (s *sourceFinder) load(f *model.File) source {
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
			return source{Path: f.Path, Note: fmt.Sprintf("it is over the limit of %d MiB a file or %d MiB in all", maxSourceBytes>>20, maxAllSources>>20)}
		}
		text, err := os.ReadFile(name)
		if err != nil {
			return source{Path: f.Path, Note: err.Error()}
		}
		s.read += info.Size()
		found := source{Path: f.Path, Text: string(text), CopiedFrom: name}
		if sum := md5.Sum(text); f.MD5 != nil && !bytes.Equal(f.MD5, sum[:]) {
			found.Note = "it has changed since it was compiled, so lines may be off"
		}
		return found
	}
	return source{Path: f.Path, Note: "it is neither in the binary nor on disk"}
}

// candidates lists a path, then ever shorter tails of it under each source directory.
func (s *sourceFinder) candidates(path string) []string {
	var names []string
	// Windows would log in to whichever server a path such as \\host\share names.
	if len(filepath.VolumeName(path)) <= len("C:") {
		names = append(names, path)
	}
	elements := strings.FieldsFunc(path, func(r rune) bool { return r == '/' || r == '\\' })
	for i := max(len(elements)-maxPathElements, 0); i < len(elements); i++ {
		for _, dir := range s.SourceDirs {
			if tail := filepath.Join(elements[i:]...); filepath.IsLocal(tail) {
				names = append(names, filepath.Join(dir, tail))
			}
		}
	}
	return names
}
