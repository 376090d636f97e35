package main

import (
	"debug/dwarf"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
)

// unit is the content of a file with one DWARF 4 unit and 8-byte addresses.
// The files are the repository's own test data, and are trusted.
type unit struct {
	root     *node
	byOffset map[dwarf.Offset]*node
	rows     []dwarf.LineEntry // without the ends of sequences
	files    []*dwarf.LineFile
	loc      []byte
}

// node is an entry, with the code that it covers.
type node struct {
	*dwarf.Entry
	ranges   [][2]uint64
	children []*node
}

// value returns an attribute, or zero.
func value[T any](n *node, a dwarf.Attr) T {
	v, _ := n.Val(a).(T)
	return v
}

func (n *node) name() string            { return value[string](n, dwarf.AttrName) }
func (n *node) number(a dwarf.Attr) int { return int(value[int64](n, a)) }

func (n *node) covers(address uint64) bool {
	return slices.ContainsFunc(n.ranges, func(r [2]uint64) bool { return r[0] <= address && address < r[1] })
}

func readUnit(f *elf.File) (*unit, error) {
	d, err := f.DWARF()
	if err != nil {
		return nil, err
	}
	u := &unit{byOffset: map[dwarf.Offset]*node{}}
	roots, err := u.readNodes(d, d.Reader())
	if err != nil {
		return nil, err
	}
	if len(roots) != 1 {
		return nil, fmt.Errorf("%w: %d units", errOtherContent, len(roots))
	}
	u.root = roots[0]
	if section := f.Section(".debug_loc"); section != nil {
		if u.loc, err = section.Data(); err != nil {
			return nil, err
		}
	}
	return u, u.readRows(d)
}

func (u *unit) readNodes(d *dwarf.Data, r *dwarf.Reader) (nodes []*node, err error) {
	for {
		e, err := r.Next()
		if err != nil || e == nil || e.Tag == 0 {
			return nodes, err
		}
		n := &node{Entry: e}
		if n.ranges, err = d.Ranges(e); err != nil {
			return nil, err
		}
		if e.Children {
			if n.children, err = u.readNodes(d, r); err != nil {
				return nil, err
			}
		}
		nodes, u.byOffset[e.Offset] = append(nodes, n), n
	}
}

func (u *unit) readRows(d *dwarf.Data) error {
	lines, err := d.LineReader(u.root.Entry)
	if err != nil || lines == nil {
		return err
	}
	for {
		var row dwarf.LineEntry
		if err := lines.Next(&row); errors.Is(err, io.EOF) {
			u.files = lines.Files()
			return nil
		} else if err != nil {
			return err
		}
		if !row.EndSequence {
			u.rows = append(u.rows, row)
		}
	}
}

// follow returns the entry that an attribute refers to, or nil.
func (u *unit) follow(n *node, a dwarf.Attr) *node { return u.byOffset[value[dwarf.Offset](n, a)] }

// origin returns the entry that declares n, which may be n.
func (u *unit) origin(n *node) *node {
	if origin := u.follow(n, dwarf.AttrAbstractOrigin); origin != nil {
		return origin
	}
	return n
}

type placement struct {
	from, to   uint64
	expression []byte
}

// locationList returns the placements of a variable that has a list.
func (u *unit) locationList(n *node) (list []placement) {
	start, ok := n.Val(dwarf.AttrLocation).(int64)
	if !ok {
		return nil
	}
	le, base := binary.LittleEndian, value[uint64](u.root, dwarf.AttrLowpc)
	for b := u.loc[start:]; ; {
		from, to := le.Uint64(b), le.Uint64(b[8:])
		b = b[16:]
		switch {
		case from == 0 && to == 0:
			return list
		case from == math.MaxUint64:
			base = to
		default:
			end := 2 + int(le.Uint16(b))
			list, b = append(list, placement{base + from, base + to, b[2:end]}), b[end:]
		}
	}
}

// census counts a unit's rows, named entries and placed variables by what they
// say. A copy must have at least as many of each.
func (u *unit) census() map[string]int {
	counts := map[string]int{}
	for _, r := range u.rows {
		counts[fmt.Sprintf("row %s:%d:%d, statement %t, prologue end %t", r.File.Name, r.Line, r.Column, r.IsStmt, r.PrologueEnd)]++
	}
	for _, n := range u.byOffset {
		if n == u.root {
			continue
		}
		what := fmt.Sprintf("%v %q", n.Tag, u.origin(n).name())
		switch {
		case len(n.ranges) > 0:
			counts[what+" with code"]++
		case n.Val(dwarf.AttrLocation) != nil || n.Val(dwarf.AttrConstValue) != nil:
			counts[what+" with a value"]++
		case u.origin(n).name() != "":
			counts[what] = 1
		}
	}
	// The type of an array's index is the writer's invention.
	for _, n := range u.byOffset {
		if index := u.follow(n, dwarf.AttrType); n.Tag == dwarf.TagSubrangeType && index != nil {
			delete(counts, fmt.Sprintf("%v %q", index.Tag, index.name()))
		}
	}
	return counts
}
