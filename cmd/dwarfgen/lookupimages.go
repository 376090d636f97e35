package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/dwarfgen/dwarfgen/inspect"
)

// A program has an image for each source file, and each counts its addresses
// from 0. So a query is put to all that may know, and their answers are joined.

// resolveInImages answers a query from whichever images can.
func (l *lookup) resolveInImages(a *answer) (err error) {
	if len(l.binaries.images) == 1 {
		return l.resolve(a)
	}
	query, found := a.query, -1
	missed := fmt.Errorf("%w in any image", inspect.ErrNotFound)
	candidates := l.candidates(query)
	for _, i := range candidates {
		if l.file, err = l.binaries.load(i); errors.Is(err, inspect.ErrNoDebugInfo) {
			continue
		} else if err != nil {
			return err
		}
		next := answer{query: query}
		switch err := l.resolve(&next); {
		case errors.Is(err, inspect.ErrNotFound):
			if l.binaries.unload(i); len(candidates) == 1 {
				missed = err
			}
		case err != nil:
			return fmt.Errorf("%s: %w", printable(l.binaries.images[i].String()), err)
		case next.stops != nil:
			a.stops, missed = joinStops(a, next.stops, l.binaries.images[i].Number), nil
		case next.code.Kernel == "" && len(next.code.frames) == 0: // an address outside this image's code
			if l.binaries.unload(i); found < 0 {
				*a, missed = next, nil
			}
		case found < 0:
			*a, found, missed = next, i, nil
		case next.code.Kernel != a.code.Kernel || !slices.EqualFunc(next.code.frames, a.code.frames, sameFrame):
			return l.binaries.ambiguous(found, i)
		}
	}
	return missed
}

// candidates returns the images to put a query to.
func (l *lookup) candidates(query string) []int {
	if function, _, hasOffset := cutNumber(query, '+'); hasOffset {
		return l.binaries.candidates(function)
	}
	// Any image with lines may have the function inlined, with no symbol.
	indexes := l.binaries.candidates(query)
	for _, i := range l.binaries.candidates("") {
		if l.binaries.contents[i].HasLines {
			indexes = append(indexes, i)
		}
	}
	slices.Sort(indexes)
	return slices.Compact(indexes)
}

func sameFrame(a, b inspect.FrameDetail) bool { return a.Frame == b.Frame }

// joinStops adds one image's stops to those of an answer. A line without code
// moves on to the next that has some, so only the nearest of those counts.
func joinStops(a *answer, stops []located, image int) []located {
	for i := range stops {
		stops[i].image = image
	}
	if _, _, isLine := cutNumber(a.query, ':'); isLine && a.stops != nil {
		switch cmp.Compare(stops[0].line(), a.stops[0].line()) {
		case -1:
			return stops
		case +1:
			return a.stops
		}
	}
	return append(a.stops, stops...)
}

func (at located) line() int {
	if len(at.frames) == 0 {
		return 0
	}
	return at.frames[0].Line
}
