package amdcode

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/container"
	"github.com/dwarfgen/dwarfgen/internal/input"
)

const advice = "give the code object to explain before the dump, or to an editor as the program"

// open returns the file that the user gave if that is the object's code, and otherwise the one at its URI.
func (p *Process) open(o *object) (*inspect.File, error) {
	if file := p.given(o); file != nil {
		return file, nil
	}
	load := func() (*inspect.File, error) {
		c, err := p.container(o.URI)
		if err != nil {
			return nil, err
		}
		defer c.Close() //nolint:errcheck // only read
		if len(c.Images) == 0 {
			return nil, errors.New("it holds no code")
		}
		return c.Images[0].OpenWith(p.dump.OpenOptions())
	}
	var file *inspect.File
	var err error
	if uri, _ := container.ParseURI(o.URI); uri.Memory || uri.Path == "" {
		file, err = load()
	} else {
		file, err = p.dump.Load(fmt.Sprint(uri), load)
	}
	if err != nil {
		return nil, err
	}
	if difference := p.differs(file, o.Bias, &o.evidence); difference != "" {
		return nil, fmt.Errorf("it is not the code that ran, and is not used: %s; %s", difference, advice)
	}
	return file, nil
}

// container opens what a URI names.
func (p *Process) container(text string) (*inspect.Container, error) {
	if text == "" {
		return nil, errors.New("the dump does not name its file; " + advice)
	}
	uri, err := container.ParseURI(text)
	switch {
	case err != nil:
		return nil, err
	case uri.Memory && p.read(uri.Offset, 1) == nil:
		return nil, errors.New("it was in the host's memory, which the dump lacks; " + advice + " (the debug agent's --save-code-objects keeps a copy)")
	case uri.Memory:
		return inspect.ContainerAt(io.NewSectionReader(p.memory, int64(uri.Offset), int64(uri.Size)), "")
	}
	if _, err := input.StatNamed(uri.Path); err != nil {
		return nil, fmt.Errorf("%w; %s", err, advice)
	}
	return inspect.OpenContainer(text)
}

// read returns nil if the dump lacks any of the bytes.
func (p *Process) read(address uint64, size int) []byte {
	if p.memory == nil {
		return nil
	}
	data := make([]byte, size)
	if _, err := p.memory.ReadAt(data, int64(address)); err != nil {
		return nil
	}
	return data
}

// given returns the one file of the user's that is the object's code, or nil, and
// sets the object's bias to suit it. Addresses alone are alike in many code objects,
// so where the dump has neither names nor code it serves only an object with a fault.
func (p *Process) given(o *object) *inspect.File {
	if !o.evidence.hasNames() && !o.faulting && p.read(o.Bias, 1) == nil {
		return nil
	}
	var fitting []*inspect.File
	var moved, difference string
	for _, file := range p.dump.Given(o.evidence.mayHave) {
		bias, ownMove := o.evidence.biasOf(file, o.Bias)
		if own := p.differs(file, bias, &o.evidence); own != "" {
			difference = own
			continue
		}
		if !slices.Contains(fitting, file) {
			fitting, o.module.Bias, moved = append(fitting, file), bias, ownMove
		}
	}
	switch {
	case len(fitting) == 1:
		if moved != "" {
			p.dump.Problem("%s", moved)
		} else if !hasCode(fitting[0]) {
			p.dump.Problem("The given file has no instructions to compare with those that ran. What is shown is wrong unless it is of the same build.")
		}
		return fitting[0]
	case len(fitting) > 1:
		p.dump.Problem("Several images of the given file may be the code that ran, so none is used. Choose one with --arch or --image.")
	case difference != "" && o.faulting:
		p.dump.Problem("The given file is not the code that ran, and is not used: %s.", difference)
	}
	o.module.Bias = o.Bias
	return nil
}
