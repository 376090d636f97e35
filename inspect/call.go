package inspect

import (
	"regexp"

	"github.com/dwarfgen/dwarfgen/inspect/internal/model"
	"github.com/dwarfgen/dwarfgen/inspect/internal/page"
)

// Call is where one frame of a stopped wave is in the code.
type Call struct {
	Binary *File  // nil if the code is not known
	Place  Place  // in Binary
	PC     uint64 // in the running program; in a caller, the return address
	// Inlined is set if the function's code is part of that of the next frame.
	Inlined bool

	source model.Frame
}

// abiTag matches what numba uses to put a hash of a hundred letters in each name.
var abiTag = regexp.MustCompile(`\[abi:[^\]]*\]`)

// Qualified returns the function's name after those of its namespaces and
// types, such as "ns::f".
func (c Call) Qualified() string {
	if c.Binary == nil {
		return ""
	}
	return abiTag.ReplaceAllString(c.Binary.program.Qualified(c.source), "")
}

// Demangled is [Call.Qualified] with the types of the parameters, where a
// linkage name gives them.
func (c Call) Demangled() string {
	if c.Binary == nil {
		return ""
	}
	return c.Binary.program.Demangled(c.source)
}

// Source returns the text of the frame's source file: from the binary, from its
// path, or from under one of the directories. Doubt says why the text is missing
// or may not be what was compiled.
func (c Call) Source(dirs ...string) (text, doubt string) {
	if c.source.File == nil {
		return "", "the frame has no source file"
	}
	return page.FindSource(c.source.File, dirs)
}

// SourcePath returns the path of a file on disk that has the text of
// [Call.Source], or "" if there is none.
func (c Call) SourcePath(dirs ...string) string {
	if c.source.File == nil {
		return ""
	}
	return page.FindOnDisk(c.source.File, dirs)
}
