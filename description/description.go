// Package description turns the JSON description of a module's debug information
// into DWARF, as the command's emit does. It opens no file unless it is given
// [FilesIn]. The format is set out in docs/description.md.
package description

import (
	"bytes"
	"debug/elf"
	"errors"
	"io"

	"github.com/dwarfgen/dwarfgen/elfpack"
	"github.com/dwarfgen/dwarfgen/internal/elffile"
	"github.com/dwarfgen/dwarfgen/internal/filetype"
	"github.com/dwarfgen/dwarfgen/internal/jsonin"
	"github.com/dwarfgen/dwarfgen/internal/limit"
	"github.com/dwarfgen/dwarfgen/target"
)

// ErrLimit is wrapped by the error for input past a limit, which it names.
var ErrLimit = limit.Err

// Error is a fault at one point of a description's text.
type Error struct {
	Line, Column int // from 1; a column is a character
	// Path leads to the value, as in kernels["saxpy"].lines[3].scope. A list's
	// item goes by its "name" if it has one. The top is "".
	Path string
	Err  error
}

func (e *Error) Error() string { return (*jsonin.Error)(e).Error() }

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Err }

// public gives a fault in the text its exported type.
func public(err error) error {
	if fault, ok := errors.AsType[*jsonin.Error](err); ok {
		return (*Error)(fault)
	}
	return err
}

// Description is a description whose shape has been checked. It may be emitted
// many times, and from several goroutines.
type Description struct {
	doc  jsonin.Document
	root module
}

// Read reads a description of up to 1 GiB. A fault in its text is an [*Error].
func Read(r io.Reader) (*Description, error) {
	d := new(Description)
	var err error
	if d.doc, err = jsonin.Read(r, &d.root); err != nil {
		return nil, public(err)
	}
	return d, nil
}

// Binary is what DWARF is attached to: a ZeBin, an AMD code object or a cubin, or
// PTX or assembly text.
type Binary struct {
	data   []byte
	isText bool
	target target.Target
	// noTarget, unless nil, says why a description must name the target.
	noTarget error
}

// NewBinary checks that data is text, or a binary for a known target. It keeps
// data, and never changes it.
func NewBinary(data []byte) (*Binary, error) {
	if text, ok := asText(data); ok {
		return newText(text), nil
	}
	file, err := elfpack.Read(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, err
	}
	t, err := file.Target()
	if err != nil && !errors.Is(err, elfpack.ErrBare) {
		return nil, err
	}
	if t.Machine() == elf.EM_X86_64 { // a host file has stubs with its kernels' names, which are seldom what is meant
		headers, _ := elffile.Read(bytes.NewReader(data), int64(len(data))) // they have been read once
		err = filetype.CheckNotHost(headers)
	}
	return &Binary{data: data, target: t, noTarget: err}, nil
}

// Prefix is a directory in source paths, and how the output spells it.
type Prefix struct{ Old, New string }

// Options is what the caller adds to a description.
type Options struct {
	// ReadFile gives the contents of a file that the description names, with
	// forward slashes. If it is nil, naming a file is an error.
	ReadFile func(name string) ([]byte, error)
	// Attach, unless nil, supplies the code, and the target if the description
	// names none. The output is then a copy of it with the DWARF added.
	Attach *Binary
	// Layout, unless nil, replaces the default layout of the output: that of an
	// executable, or of Attach.
	Layout *elfpack.Options
	// DWARF is a version that overrides the description's; 0 means none.
	DWARF int
	// LinesOnly leaves out types, variables, blocks and call frames.
	LinesOnly bool
	// Keep keeps what Attach's own DWARF says of the functions that are not described.
	// In text, it keeps the lines and inlined calls of each function that is given no instructions.
	Keep bool
	// Prefixes are as for [dwarfgen.PrefixMap], and win over the description's.
	Prefixes []Prefix
	// Warn, unless nil, is told of each thing that the output leaves out.
	Warn func(error)
}

// Emit writes the ELF file or text that the description and the options set out. A
// fault of the description is an [*Error] if it can be placed in the text, and
// otherwise a [*dwarfgen.Error].
func (d *Description) Emit(w io.Writer, o Options) error {
	if o.Warn == nil {
		o.Warn = func(error) {}
	}
	b, err := d.build(o)
	if err != nil {
		return public(err)
	}
	m := b.m
	var layout []elfpack.Options
	if o.Layout != nil {
		layout = append(layout, *o.Layout)
	}
	if d.root.BuildID {
		if layout == nil {
			layout = []elfpack.Options{{}}
			if o.Attach != nil {
				layout[0].ProgramHeader = elfpack.ProgramHeaderKeep
			}
		}
		layout[0].BuildID = true
	}
	switch {
	case o.Attach == nil:
		err = m.WriteELF(w, layout...)
	case !o.Attach.isText:
		err = m.Attach(w, bytes.NewReader(o.Attach.data), layout...)
	case layout != nil:
		err = errors.New("text has no ELF layout or build id: its assembler and linker settle those")
	default:
		err = m.AttachText(w, o.Attach.data)
	}
	if err != nil {
		return public(d.locate(err))
	}
	for _, warning := range m.Warnings() {
		o.Warn(warning)
	}
	b.giveBack()
	return nil
}
