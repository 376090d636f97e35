//nolint:staticcheck // the tags are jsonin's
package description

import (
	"errors"

	"github.com/dwarfgen/dwarfgen/internal/jsonin"
)

// The structs in the format*.go files are the format. The published schema is
// made from them, and takes its descriptions from their comments.

// prefix replaces a directory at the start of source paths.
type prefix struct {
	jsonin.Place
	Old string `json:"old,required"`
	New string `json:"new"`
}

// module is the debug information of one or more GPU kernels.
type module struct {
	jsonin.Place
	Schema          string                    `json:"$schema"`          // For editors; ignored.
	Version         formatVersion             `json:"version,required"` // The format's version: 1.
	Target          targetName                `json:"target"`           // May be left out with --attach.
	Processor       string                    `json:"processor"`        // Such as pvc, gfx942 or sm_90.
	Producer        string                    `json:"producer"`         // The compiler's name.
	Language        language                  `json:"language"`         // A name or a DW_LANG code; c by default.
	Directory       string                    `json:"directory"`        // What source file names are relative to.
	PrefixMap       []prefix                  `json:"prefix_map"`       // Directories to spell another way; the last match wins.
	BuildID         bool                      `json:"build_id"`         // Add a GNU build id.
	Statements      policy                    `json:"statements"`       // Which rows a debugger stops at.
	DWARF           jsonin.Opt[uint8]         `json:"dwarf"`            // 4 or 5; --dwarf wins.
	AddressSize     jsonin.Opt[uint8]         `json:"address_size"`     // 8, or 4 for ELF32.
	Files           map[string]sourceFile     `json:"files"`            // Text and checksums, by file name.
	Types           map[string]*typeEntry     `json:"types"`            // Types, namespaces and declarations, by key.
	SourceFunctions map[string]sourceFunction `json:"source_functions"` // Functions that scopes inline, by key.
	Globals         []global                  `json:"globals"`          // Variables outside any function.
	Imports         []moduleImport            `json:"imports"`          // Using-declarations outside any function.
	Attributes      []attribute               `json:"attributes"`       // Raw attributes of each unit.
	SPIRV           contents                  `json:"spirv"`            // The SPIR-V module of every kernel that names none.
	Specialization  []specialization          `json:"specialization"`   // Values for SPIR-V's specialization constants.
	Bindings        []globalBinding           `json:"bindings"`         // Where the SPIR-V module's globals are, in all kernels.
	Kernels         []kernel                  `json:"kernels,required"`
}

// sourceFile is what DWARF 5 can hold of a file beside its name.
type sourceFile struct {
	jsonin.Place
	Text string   `json:"text"` // The source itself, to embed.
	Path string   `json:"path"` // A file to embed in place of text, relative to the description.
	MD5  hexBytes `json:"md5"`  // Worked out from the text by default.
}

// inline holds bytes in the description itself.
type inline struct {
	Hex hexBytes `json:"hex,required"` // The bytes, as pairs of hexadecimal digits.
}

// position is a place in the source.
type position struct {
	jsonin.Place
	File   jsonin.Ref         `json:"file"`   // By default that of the scope.
	Line   jsonin.Opt[uint32] `json:"line"`   // From 1; 0 is code with no source.
	Column uint32             `json:"column"` // From 1; 0 is the whole line.
}

// extras is what any function or scope may add to its entry.
type extras struct {
	Imports    []importEntry `json:"imports"`    // Using-declarations.
	Attributes []attribute   `json:"attributes"` // Raw attributes.
}

// function is what all functions have, with or without code.
type function struct {
	position
	extras
	SourceName  string            `json:"source_name"`  // What a debugger shows, if not the name.
	LinkageName string            `json:"linkage_name"` // The mangled name.
	Result      string            `json:"result"`       // The type returned.
	Owner       string            `json:"owner"`        // The namespace or class.
	Declaration string            `json:"declaration"`  // The declaration that this defines.
	Templates   []template        `json:"templates"`    // Template arguments.
	Local       bool              `json:"local"`        // Not visible outside its file.
	Artificial  bool              `json:"artificial"`   // Made by the compiler.
	Prototyped  bool              `json:"prototyped"`   // Declared with its parameter types, in C.
	Scopes      map[string]*scope `json:"scopes"`       // Blocks and inlined calls, by key.
	Variables   []local           `json:"variables"`    // Parameters and locals.
}

// sourceFunction is a function that has no code of its own.
type sourceFunction struct {
	function
	Name string `json:"name"` // By default the key.
}

// routine is a function with machine code.
type routine struct {
	function
	Name         string          `json:"name,required"`
	Lanes        jsonin.Opt[int] `json:"lanes"`        // The SIMD width or wave size.
	Lines        []row           `json:"lines"`        // Source positions by machine offset.
	Instructions []instruction   `json:"instructions"` // Source positions by virtual index, in place of lines.
	IndexMap     []indexEntry    `json:"index_map"`    // Virtual indexes by machine offset.
	FrameBase    *location       `json:"frame_base"`   // What a location's frame counts from.
	Unwind       []unwindRule    `json:"unwind"`       // Call-frame rules.
}

// kernel is a function with a symbol of its own: one that a driver launches, or a device function.
type kernel struct {
	routine
	jsonin.Given
	Code      contents           `json:"code"`       // The machine code.
	Size      jsonin.Opt[uint32] `json:"size"`       // Where instructions end and padding begins.
	Address   jsonin.Opt[uint64] `json:"address"`    // Where the kernel is loaded.
	VISADebug contents           `json:"visa_debug"` // Intel's .dbg stream, in place of index_map.
	Functions []routine          `json:"functions"`  // Subroutines and stack-call functions within the code.

	DeviceFunction bool `json:"device_function"` // Other GPU code calls it, so a backtrace goes on through it.

	SPIRV         contents  `json:"spirv"`          // The module that supplies files, types, scopes and variables.
	SPIRVFunction uint32    `json:"spirv_function"` // The id of its OpFunction; by default found by name.
	Bindings      []binding `json:"bindings"`       // Where its result ids are.
}

// scope is a lexical block, or an inlined call.
type scope struct {
	position
	extras
	Parent  string    `json:"parent"`  // By default the function's body.
	Inlined string    `json:"inlined"` // The function called: a key of source_functions, or a name declared at this scope's position.
	Call    *position `json:"call"`    // Where the inlined call was made.
}

// Check implements [jsonin.Checker].
func (s *scope) Check() error {
	if (s.Inlined == "") != (s.Call == nil) {
		return errors.New(`an inlined call needs both "inlined" and "call"`)
	}
	return nil
}

// origin is where some code came from.
type origin struct {
	position
	Scope         jsonin.Ref       `json:"scope"`          // By default the function's body.
	Discriminator uint32           `json:"discriminator"`  // Tells apart blocks on one line.
	IsStmt        jsonin.Opt[bool] `json:"is_stmt"`        // Overrides statements.
	PrologueEnd   jsonin.Opt[bool] `json:"prologue_end"`   // Overrides the derived end of the prologue.
	EpilogueBegin bool             `json:"epilogue_begin"` // The last stop before the return.
}

// row is the origin of the code from an offset up to the next row.
type row struct {
	origin
	Offset uint32 `json:"offset,required"` // In bytes from the kernel's start.
}

// instruction is an IR instruction and the virtual instructions that it became.
type instruction struct {
	origin
	First uint32             `json:"first,required"` // The first virtual index.
	Count jsonin.Opt[uint32] `json:"count"`          // 1 by default.
}

// indexEntry is the virtual instruction behind the code from an offset up to the next entry.
type indexEntry struct {
	jsonin.Place
	Offset    uint32   `json:"offset,required"` // In bytes from the kernel's start.
	Index     uint32   `json:"index,required"`  // With spirv, a word offset in the module; 0xffffffff for none.
	InlinedAt []uint32 `json:"inlined_at"`      // With spirv, the words of the calls that the compiler inlined, outermost first.
}

// importEntry makes a name visible, as C++'s using does.
type importEntry struct {
	position
	Entity string `json:"entity,required"` // A key of types.
}

// moduleImport is an import outside any function.
type moduleImport struct {
	importEntry
	Owner string `json:"owner"` // The namespace that gains the name.
}

// attribute is a DWARF attribute written as given: a flag, unless it has a value.
type attribute struct {
	jsonin.Place
	jsonin.Given
	Code       uint16   `json:"code,required"` // The DW_AT number.
	Number     int64    `json:"number"`
	String     string   `json:"string"`
	Expression hexBytes `json:"expression"`
}

var attributeForms = forms{
	common: keys("code"),
	each:   map[string]form{"number": {}, "string": {}, "expression": {}, "": {}},
}

// Check implements [jsonin.Checker].
func (a *attribute) Check() error { return attributeForms.checkByKey(a.Given, "an attribute") }
