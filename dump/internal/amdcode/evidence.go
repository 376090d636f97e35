package amdcode

import (
	"bytes"
	"cmp"
	"debug/elf"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/crash"
	"github.com/dwarfgen/dwarfgen/internal/cxxname"
	"github.com/dwarfgen/dwarfgen/internal/elffile"
	"github.com/dwarfgen/dwarfgen/internal/isa/amdgpu"
)

const (
	maxCompared = 64 << 20 // bytes of a file's code, with those in a core file
	maxListed   = 1 << 12  // instructions of one code object
)

// Listed is an instruction in the debug agent's listing.
type Listed struct {
	Address  uint64
	Mnemonic string
	Bytes    int // 0 for the last of a listing
	Line     int // of the source, where the listing gives one just before it; otherwise 0
}

// evidence is what a dump shows of the code in one object.
type evidence struct {
	functions map[crash.Function]bool
	matchers  map[string]func(symbol string) bool // for the functions' names
	listing   map[uint64]Listed
	unplaced  bool // the dump does not say where the object was loaded
}

func (e *evidence) addFunction(f crash.Function) {
	if e.functions == nil {
		e.functions, e.matchers = map[crash.Function]bool{}, map[string]func(string) bool{}
	}
	e.functions[f] = true
}

func (e *evidence) addListing(listing []Listed) {
	for _, in := range listing {
		if e.listing == nil {
			e.listing = map[uint64]Listed{}
		}
		if len(e.listing) < maxListed {
			e.listing[in.Address] = in
		}
	}
}

func (e *evidence) sortedFunctions() []crash.Function {
	return slices.SortedFunc(maps.Keys(e.functions), func(a, b crash.Function) int {
		return cmp.Or(cmp.Compare(b.Name, a.Name), cmp.Compare(a.Address, b.Address))
	})
}

func (e *evidence) hasNames() bool {
	return slices.ContainsFunc(e.sortedFunctions(), func(f crash.Function) bool { return f.Name != "" })
}

// isNamed reports whether a symbol is the function that the debug agent spelled.
// Demanglers differ in their spelling, and a compiler may have told us a name without its parameters.
func (e *evidence) isNamed(symbol, spelled string) bool {
	if e.matchers[spelled] == nil {
		e.matchers[spelled] = cxxname.Matcher(spelled, inspect.Demangle)
	}
	bare, _, _ := strings.Cut(spelled, "(")
	return symbol == bare || e.matchers[spelled](symbol)
}

// mayHave reports whether a file with a symbol is worth comparing with the object.
func (e *evidence) mayHave(symbol string) bool {
	unnamed := true
	for f := range e.functions {
		if f.Name != "" && e.isNamed(symbol, f.Name) {
			return true
		}
		unnamed = unnamed && f.Name == ""
	}
	return unnamed
}

// biasOf returns the load bias that suits a file which the user gave. That is the
// object's own, unless the file is debug information that was made for code at
// other addresses. A sentence then says that the two could not be compared in full.
func (e *evidence) biasOf(file *inspect.File, bias uint64) (uint64, string) {
	if isLoadable := file.Section(".dynamic") != nil; isLoadable && !e.unplaced {
		return bias, ""
	}
	for _, f := range e.sortedFunctions() {
		for _, k := range file.Kernels() {
			switch {
			case f.Name == "" || !e.isNamed(k.Name, f.Name):
			case e.unplaced || k.Address == f.Address-bias:
				return f.Address - k.Address, ""
			default:
				return f.Address - k.Address, fmt.Sprintf("The given file has %s at %#x, and the code that ran had it at %#x. "+
					"What is shown is wrong unless its instructions are the same.", k.Name, k.Address, f.Address-bias)
			}
		}
	}
	return bias, ""
}

// differs says how a file that is loaded at a bias differs from what the dump shows, or returns "".
func (p *Process) differs(file *inspect.File, bias uint64, e *evidence) string {
	kernels := file.Kernels()
	for _, f := range e.sortedFunctions() {
		isIt := func(k inspect.Kernel) bool {
			return k.Address == f.Address-bias && (f.Name == "" || e.isNamed(k.Name, f.Name))
		}
		if !slices.ContainsFunc(kernels, isIt) && !hasFunction(file, f, bias) {
			return fmt.Sprintf("it has no %.200q at %#x", cmp.Or(f.Name, "kernel"), f.Address-bias)
		}
	}
	left := uint64(maxCompared)
	for _, k := range kernels {
		code := codeAt(file, k.Address)
		code = code[:min(uint64(len(code)), k.Size, left)]
		left -= uint64(len(code))
		if loaded := p.read(bias+k.Address, len(code)); loaded != nil && !bytes.Equal(code, loaded) {
			return fmt.Sprintf("the code of %.200q is not that in the core file", k.Name)
		}
	}
	if !hasCode(file) && p.hasOtherNotes(file, bias) {
		return "its build id or its kernels' metadata is not that in the core file"
	}
	return e.differsFromListing(file, bias)
}

// hasCode is false for a file that has only debug information.
func hasCode(file *inspect.File) bool {
	return slices.ContainsFunc(file.Kernels(), func(k inspect.Kernel) bool { return len(codeAt(file, k.Address)) > 0 })
}

// hasOtherNotes compares a file's notes with those of the object that a core file holds. A linker puts them after the headers.
func (p *Process) hasOtherNotes(file *inspect.File, bias uint64) bool {
	const headerBytes = 1 << 10
	metadata, id := file.Section(".note"), file.Section(elffile.BuildIDSection)
	loaded := p.read(bias, min(headerBytes+len(metadata)+len(id), maxCompared))
	return bytes.HasPrefix(loaded, []byte(elf.ELFMAG)) && (!bytes.Contains(loaded, metadata) || !bytes.Contains(loaded, id))
}

// hasFunction finds a function that is no kernel, such as a label that names part of one.
func hasFunction(file *inspect.File, f crash.Function, bias uint64) bool {
	at, err := file.In(f.Name, 0)
	return f.Name != "" && err == nil && at.Address == f.Address-bias
}

// codeAt returns nothing for an address outside the file's code.
func codeAt(file *inspect.File, address uint64) []byte {
	at, _ := file.At(address)
	return file.Code(at)
}

// differsFromListing compares the sizes and sorts of the listed instructions, and
// their lines. Readers may differ on the line of one address, so lines count only
// if none of several agrees.
func (e *evidence) differsFromListing(file *inspect.File, bias uint64) string {
	processor := arch.Ref(file.Target()).Processor()
	lines, sameLines := 0, 0
	for _, address := range slices.Sorted(maps.Keys(e.listing)) {
		listed := e.listing[address]
		at, _ := file.At(address - bias)
		in := amdgpu.Decode(processor, file.Code(at))
		if in.Bytes != 0 && listed.Bytes != 0 && in.Bytes != listed.Bytes || !strings.HasPrefix(listed.Mnemonic, in.Unit) ||
			in.Unit == "s_" && strings.HasPrefix(listed.Mnemonic, "s_wait") && in.Kind != amdgpu.Idle && in.Kind != amdgpu.Unknown {
			return fmt.Sprintf("the log lists %.40s at %#x, and it has another instruction there", listed.Mnemonic, address-bias)
		}
		if frames := file.Frames(at); listed.Line != 0 && len(frames) > 0 && frames[0].Line != 0 {
			lines++
			if frames[0].Line == listed.Line {
				sameLines++
			}
		}
	}
	if lines > 1 && sameLines == 0 {
		return "the log lists its instructions under other source lines"
	}
	return ""
}
