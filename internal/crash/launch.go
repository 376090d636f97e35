package crash

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/cursor"
	"github.com/dwarfgen/dwarfgen/internal/expr"
	"github.com/dwarfgen/dwarfgen/internal/floats"
)

// MaxArgumentBytes is above what CUDA and HIP let a kernel take.
const MaxArgumentBytes = 64 << 10

const pointerBytes = 8

// Launch is the launch of a kernel. A part that is not known is zero.
type Launch struct {
	Kernel      string  // its symbol
	Grid, Block Index   // in blocks, and in threads
	Cluster     Index   // in blocks
	Partial     [3]bool // the last block along x, y or z is smaller than the others
	SharedBytes int     // of one block, with what the driver reserves
	// Arguments is nil if they are not known. Where the dump does not say how they
	// are laid out, it is one argument with all their bytes, and Unsplit is set.
	Arguments []Argument
	Unsplit   bool
}

// Argument is a value that a kernel was launched with.
type Argument struct {
	Name, Type string // "" if not known
	Offset     int    // among the bytes of all the arguments
	Bytes      []byte
	Text       string
}

// IsPointer reports whether the argument's type is known to be a pointer.
func (a Argument) IsPointer() bool { return isPointer(a.Type) }

// Pointers returns the words of the argument that may be addresses of global
// memory, by their offset among all the arguments. The word at the offset known is one in any case.
func (a Argument) Pointers(known int) map[int]uint64 {
	const lowest, highest = 1 << 32, 1 << 57 // smaller numbers are sizes, and larger ones floats or packed fields
	pointers := map[int]uint64{}
	_, isNumber := scalars[a.Type]
	for at := -a.Offset & (pointerBytes - 1); at+pointerBytes <= len(a.Bytes); at += pointerBytes {
		word := cursor.Uint(a.Bytes[at:][:pointerBytes])
		if a.Offset+at == known || isPointer(a.Type) || !isNumber && lowest <= word && word < highest {
			pointers[a.Offset+at] = word
		}
	}
	return pointers
}

// Slot is where an argument lies among the bytes of all.
type Slot struct {
	Offset, Size int
	Name, Type   string // as a compiler's metadata gives them, or ""
}

// SetArguments splits the bytes of the kernel's arguments and spells each. Types
// come from the DWARF of the code at entry, or else from the kernel's mangled name,
// or else from the slots. With nil slots the layout is not known.
func (l *Launch) SetArguments(data []byte, slots []Slot, code Code, entry uint64) {
	if slots == nil || slices.ContainsFunc(slots, func(s Slot) bool { return s.Offset < 0 || s.Size < 0 || s.Size > len(data)-s.Offset }) {
		if len(data) > 0 {
			l.Arguments, l.Unsplit = []Argument{{Bytes: data, Text: spellUntyped(data)}}, true
		}
		return
	}
	types := parameterTypes(inspect.Demangle(l.Kernel))
	l.Arguments = make([]Argument, len(slots))
	values := make([][]byte, len(slots))
	for i, s := range slots {
		if len(types) == len(slots) {
			s.Type = types[i]
		}
		values[i] = data[s.Offset:][:s.Size]
		l.Arguments[i] = Argument{s.Name, s.Type, s.Offset, values[i], spell(s.Type, values[i])}
	}
	file, bias, err := code(entry)
	if err != nil {
		return
	}
	at, err := file.At(entry - bias)
	if err != nil {
		return
	}
	for i, v := range file.Parameters(at, values) {
		a := &l.Arguments[i]
		a.Name, a.Type = v.Name, v.Type
		if v.Values[0].Err == nil {
			a.Text = v.Values[0].String()
		}
	}
}

// parameterTypes splits the last list in parentheses of a demangled name.
func parameterTypes(name string) (types []string) {
	if !strings.HasSuffix(name, ")") {
		return nil
	}
	depth, end := 0, len(name)-1
	for i := end; i >= 0; i-- {
		switch c := name[i]; {
		case strings.IndexByte(")>]}", c) >= 0:
			depth++
		case depth == 1 && (c == ',' || c == '('):
			types, end = append(types, strings.TrimSpace(name[i+1:end])), i
			if c == '(' {
				slices.Reverse(types)
				return types
			}
		case strings.IndexByte("(<[{", c) >= 0:
			depth--
		}
	}
	return nil
}

// scalar is the sort and the size of a type.
type scalar struct {
	kind  inspect.Kind
	bytes int
}

// scalars has the scalar types of C++ and OpenCL on Linux, and the small floats of common libraries.
var scalars = scalarsOf(map[scalar]string{
	{inspect.KindBool, 1}:     "bool",
	{inspect.KindSigned, 1}:   "char,signed char",
	{inspect.KindSigned, 2}:   "short",
	{inspect.KindSigned, 4}:   "int",
	{inspect.KindSigned, 8}:   "long,long long",
	{inspect.KindUnsigned, 1}: "unsigned char,uchar",
	{inspect.KindUnsigned, 2}: "unsigned short,ushort",
	{inspect.KindUnsigned, 4}: "unsigned int,uint",
	{inspect.KindUnsigned, 8}: "unsigned long,unsigned long long,ulong",
	{inspect.KindFloat, 2}:    "half,_Float16,std::bfloat16_t,c10::Half,c10::BFloat16,cutlass::half_t,cutlass::bfloat16_t",
	{inspect.KindFloat, 4}:    "float",
	{inspect.KindFloat, 8}:    "double",
})

func scalarsOf(names map[scalar]string) map[string]scalar {
	byName := map[string]scalar{}
	for s, list := range names {
		for name := range strings.SplitSeq(list, ",") {
			byName[name] = s
		}
	}
	return byName
}

// NaturalSlots lays out the parameters in a kernel's name, each at a multiple of its
// size. It returns nil unless the name has parameters, and all are plain pointers or scalars.
func NaturalSlots(kernel string) (slots []Slot) {
	end := 0
	for _, name := range parameterTypes(inspect.Demangle(kernel)) {
		size := scalars[name].bytes
		if isPointer(name) && !strings.Contains(name, "::*") && !strings.Contains(name, " AS") { // neither to a member nor into another space
			size = pointerBytes
		}
		if size == 0 {
			return nil
		}
		end += -end & (size - 1)
		slots, end = append(slots, Slot{Offset: end, Size: size}), end+size
	}
	return slots
}

func isPointer(typeName string) bool {
	at := strings.LastIndexByte(typeName, '*')
	return at >= 0 && !strings.ContainsAny(typeName[at:], ">}")
}

// spell writes a value as the name of its type says.
func spell(typeName string, data []byte) string {
	if len(data) == 0 || len(data) > 8 {
		return spellUntyped(data)
	}
	raw, bits, kind := cursor.Uint(data), 8*len(data), scalars[typeName].kind
	format, isFloat := floats.Of(typeName, uint64(bits))
	switch {
	case isPointer(typeName):
		return fmt.Sprintf("%#x", raw)
	case isFloat && (kind == inspect.KindFloat || floats.IsWrapper(typeName)):
		return format.Spell(raw)
	case kind == inspect.KindBool && raw <= 1:
		return strconv.FormatBool(raw == 1)
	case kind == inspect.KindSigned:
		return strconv.FormatInt(int64(expr.SignExtend(raw, bits)), 10)
	case kind == inspect.KindUnsigned:
		return strconv.FormatUint(raw, 10)
	}
	return spellUntyped(data)
}

// spellUntyped writes bytes as words of 8. A word that is too small to be a
// pointer or a usual float is in decimal, and any other in hexadecimal.
func spellUntyped(data []byte) string {
	const largestDecimal = 1 << 24
	var words []string
	for part := range slices.Chunk(data, pointerBytes) {
		if word := cursor.Uint(part); word <= largestDecimal {
			words = append(words, strconv.FormatUint(word, 10))
		} else {
			words = append(words, fmt.Sprintf("%#x", word))
		}
	}
	if len(words) == 1 {
		return words[0]
	}
	return "{" + strings.Join(words, ", ") + "}"
}
