package dap

import (
	"bytes"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"strings"

	protocol "github.com/google/go-dap"

	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/input"
	"github.com/dwarfgen/dwarfgen/internal/srcpath"
)

// sources finds the text of source files for the editor.
type sources struct {
	dirs     []string
	found    map[sourceKey]*protocol.Source
	embedded handles[string]
}

type sourceKey struct {
	binary *inspect.File
	path   string
}

// sourceOf names a frame's file by its path where the editor can open that, and
// else by a reference to the text in the binary. A file that is not found or is left
// out has no path, since the editor would open whatever the binary names.
func (s *session) sourceOf(f *inspect.StackFrame) *protocol.Source {
	key := sourceKey{f.Binary, f.File}
	if source := s.sources.found[key]; source != nil {
		return source
	}
	source := &protocol.Source{Name: path.Base(srcpath.Slashed(f.File))}
	found := f.Source(s.sources.dirs...)
	doubt := found.Doubt
	switch {
	case found.Path != "":
		source.Path, _ = filepath.Abs(found.Path) // it fails only with no working directory
	case found.Text != "":
		source.Path, source.SourceReference, source.Origin = f.File, s.sources.embedded.add(found.Text), "embedded in the binary"
	default:
		source.PresentationHint = "deemphasize"
		doubt, _, _ = strings.Cut(doubt, "; --source-dir") // an editor has no flags
		doubt += "; sourceDirs says where to look"
	}
	if doubt != "" {
		s.say("source %q: %s", f.File, doubt)
	}
	if s.sources.found == nil {
		s.sources.found = map[sourceKey]*protocol.Source{}
	}
	s.sources.found[key] = source
	return source
}

func (s *session) source(a protocol.SourceArguments) (any, error) {
	if a.Source != nil && a.Source.SourceReference != 0 {
		a.SourceReference = a.Source.SourceReference
	}
	text, err := s.sources.embedded.get("source", a.SourceReference)
	if err != nil {
		return nil, errors.New("the binary does not hold this source; sourceDirs says where to look for it")
	}
	return protocol.SourceResponseBody{Content: text}, nil
}

// placesOfLine returns where a breakpoint belongs in a file that the editor names.
// The source may have been compiled elsewhere, so ever shorter tails of its path are tried.
func (s *sources) placesOfLine(binary *inspect.File, name string, line int) ([]inspect.Place, error) {
	for tail := srcpath.Slashed(name); ; {
		// Every file with code has some on or after its first line.
		if first, err := binary.Breakpoints(tail, 1); err == nil {
			_, depth := frameOn(binary.Frames(first[0]), tail, 1)
			if depth >= 0 && tail != srcpath.Slashed(name) {
				compiled := binary.AppendFrameDetails(nil, first[0])[depth].Source(s.dirs...)
				if isNamesake(name, compiled) {
					return nil, fmt.Errorf("the code was compiled from %s, and not from this file", compiled.Path)
				}
			}
			return binary.Breakpoints(tail, line)
		}
		var more bool
		_, tail, more = strings.Cut(tail, "/")
		if !more {
			return binary.Breakpoints(name, line) // which says why there are none
		}
	}
}

// frameOn returns the frame that a breakpoint on a line of a file is for, and its depth or -1.
// It is not the innermost if all of the line's code is an inlined call.
func frameOn(frames []inspect.Frame, name string, line int) (on inspect.Frame, depth int) {
	depth = -1
	for i, f := range frames {
		isLater := path.Base(srcpath.Slashed(f.File)) == path.Base(srcpath.Slashed(name)) && f.Line >= line
		if isLater && (depth < 0 || f.Line < on.Line) {
			on, depth = f, i
		}
	}
	return on, depth
}

// isNamesake reports whether the source that was compiled is on disk, and the editor's file has another text.
func isNamesake(name string, compiled inspect.Source) bool {
	if compiled.Path == "" {
		return false
	}
	own, err := input.ReadFile(name)
	if err != nil {
		return false
	}
	other, err := input.ReadFile(compiled.Path)
	return err == nil && !bytes.Equal(own, other)
}
