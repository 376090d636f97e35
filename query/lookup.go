package query

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/spell"
	"github.com/dwarfgen/dwarfgen/target"
)

// Lookup turns addresses into source lines, and lines and names into addresses.
// It is for one goroutine at a time, and only until its [Binary] is closed.
type Lookup struct {
	// LoadBias is what was added to the file's addresses when it was loaded.
	LoadBias uint64
	// AddressMask, if not 0, has the bits that the process's addresses use. The others tag an address space.
	AddressMask target.AddressMask

	code   *code
	file   *inspect.File         // the image being asked
	answer Answer                // to the last query
	frames []inspect.FrameDetail // of all its places, kept for their memory
	batch  batch
}

// Answer is what a query came to: Code for an address, or Stops for a line or a name.
type Answer struct {
	Query    string
	Space    string // that a tagged address is in; "" with no mask
	Untagged uint64 // the address in that space
	Code     Located
	Stops    []Located
	Err      error
}

// Located is a place, with its address in the running process, and the inline chain there.
type Located struct {
	inspect.Place
	Frames []inspect.FrameDetail // innermost first
	Image  int                   // the number of a stop's image, in a file with several; otherwise 0
}

// Lookup prepares the code of one architecture for queries.
func (b *Binary) Lookup() (*Lookup, error) {
	c, err := b.code(true)
	if err != nil {
		return nil, err
	}
	l := &Lookup{code: c}
	if len(c.images) == 1 {
		l.file, err = c.load(0)
	}
	return l, err
}

// AddressSize returns the size in bytes of an address in the image that was asked last.
func (l *Lookup) AddressSize() int {
	if l.file == nil {
		return 8
	}
	return l.file.AddressSize()
}

// Ask answers ADDRESS, KERNEL+OFFSET, FILE:LINE or FUNCTION. The answer is valid until the next call.
func (l *Lookup) Ask(query string) *Answer {
	a := &l.answer
	*a, l.frames = Answer{Query: query}, l.frames[:0]
	if len(l.code.images) == 1 {
		a.Err = l.resolveIn(0, a)
	} else {
		a.Err = l.resolveInImages(a)
	}
	return a
}

func (l *Lookup) resolve(a *Answer) error {
	if address, err := spell.ParseNumber(a.Query); err == nil {
		return l.resolveAddress(a, address)
	} else if errors.Is(err, strconv.ErrRange) {
		return errors.New("the address does not fit in 64 bits")
	}
	if name, offset, ok := cutNumber(a.Query, '+'); ok {
		at, err := l.file.In(name, offset)
		if err != nil {
			return err
		}
		a.Code, err = l.describe(at)
		return err
	}
	if file, line, ok := cutNumber(a.Query, ':'); ok {
		places, err := l.file.Breakpoints(file, int(min(line, 1<<31-1)))
		if err != nil {
			return err
		}
		return l.addStops(a, places...)
	}
	places, err := l.file.FunctionBreakpoints(a.Query)
	if err != nil {
		return err
	}
	return l.addStops(a, places...)
}

// cutNumber splits a query that ends in a separator and a number.
func cutNumber(query string, separator byte) (before string, n uint64, ok bool) {
	i := strings.LastIndexByte(query, separator)
	if i <= 0 {
		return "", 0, false
	}
	n, err := spell.ParseNumber(query[i+1:])
	return query[:i], n, err == nil
}

func (l *Lookup) resolveAddress(a *Answer, address uint64) error {
	if l.AddressMask != 0 {
		var id uint64
		id, address = l.AddressMask.Unpack(address)
		name, holdsCode := spaceOfID(l.file.Target(), id)
		a.Space, a.Untagged = name, address
		if !holdsCode {
			return nil
		}
	}
	at, err := l.file.At(address - l.LoadBias)
	a.Code = Located{Place: at, Frames: l.framesAt(at)}
	return err
}

func (l *Lookup) framesAt(at inspect.Place) []inspect.FrameDetail {
	start := len(l.frames)
	l.frames = l.file.AppendFrameDetails(l.frames, at)
	return l.frames[start:]
}

// describe gives a place with the address that a running process has for it.
func (l *Lookup) describe(at inspect.Place) (Located, error) {
	var err error
	at.Address += l.LoadBias
	if l.AddressMask != 0 {
		at.Address, err = l.AddressMask.Pack(0, at.Address)
	}
	return Located{Place: at, Frames: l.framesAt(at)}, err
}

func (l *Lookup) addStops(a *Answer, places ...inspect.Place) error {
	for _, at := range places {
		stop, err := l.describe(at)
		if err != nil {
			return err
		}
		a.Stops = append(a.Stops, stop)
	}
	return nil
}

// spaceOfID names the address space that a tag stands for.
func spaceOfID(t target.Target, id uint64) (name string, holdsCode bool) {
	info := arch.Ref(t).Spec().SpaceOfNumber(id)
	if info == nil {
		return fmt.Sprintf("space %d", id), id == 0
	}
	space := target.Space(info.Space)
	return info.Names[0], space == target.Global || space == target.Generic || space == target.Constant
}
