package check

import "github.com/dwarfgen/dwarfgen/internal/defect"

// Rule is one thing that can be wrong, and what it leads to.
type Rule struct {
	Name        string
	Error       bool // tools fail or mislead; otherwise they only lose something
	Consequence string
}

// Rules lists every rule that holds for all targets.
var Rules []*Rule

func define(name string, isError bool, consequence string) *Rule {
	Rules = append(Rules, &Rule{name, isError, consequence})
	return Rules[len(Rules)-1]
}

func mustNot(name, consequence string) *Rule   { return define(name, true, consequence) }
func shouldNot(name, consequence string) *Rule { return define(name, false, consequence) }

// The rules that loading enforces are found by the name of their fault.
var (
	_ = mustNot(string(defect.ELF), "nothing in the file can be looked up or checked")
	_ = mustNot(string(defect.Container), "drivers and tools miss the images from here on")
	_ = mustNot(string(defect.Compression), "the section's debug information is lost")
	_ = mustNot(string(defect.Limit), "the rest of the file was not checked")
	_ = mustNot(string(defect.Relocation), "a loader skips or misapplies it, and the field stays wrong")
	_ = shouldNot(string(defect.UnknownType), "the field was checked without it")
	_ = mustNot(string(defect.UnitHeader), "debuggers lose this unit and those after it")
	_ = mustNot(string(defect.Abbreviation), "the unit's entries cannot be decoded")
	_ = mustNot(string(defect.Entry), "debuggers lose the rest of the unit")
	_ = mustNot(string(defect.String), "debuggers show no name or a wrong one")
	_ = mustNot(string(defect.List), "debuggers lose the scope or the variable")
	_ = mustNot(string(defect.LineHeader), "tools drop or misread the whole line table")
	_ = mustNot(string(defect.LineProgram), "rows from here on are lost or wrong")
	_ = mustNot(string(defect.Aranges), "tools that use the index find no unit for an address")
	_ = mustNot(string(defect.Frame), "backtraces stop or go wrong")

	unrelocated  = mustNot(string(defect.Unrelocated), "once the file is linked or loaded, the field points at the wrong place")
	badReference = mustNot(string(defect.Reference), "debuggers reject the unit or read something else")
)

// The container.
var (
	noDebugInfo      = mustNot(string(defect.NoDebugInfo), "no tool can show source for this code")
	onlySplitUnits   = shouldNot("split-unchecked", "nothing in it was checked")
	sectionOverlap   = mustNot("elf-overlap", "one part is read as another")
	headerAlignment  = shouldNot("elf-header-alignment", "readers that map the file make unaligned accesses")
	sectionAlignment = shouldNot("elf-section-alignment", "a loader may place the section differently from its addresses")
	badSegment       = mustNot("elf-segment", "loaders refuse the file or map the wrong bytes")
	segmentOverCode  = shouldNot("elf-segment-over-code", "tools that read through segments find no instructions there")
	symbolOrder      = mustNot("symbol-order", "linkers refuse the file or lose symbols")
	symbolRange      = mustNot("symbol-range", "disassemblers and profilers name the wrong code")
	noKernelSymbol   = shouldNot("kernel-symbol", "tools that go by symbols cannot name or size the kernel")
	relocationTarget = mustNot("relocation-target", "the field gets a wrong value when the file is linked or loaded")
)

// Units and entries.
var (
	unitRoot       = mustNot("unit-root", "debuggers skip the unit")
	unclosedList   = mustNot("children-unclosed", "readers run on into the next unit")
	repeatedAttr   = mustNot("attribute-repeated", "readers disagree on which value counts")
	wrongForm      = mustNot("attribute-form", "readers ignore the attribute or misread it")
	newerForm      = shouldNot("form-version", "a reader of that version cannot pass the entry")
	wrongReferent  = mustNot("reference-kind", "debuggers show a wrong type or name, or none")
	typeLoop       = mustNot("type-loop", "debuggers hang or crash on the type")
	badFileNumber  = mustNot("file-number", "debuggers show no file or the wrong one")
	noUnitBounds   = shouldNot("unit-bounds", "gdb ignores the unit's lines")
	noUnitLines    = shouldNot("unit-lines", "its code has no source lines")
	incompleteCall = mustNot("inlined-call", "backtraces lack the function's name or the line of the call")
	functionName   = shouldNot("function-name", "a breakpoint on the kernel's name misses, and profiles show two names")
	arangesDiffer  = mustNot("aranges-mismatch", "tools that use the index miss the unit or pick a wrong one")
)

// Ranges and rows.
var (
	reversedRange    = mustNot("range-reversed", "debuggers drop the range or the unit")
	emptyFunction    = mustNot("function-empty", "a breakpoint on it is never hit, and its code is shown as another function's")
	emptyScope       = shouldNot("scope-empty", "its variables are never in scope")
	outsideCode      = mustNot("range-outside-code", "it describes bytes that are not this code's")
	outsideParent    = mustNot("scope-outside-parent", "debuggers do not find the scope there")
	overlappingScope = mustNot("scope-overlap", "an address belongs to two scopes, and tools disagree on which")
	overlappingBlock = shouldNot("block-overlap", "debuggers show the variables of only one of them there")
	openSequence     = mustNot("sequence-unclosed", "tools drop its rows")
	fallingAddress   = mustNot("sequence-order", "a search by address finds wrong rows")
	overlappingRows  = mustNot("sequence-overlap", "an address has two source lines")
	rowOutsideCode   = mustNot("row-outside-code", "breakpoints land outside the code, and other code gets these lines")
	rowOutsideUnit   = mustNot("row-outside-unit", "debuggers do not look for these rows")
	negativeLine     = mustNot("row-line", "tools show a nonsensical line")
	misalignedRow    = shouldNot("row-alignment", "a breakpoint there would split an instruction")
	rowPastSource    = shouldNot("row-past-source", "debuggers have no text to show for it")
	noRows           = shouldNot("code-without-lines", "it cannot be stepped through, and takes no line breakpoints")
	looseHeader      = mustNot("line-header-length", "readers that run on from the file table decode other rows than those that seek")
	lowOpcodeBase    = shouldNot("line-opcode-base", "prologue_end and epilogue_begin cannot be said, and decode as rows if they are")
	wrongChecksum    = shouldNot("file-checksum", "debuggers take the source for stale")
	unusedTable      = shouldNot("line-table-unused", "tools that start from units never see its rows")
)

// Variables.
var (
	badExpression   = mustNot("expression", "debuggers cannot evaluate it")
	unknownOperator = mustNot("operator-unknown", "the target's debugger cannot evaluate it")
	unknownRegister = mustNot("register-unknown", "debuggers fail to read the value, or read another")
	unknownSpace    = mustNot("address-space-unknown", "debuggers read the wrong memory")
	noFrameBase     = mustNot("frame-base", "debuggers cannot find the variable")
	oversizedPieces = mustNot("pieces-size", "debuggers refuse the value or read past it")
	doubleLocation  = shouldNot("location-overlap", "debuggers use only the first of the locations")
	startsAtZero    = shouldNot("location-from-zero", "the location counts from the kernel's entry, which may be too early")
	noType          = shouldNot("variable-type", "debuggers cannot print it")
	noCFA           = mustNot("frame-cfa", "cuda-gdb, Intel's gdb and ROCgdb abort when they stop in the function")
	noFrameRules    = shouldNot("frame-empty", "backtraces stop there, and ROCgdb up to ROCm 7.2 aborts")
	rulePastEnd     = shouldNot("frame-advance", "the rule never applies")
)

// What gdb shows wrongly.
var (
	floatFormat      = shouldNot("float-format", "gdb prints a wrong value or none")
	repeatedMember   = shouldNot("member-repeated", "gdb lists it twice")
	unlistedConstant = shouldNot("constant-block", `gdb's "info locals" leaves it out`)
	hiddenName       = shouldNot("function-name-hidden", "gdb shows that name, and a breakpoint on the source's misses")
	entryOnLineZero  = shouldNot("entry-without-line", "a breakpoint on the function stops in generated code, with no source")
	lineOfOtherFile  = shouldNot("line-without-statement", "a breakpoint on the line misses it")
)
