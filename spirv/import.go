package spirv

import (
	"errors"
	"fmt"
	"slices"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
)

const (
	// maxDepth bounds each chain of types, scopes or inlined calls. Two such
	// chains together stay within package dwarfgen's limit.
	maxDepth    = 500
	maxWarnings = 100
	// A few words can ask for their square in work, so work is rationed.
	baseWork    = 1 << 22
	workPerWord = 32
	maxWork     = 1 << 27 // that a module's words earn, which bounds memory too
)

// Options is what the compiler knows and the module does not. The zero value is fine.
type Options struct {
	// Specialization gives specialization constants their values, by SpecId.
	// The others have their defaults.
	Specialization map[uint32]uint64
	// Struct and Array may change a layout before it is used. Inner types come first.
	Struct func(*StructLayout)
	Array  func(*ArrayLayout)
}

// Importer carries one SPIR-V module into one [dwarfgen.Module], and like that
// is for one goroutine at a time. The first error sticks: later calls do
// nothing, and [Importer.Finish] returns it.
type Importer struct {
	p       *Module
	m       *dwarfgen.Module
	options Options

	strings   map[ID]string
	files     map[ID]dwarfgen.File // by OpString and DebugSource
	fileNames map[dwarfgen.File]string
	withLines map[ID]bool            // see hasLines
	computed  map[component]constant // of each OpSpecConstantOp
	typeStore

	templates  map[ID]*instruction // by target
	listedBy   map[ID]*instruction // the composite that lists a member
	scopes     map[ID]*scope
	calls      map[ID]*call
	functions  []*function
	variables  map[ID]*variable
	parameters map[parameter]bool
	globals    []*variable
	topNames   map[string]bool // of the globals
	uses       map[ID][]*use
	bodies     []*body // in the order of Module.functions
	byName     map[string]*body
	kernels    []*kernel

	// The translator writes parameter numbers as literals in the non-semantic sets too.
	literalParameters bool
	isPlain           bool // no debug set describes a function or a global
	depth             int
	workLeft          int64
	warned            map[string]bool
	warnings          []error
	finished          bool
	err               error
}

// Import reads the module's debug information and starts recording it in m.
// It takes at most one Options. Every error is an [*Error].
func (p *Module) Import(m *dwarfgen.Module, options ...Options) (*Importer, error) {
	if m == nil || len(options) > 1 {
		return nil, errorf(none, dwarfgen.ErrInvalid, "Import takes a module and at most one Options")
	}
	im := &Importer{
		p: p, m: m, typeStore: newTypeStore(), workLeft: baseWork,
		strings: map[ID]string{}, files: map[ID]dwarfgen.File{}, computed: map[component]constant{}, fileNames: map[dwarfgen.File]string{},
		templates: map[ID]*instruction{}, listedBy: map[ID]*instruction{}, scopes: map[ID]*scope{},
		calls: map[ID]*call{}, variables: map[ID]*variable{}, topNames: map[string]bool{}, parameters: map[parameter]bool{},
		uses: map[ID][]*use{}, byName: map[string]*body{}, warned: map[string]bool{},
	}
	if len(options) == 1 {
		im.options = options[0]
	}
	im.allow(len(p.data) / 4)
	// Globals come before all else that has types, since their decorations decide layouts.
	for _, step := range []func(){im.survey, im.readSources, im.readGlobals, im.readBodies, im.readRest} {
		if im.check(none) {
			step()
		}
	}
	if !im.check(none) {
		return nil, im.err
	}
	return im, nil
}

// each visits the instructions in order, until there is an error.
func (im *Importer) each(visit func(*instruction)) {
	for i := 0; i < len(im.p.instructions) && im.err == nil; i++ {
		visit(&im.p.instructions[i])
	}
}

// survey notes the links that lead from an instruction to its subject, and
// what will be skipped.
func (im *Importer) survey() {
	im.isPlain = true
	im.each(func(in *instruction) {
		switch in.op {
		case debugFunction, debugGlobal:
			im.isPlain = false
		case debugLocal:
			if number := im.p.peek(in, 7); len(in.args) > 7 && number.op != debugNone && !im.constantOf(number).known() {
				im.literalParameters = true
			}
		case debugTemplate:
			im.templates[ID(in.arg(0))] = in
		case debugComposite:
			for _, member := range in.args[9:] {
				im.listedBy[im.untemplated(im.p.definition(ID(member))).id] = in
			}
		case debugUnknown:
			if needs := in.arg(1); needs != 0 {
				im.warnf(in, "debug instruction %d has fewer than its %d operands, and is skipped", in.arg(0), needs)
			} else {
				im.warnf(in, "unknown debug instruction %d is skipped", in.arg(0))
			}
		case debugMacroDef:
			im.warnf(in, "macros are left out")
		case opExtInstImport:
			if in.text(0) == "DebugInfo" {
				im.warnf(in, "the DebugInfo set is not read; OpLine and OpName are")
			}
		}
	})
}

// readRest takes in whatever no code or global leads to.
func (im *Importer) readRest() {
	im.each(func(in *instruction) {
		switch in.op {
		case debugFunction, debugBlock:
			im.scopeOf(in)
		case debugInlinedAt:
			im.callOf(in)
		case debugLocal:
			im.localOf(in, none)
		case debugImport:
			im.readImport(in)
		}
	})
	im.describeFunctions()
	im.completeTypes()
	im.each(func(in *instruction) {
		switch in.op {
		case debugBasic, debugTypedef, debugEnum, debugComposite:
			if im.firstType[in.id] == nil {
				im.typeOf(in, storage{})
			}
		}
	})
	im.completeTypes()
	for _, f := range im.functions {
		slices.SortFunc(f.variables, func(a, b *variable) int { return int(a.in.word) - int(b.in.word) })
	}
}

// Finish records the rows, variables and locations, and the functions that were
// given no code. Call it once, before writing the [dwarfgen.Module].
func (im *Importer) Finish() error {
	if !im.usable() {
		return im.err
	}
	for _, k := range im.kernels {
		k.finish()
	}
	for _, f := range im.functions {
		if !f.hasCode && f.in.op == debugFunction && im.err == nil {
			im.sourceFunction(f)
		}
	}
	im.placeGlobals()
	im.completeTypes()
	im.check(none)
	im.finished = true
	return im.err
}

// Err returns the first error so far, an [*Error]. Rows and locations are
// checked against each other only by [Importer.Finish].
func (im *Importer) Err() error {
	im.check(none)
	return im.err
}

// Warnings returns, as [*Error] values, what has been left out so far. Each
// message comes once, for its first instruction.
func (im *Importer) Warnings() []error { return slices.Clone(im.warnings) }

// usable is for the exported methods.
func (im *Importer) usable() bool {
	if im.finished {
		im.fail(none, dwarfgen.ErrInvalid, "the import is already finished")
	}
	return im.check(none)
}

func (im *Importer) fail(at *instruction, kind error, format string, args ...any) {
	if im.err == nil {
		im.err = errorf(at, kind, format, args...)
	}
}

func (im *Importer) malformed(at *instruction, format string, args ...any) {
	im.fail(at, ErrMalformed, format, args...)
}

// check reports whether all is well, and lays a new error of package dwarfgen at in.
func (im *Importer) check(in *instruction) bool {
	if err := im.m.Err(); err != nil && im.err == nil {
		kind := dwarfgen.ErrInvalid
		if cause, ok := errors.AsType[*dwarfgen.Error](err); ok {
			kind = cause.Kind
		}
		im.fail(in, kind, "%w", err)
	}
	return im.err == nil
}

func (im *Importer) warnf(at *instruction, format string, args ...any) {
	if len(im.warnings) > maxWarnings {
		return
	}
	message := fmt.Sprintf(format, args...)
	if im.warned[message] {
		return
	}
	if len(im.warnings) == maxWarnings {
		at, message = none, "further warnings are left out"
	}
	im.warned[message] = true
	im.warnings = append(im.warnings, errorf(at, ErrLeftOut, "%s", message))
}

func (im *Importer) allow(words int) { im.workLeft += min(workPerWord*int64(words), maxWork) }

// spend reports whether n more steps of work may be done.
func (im *Importer) spend(at *instruction, n int) bool {
	if im.workLeft -= int64(n); im.workLeft < 0 {
		im.fail(at, dwarfgen.ErrLimit, "the debug information expands past the limit of %d steps a word", workPerWord)
	}
	return im.err == nil
}

// enter guards a recursion. If it returns true, leave must follow.
func (im *Importer) enter(at *instruction) bool {
	if !im.checkDepth(at, im.depth) {
		return false
	}
	im.depth++
	return true
}

func (im *Importer) leave() { im.depth-- }

func (im *Importer) checkDepth(at *instruction, depth int) bool {
	if depth > maxDepth {
		im.fail(at, dwarfgen.ErrLimit, "types, scopes or calls nest deeper than the limit of %d", maxDepth)
	}
	return im.err == nil
}
