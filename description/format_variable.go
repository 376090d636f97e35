//nolint:staticcheck // the tags are jsonin's
package description

import (
	"errors"

	"github.com/dwarfgen/dwarfgen/internal/jsonin"
)

// variable is what locals and globals share.
type variable struct {
	position
	Name       string      `json:"name,required"`
	Type       string      `json:"type"`       // A key of types.
	Artificial bool        `json:"artificial"` // Made by the compiler.
	Locations  []location  `json:"locations"`  // Wherever none holds, the variable is optimised out.
	Attributes []attribute `json:"attributes"` // Raw attributes.
}

// local is a parameter or a local variable.
type local struct {
	variable
	Scope    string             `json:"scope"`    // By default the function's body.
	Argument jsonin.Opt[uint16] `json:"argument"` // A parameter's number, from 1.
}

// global is a variable outside any function.
type global struct {
	variable
	LinkageName string `json:"linkage_name"` // The mangled name.
	Owner       string `json:"owner"`        // The namespace or class.
	Local       bool   `json:"local"`        // Not visible outside its file.
}

// globalBinding places a result id of a SPIR-V module.
type globalBinding struct {
	jsonin.Place
	ID        uint32     `json:"id,required"`
	Locations []location `json:"locations,required"` // For an OpVariable, where its contents are.
}

// binding places a result id in one kernel.
type binding struct {
	globalBinding
	Pointee   bool     `json:"pointee"`    // The locations are those of what the id points to.
	InlinedAt []uint32 `json:"inlined_at"` // The words of the calls that the compiler inlined, outermost first.
}

// specialization is the value of a SPIR-V specialization constant.
type specialization struct {
	jsonin.Place
	ID    uint32  `json:"id,required"` // Its SpecId.
	Value integer `json:"value,required"`
}

// location is where a value is, and for how long.
type location struct {
	jsonin.Place
	jsonin.Given
	Register   string           `json:"register"`   // The register that holds the value.
	LaneMask   string           `json:"lane_mask"`  // AMD's mask in which the value is the lane's own bit.
	Address    uint64           `json:"address"`    // The value's address in space.
	Pointer    string           `json:"pointer"`    // The register that holds the value's address in space.
	Symbol     string           `json:"symbol"`     // The binary's symbol for the value.
	Frame      int64            `json:"frame"`      // Bytes from the frame base.
	Spill      int64            `json:"spill"`      // The offset of a spill slot.
	VISA       string           `json:"visa"`       // A variable of the visa_debug stream, such as V33.
	Halves     []location       `json:"halves"`     // Lanes 0-15 and lanes 16-31 of Intel's SIMD32.
	Constant   constant         `json:"constant"`   // The value itself.
	Bytes      hexBytes         `json:"bytes"`      // The value's little-endian bytes.
	Expression hexBytes         `json:"expression"` // A raw DWARF expression.
	Space      string           `json:"space"`      // The address space.
	Offset     int64            `json:"offset"`     // Bytes added to the pointer or symbol.
	Base       string           `json:"base"`       // The stack or frame pointer that a spill counts from.
	Byte       uint16           `json:"byte"`       // Where in the register the value starts.
	PerLane    jsonin.Opt[bool] `json:"per_lane"`   // Each lane has its own element.
	Stride     jsonin.Opt[int]  `json:"stride"`     // Bytes from one lane's element to the next, on Intel.
	Formula    *formula         `json:"formula"`    // Gives the value from what the register holds.
	Piece      *piece           `json:"piece"`      // The part of the variable that is placed.
	From       uint32           `json:"from"`       // The first machine offset at which this holds.
	To         uint32           `json:"to"`         // The first at which it no longer does.
	First      uint32           `json:"first"`      // In place of from: the first virtual index.
	Count      uint32           `json:"count"`      // In place of to: the number of virtual instructions.
}

var locationForms = forms{
	common: keys("piece from to first count"),
	each: map[string]form{
		"register":   {nil, keys("byte per_lane formula stride")},
		"lane_mask":  {},
		"address":    {nil, keys("space per_lane stride")},
		"pointer":    {nil, keys("space offset byte per_lane stride")},
		"symbol":     {nil, keys("space offset")},
		"frame":      {nil, keys("stride")},
		"spill":      {nil, keys("base per_lane stride")},
		"visa":       {nil, keys("per_lane stride")},
		"halves":     {},
		"constant":   {},
		"bytes":      {},
		"expression": {},
	},
}

// Check implements [jsonin.Checker].
func (l *location) Check() error {
	offsets, indexes := l.Has("from"), l.Has("first")
	switch {
	case offsets != l.Has("to"):
		return errors.New(`a range of offsets needs both "from" and "to"`)
	case indexes != l.Has("count"):
		return errors.New(`a range of indexes needs both "first" and "count"`)
	case offsets && indexes:
		return errors.New(`a range is given by "from" and "to" or by "first" and "count", not both`)
	}
	return locationForms.checkByKey(l.Given, "a location")
}

func (l *location) hasRange() bool { return l.Has("from") || l.Has("first") }

// formula is (scale*r + offset) / divisor, where r is what a register holds.
type formula struct {
	Scale   jsonin.Opt[int64] `json:"scale"` // 1 by default.
	Offset  int64             `json:"offset"`
	Divisor jsonin.Opt[int64] `json:"divisor"` // 1 by default.
	Size    amount            `json:"size"`    // Of r, in bytes; by default r has the variable's size and sign.
	Signed  bool              `json:"signed"`  // With size: r has a sign.
}

// Check implements [jsonin.Checker].
func (f *formula) Check() error {
	if f.Scale.Or(1) == 0 || f.Divisor.Or(1) == 0 {
		return errors.New("a formula's scale and divisor cannot be 0")
	}
	return nil
}

// piece is part of a variable, in bytes or in bits.
type piece struct {
	jsonin.Given
	Size      amount `json:"size"`
	Offset    amount `json:"offset"`
	Bits      amount `json:"bits"`
	BitOffset amount `json:"bit_offset"`
}

var pieceForms = forms{each: map[string]form{"size": {keys("offset"), nil}, "bits": {keys("bit_offset"), nil}}}

// Check implements [jsonin.Checker].
func (p *piece) Check() error { return pieceForms.checkByKey(p.Given, "a piece") }

// unwindRule says how to find something of the caller's, from an offset on.
type unwindRule struct {
	jsonin.Place
	jsonin.Given
	Offset       uint32   `json:"offset"` // In bytes from the kernel's start.
	Index        uint32   `json:"index"`  // In place of offset: the virtual index after the instruction that changed the frame.
	Rule         ruleKind `json:"rule,required"`
	Register     string   `json:"register"`
	In           string   `json:"in"`           // The register that holds the saved value.
	Displacement int64    `json:"displacement"` // Bytes from the register to the CFA, or from the CFA to the slot.
	ActiveLanes  bool     `json:"active_lanes"` // On AMD, only the lanes that were active at entry were saved.
}

var ruleForms = forms{
	common: keys("offset index rule"),
	each: map[string]form{
		"cfa":               {keys("register"), keys("displacement")},
		"saved-at":          {keys("register displacement"), keys("active_lanes")},
		"saved-in":          {keys("register in"), keys("active_lanes")},
		"preserved":         {keys("register"), nil},
		"clobbered":         {keys("register"), nil},
		"return-address-at": {keys("displacement"), nil},
		"return-address-in": {keys("register"), nil},
		"outermost":         {},
	},
}

// Check implements [jsonin.Checker].
func (r *unwindRule) Check() error {
	if r.Has("offset") == r.Has("index") {
		return errors.New(`a rule needs either the key "offset" or the key "index"`)
	}
	return ruleForms.check(r.Given, "rule", string(r.Rule))
}
