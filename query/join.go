package query

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/dwarfgen/dwarfgen/dump"
	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/spell"
)

// A program has an image for each source file, and each counts its addresses
// from 0. So a query is put to all that may know, and their answers are joined.

// resolveInImages answers a query from whichever images can.
func (l *Lookup) resolveInImages(a *Answer) (err error) {
	query, found := a.Query, -1
	missed := fmt.Errorf("%w in any image", inspect.ErrNotFound)
	candidates := l.candidates(query)
	for _, i := range candidates {
		if l.file, err = l.code.load(i); errors.Is(err, inspect.ErrNoDebugInfo) {
			continue
		} else if err != nil {
			return err
		}
		next := Answer{Query: query}
		switch err := l.resolveIn(i, &next); {
		case errors.Is(err, inspect.ErrNotFound):
			l.code.unload(i)
			if len(candidates) == 1 {
				missed = err
			}
		case err != nil:
			return fmt.Errorf("%s: %w", spell.Printable(l.code.images[i].String()), err)
		case next.Stops != nil:
			a.Stops, missed = joinStops(a, next.Stops, l.code.images[i].Number), nil
		case next.Code.Kernel == "" && len(next.Code.Frames) == 0: // an address outside this image's code
			l.code.unload(i)
			if found < 0 {
				*a, missed = next, nil
			}
		case found < 0:
			*a, found, missed = next, i, nil
		case next.Code.Kernel != a.Code.Kernel || !slices.EqualFunc(next.Code.Frames, a.Code.Frames, sameFrame):
			return l.code.ambiguous(found, i)
		}
	}
	return missed
}

// resolveIn answers from the image that is loaded. One of a dump has the addresses of the running program.
func (l *Lookup) resolveIn(index int, a *Answer) error {
	if l.code.dump != nil && l.LoadBias == 0 {
		img := l.code.images[index]
		module := l.code.modules[img.Number-1][0]
		if address, err := spell.ParseNumber(a.Query); err == nil {
			module = cmp.Or(l.code.moduleAt(img, address), new(dump.Module))
		}
		l.LoadBias = module.Bias
		defer func() { l.LoadBias = 0 }()
	}
	return l.resolve(a)
}

// candidates returns the images to put a query to.
func (l *Lookup) candidates(query string) []int {
	function, _, hasOffset := cutNumber(query, '+')
	_, _, isLine := cutNumber(query, ':')
	switch address, err := spell.ParseNumber(query); {
	case err == nil && l.code.dump != nil && l.code.holding(address) != nil:
		return l.code.holding(address)
	case err == nil || isLine:
		return l.code.candidates("")
	case !hasOffset:
		function = query
	default:
		found := l.code.withSymbol(function)
		if found != nil {
			return found
		}
	}
	// Any image with lines may have the function inlined, or under another symbol.
	indexes := append(l.code.candidates(function), l.code.withLines()...)
	slices.Sort(indexes)
	return slices.Compact(indexes)
}

func sameFrame(a, b inspect.FrameDetail) bool { return a.Frame == b.Frame }

// joinStops adds one image's stops to those of an answer. A line without code
// moves on to the next that has some, so only the nearest of those counts.
func joinStops(a *Answer, stops []Located, image int) []Located {
	for i := range stops {
		stops[i].Image = image
	}
	if _, _, isLine := cutNumber(a.Query, ':'); isLine && a.Stops != nil {
		switch cmp.Compare(stops[0].line(), a.Stops[0].line()) {
		case -1:
			return stops
		case +1:
			return a.Stops
		}
	}
	return append(a.Stops, stops...)
}

func (at Located) line() int {
	if len(at.Frames) == 0 {
		return 0
	}
	return at.Frames[0].Line
}
