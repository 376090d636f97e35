package inspect

import (
	"cmp"

	"github.com/dwarfgen/dwarfgen/inspect/internal/model"
	"github.com/dwarfgen/dwarfgen/inspect/internal/source"
	"github.com/dwarfgen/dwarfgen/internal/lazy"
	"github.com/dwarfgen/dwarfgen/internal/spell"
)

// Frame is one level of an inline chain. What is not known is empty or 0.
type Frame struct {
	Function string
	File     string
	Line     int // from 1; 0 also marks code that has no source
	Column   int // from 1
}

// FrameDetail is a [Frame] with all else that is known of it, whether a lookup
// or the stack of a stopped wave gave it.
type FrameDetail struct {
	Frame
	// LinkageName is the function's mangled name, and "" if it has none.
	LinkageName string
	// Discriminator tells apart the blocks of code of one line. Only the innermost frame has one.
	Discriminator int
	// Inlined is set if the function's code is part of that of the next frame.
	Inlined bool

	Binary *File // nil if the code is not known
	Place  Place // in Binary
	// PC is the address in the running program, and in a caller the return address.
	// It is 0 in the result of a lookup.
	PC uint64

	frame model.Frame
}

// Frames returns the inline chain at a place, innermost frame first. Each
// outer frame has the position of its call.
func (f *File) Frames(at Place) []Frame {
	if !at.hasPC {
		return nil
	}
	chain := f.program.AppendFrames(make([]model.Frame, 0, 8), at.pc)
	frames := make([]Frame, len(chain))
	for i, from := range chain {
		frames[i] = frameOf(from)
	}
	return frames
}

// AppendFrameDetails appends what [File.Frames] returns, with details.
func (f *File) AppendFrameDetails(details []FrameDetail, at Place) []FrameDetail {
	if !at.hasPC {
		return details
	}
	chain := f.program.AppendFrames(make([]model.Frame, 0, 8), at.pc)
	for i, from := range chain {
		details = append(details, f.detailOf(from, at, i < len(chain)-1))
	}
	return details
}

func frameOf(from model.Frame) Frame {
	frame := Frame{Function: from.Name, Line: from.Line, Column: from.Column}
	if from.File != nil {
		frame.File = from.File.Path
	}
	return frame
}

func (f *File) detailOf(from model.Frame, at Place, inlined bool) FrameDetail {
	return FrameDetail{
		Frame: frameOf(from), LinkageName: f.program.LinkageName(from), Discriminator: int(from.Discriminator),
		Inlined: inlined, Binary: f, Place: at, frame: from,
	}
}

// Demangled returns the function's full name: its linkage name demangled, as in
// "ns::f(int)", or else its name after those of the namespaces and types around it.
func (d FrameDetail) Demangled() string {
	if d.Binary == nil {
		return Demangle(d.Function)
	}
	d.frame.LinkageName = d.LinkageName
	return d.Binary.program.Demangled(d.frame)
}

// staticSpace matches the namespace in which nvcc puts the static functions of its headers.
var staticSpace = lazy.Regexp(`^_INTERNAL_\w+::`)

// Qualified is [FrameDetail.Demangled] without the parameters and the result, as in "ns::f".
func (d FrameDetail) Qualified() string {
	if d.Binary == nil {
		return ""
	}
	return staticSpace().ReplaceAllString(spell.Untagged(d.Binary.program.Qualified(d.frame)), "")
}

// Demangle spells a C++ or Rust linkage name, such as a kernel's, as its source
// does. It returns any other name as it is.
func Demangle(name string) string { return model.Demangle(name) }

// FileAsWritten returns File with the "." and ".." that the compiler left in it.
func (d FrameDetail) FileAsWritten() string {
	return cmp.Or(d.frame.Table.Spelling(d.frame.File), d.File)
}

// Entry returns where the frame's function is entered. Each inlined copy of a
// function has an entry of its own, so this tells the copies apart.
func (d FrameDetail) Entry() Place {
	if d.Binary == nil {
		return Place{}
	}
	return placeOf(d.Binary.binary.Entry(d.frame, d.Place.pc))
}

// Source is what was found of a source file.
type Source struct {
	Text  string
	Path  string // of a file on disk that has this text; "" if there is none
	Doubt string // why the text is missing, or may not be what was compiled
	// LeftOut is set if the file is on disk, but may not be shown.
	LeftOut bool
}

// Source finds the frame's source file: in the binary, at its path, under one of the
// directories, or beside the binary. Outside those directories it leaves out a file
// that is not plausibly source code, since a binary can name any file.
func (d FrameDetail) Source(dirs ...string) Source {
	if d.frame.File == nil {
		return Source{Doubt: "the frame has no source file"}
	}
	finder := source.Finder{Program: d.Binary.program, Dirs: dirs}
	return Source(finder.Find(d.frame.File))
}
