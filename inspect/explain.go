package inspect

import (
	"slices"

	"github.com/dwarfgen/dwarfgen/inspect/internal/wave"
	"github.com/dwarfgen/dwarfgen/target"
)

// Wave is a stopped wave, warp or thread.
type Wave struct {
	State    State
	LoadBias uint64 // what was added to the file's addresses when it was loaded
	Lanes    int    // 0 leaves the count to the file
	// AddressMask, if not 0, makes pointers print with their space's tag.
	AddressMask target.AddressMask
}

// Evaluation holds the variables in scope at a place.
type Evaluation struct {
	Lanes   []int            // those that each variable has a value for
	Frames  []EvaluatedFrame // innermost first
	Globals []Variable       // those that have a location
	// Incomplete says why there may be callers beyond Frames. It is nil for a
	// whole stack, and where real calls are not followed.
	Incomplete error
}

// EvaluatedFrame is a frame and its variables: the function's own, then those
// of each block around the place, from the outside in.
type EvaluatedFrame struct {
	FrameDetail
	Variables []Variable
}

// Evaluate reads the variables that are in scope at a place, for each of the
// given lanes. A value that cannot be read is no error: it says why itself. The
// frames are the inline chain; [Stopped] follows real calls too.
func (f *File) Evaluate(at Place, w Wave, lanes ...int) (*Evaluation, error) {
	stack, err := f.binary.InlineChain(at.inner(), wave.Wave{State: w.State, LoadBias: w.LoadBias, Lanes: w.Lanes, AddressMask: w.AddressMask}, lanes)
	if err != nil {
		return nil, err
	}
	return files{f.binary: f}.evaluate(stack)
}

func (seen files) evaluate(stack *wave.Stack) (*Evaluation, error) {
	locals, globals, err := stack.Evaluate()
	if err != nil {
		return nil, err
	}
	result := &Evaluation{Lanes: slices.Clone(stack.Lanes), Globals: globals, Incomplete: stack.Incomplete}
	for i, f := range stack.Frames {
		result.Frames = append(result.Frames, EvaluatedFrame{seen.detailOf(f), locals[i]})
	}
	return result, nil
}

// Explanation says why and where a wave stopped, and what its variables held.
type Explanation struct {
	target.Stop
	Evaluation
	Exception string // see [Stopped]
	Target    target.Target
	Place     Place
	// Active lists the lanes that were executing. It is nil, not empty, if the
	// snapshot has no execution mask.
	Active []int
	// Others holds the stacks of lanes that are elsewhere or came through other
	// calls. If the lanes that faulted ran on before they stopped, it starts
	// with where they are now.
	Others []Evaluation
	// Notes are sentences about what is uncertain.
	Notes []string
}

func explanationOf(o *wave.Outline) *Explanation {
	return &Explanation{Stop: o.Stop, Exception: o.Exception, Target: o.Target, Place: placeOf(o.Place), Active: o.Active, Notes: o.Notes}
}

// Explain evaluates every variable of every frame in the given lanes. The
// default is the lanes that faulted or are active, and all others that have a
// PC of their own.
func (s Stopped) Explain(lanes ...int) (*Explanation, error) {
	w, seen := s.inner()
	outline, err := w.Outline(lanes...)
	if err != nil {
		return nil, err
	}
	x := explanationOf(outline)
	for i, stack := range outline.Stacks {
		evaluation, err := seen.evaluate(stack)
		switch {
		case err != nil:
			return nil, err
		case i == 0:
			x.Evaluation = *evaluation
		case len(stack.Frames) == 0:
			evaluation.Frames = []EvaluatedFrame{{FrameDetail: FrameDetail{PC: stack.PC}}}
			fallthrough
		default:
			x.Others = append(x.Others, *evaluation)
		}
	}
	if len(x.Frames) == 0 {
		x.Incomplete = nil // a note has said why
	}
	return x, nil
}

// Outline is [Stopped.Explain] for a debugger, which reads a variable only when its user
// asks. In place of the explanation's Evaluation and Others it returns their stacks, in that order.
func (s Stopped) Outline(lanes ...int) (*Explanation, []*Stack, error) {
	w, seen := s.inner()
	outline, err := w.Outline(lanes...)
	if err != nil {
		return nil, nil, err
	}
	return explanationOf(outline), seen.stacks(outline.Stacks), nil
}
