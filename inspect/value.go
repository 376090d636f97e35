package inspect

import (
	"github.com/dwarfgen/dwarfgen/inspect/internal/value"
	"github.com/dwarfgen/dwarfgen/inspect/internal/wave"
)

// Value is a variable's value in one lane, or a part of one. Its String method
// spells it as C would. Its fields are:
//
//	Kind    Kind
//	Name    string  // of a member; a base class goes by its name in angle brackets
//	Err     error   // why it is missing
//	Bytes   []byte  // a scalar as the program stores it
//	Text    string  // a scalar spelled out
//	Parts   []Value // an array's elements or a struct's members
//	Omitted uint64  // further parts, which a limit kept out
type Value = value.Value

// The reasons why a [Value] is missing.
var (
	// ErrOptimisedOut means that the compiler kept the value nowhere at this place.
	ErrOptimisedOut = value.ErrOptimisedOut
	// ErrUnavailable is wrapped by every other reason, such as a register that is not known.
	ErrUnavailable = value.ErrUnavailable
)

// Kind is the sort of a [Value].
type Kind = value.Kind

// The kinds of value.
const (
	KindMissing  = value.KindMissing
	KindSigned   = value.KindSigned
	KindUnsigned = value.KindUnsigned
	KindFloat    = value.KindFloat
	KindBool     = value.KindBool
	KindEnum     = value.KindEnum
	KindPointer  = value.KindPointer // or a reference
	KindOpaque   = value.KindOpaque  // bytes whose format is not known
	KindArray    = value.KindArray   // or a vector
	KindStruct   = value.KindStruct  // or a class, a union, a tagged union or a complex number
)

// Variable has the Name and the Type of a variable or a Parameter, and its Values,
// one for each of [Evaluation.Lanes]. With no lanes it has one, which is
// unavailable if it depends on the lane.
type Variable = wave.Variable

// Object is a variable in a frame, or a part of one, that has not been read. It has
// a Name and a Type, and may be a Parameter. Len counts its elements or members, and Part returns
// one. Read(parts, lanes...) returns its value in each lane, of at most so many parts; 0 means 4,096.
type Object = wave.Object
