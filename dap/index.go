package dap

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	protocol "github.com/google/go-dap"

	"github.com/dwarfgen/dwarfgen/dump"
	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/lazy"
)

// builtinIndex matches the indexes and sizes that CUDA and HIP give a kernel, and their components.
var builtinIndex = lazy.Regexp(`^(threadIdx|blockIdx|blockDim|gridDim)(?:\s*\.\s*([xyz]))?$`)

// builtin is one of those, or a component of one.
type builtin struct {
	name string
	axis int // -1 for all three
}

// builtinNamed returns false for any other path, and for a name that a local variable has.
func (f *frame) builtinNamed(path string) (builtin, bool) {
	match := builtinIndex().FindStringSubmatch(strings.TrimSpace(path))
	if match == nil || slices.ContainsFunc(f.Variables(), func(o inspect.Object) bool { return o.Name == match[1] }) {
		return builtin{}, false
	}
	if match[2] == "" {
		return builtin{match[1], -1}, true
	}
	return builtin{match[1], int(match[2][0] - 'x')}, true
}

// textIn spells the value in a lane.
func (b builtin) textIn(v *view, lane int) (string, error) {
	var at Position
	if v.grid != nil {
		at = v.grid.Position(v.wave, max(lane, 0))
	}
	if lane == anyLane {
		at.Thread = nil
	}
	index := map[string]*dump.Index{"threadIdx": at.Thread, "blockIdx": at.Block, "blockDim": at.BlockSize, "gridDim": at.GridSize}[b.name]
	switch {
	case index == nil:
		return "", errors.New(b.name + " is not known")
	case b.axis < 0:
		return index.String(), nil
	}
	return fmt.Sprint(index[b.axis]), nil
}

// describeBuiltin shows the value in one lane, or in all for anyLane.
func (s *session) describeBuiltin(v *view, b builtin, lane int) protocol.Variable {
	text := func(lane int) string {
		value, err := b.textIn(v, lane)
		if err != nil {
			return unavailable(err)
		}
		return value
	}
	if lane != anyLane {
		return protocol.Variable{Value: text(lane)}
	}
	value, alike := v.glance(text)
	described := protocol.Variable{Value: value}
	if !alike {
		described.VariablesReference = s.lanesOf(v, func(lane int) protocol.Variable { return s.describeBuiltin(v, b, lane) })
	}
	return described
}
