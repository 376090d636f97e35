package visamap

// Stream is a decoded vISA debug stream: the .dbg file of Intel's finalizer.
// Every Offset in it counts from the kernel's start.
type Stream struct {
	// Revision is the first one that fits the data.
	Revision Revision
	// Objects holds the kernel, then its stack-call functions.
	Objects []Object
}

// Revision is a layout of the stream. All share one magic number.
type Revision uint8

// The revisions, oldest first.
const (
	RevisionA Revision = iota + 1 // before IGC 1.0.17791
	RevisionB                     // counts caller saves in 32 bits
	RevisionC                     // from IGC 2.2.1: adds the saved channel mask
)

// Object is a kernel with its subroutines, or a stack-call function. Each has
// an index space of its own.
type Object struct {
	Name  string
	Start Offset
	// ByteOffsets is like Entries, with byte offsets into the vISA binary in
	// place of indexes. It is often empty.
	ByteOffsets []Entry
	// Entries ends with a sentinel: one past the highest index, at the code's end.
	Entries     []Entry
	Variables   []Variable
	Subroutines []Subroutine
	Frame       Frame
}

// Variable is a vISA variable, such as V33 or P1, and where it lives.
type Variable struct {
	Name string
	Live []IndexInterval
}

// Subroutine is a function that shares its kernel's registers and indexes.
type Subroutine struct {
	Name          string
	Indexes       Span
	ReturnAddress []IndexInterval
}

// IndexInterval places a value from the instruction First to Last inclusive.
// The stream cuts both to 16 bits.
type IndexInterval struct {
	First, Last Index
	Virtual     Storage // what the variable was declared as
	Place       Place
}

// OffsetInterval places a value over machine code.
type OffsetInterval struct {
	Code    Range
	Virtual Storage
	Place   Place
}

// Storage is a kind of place. Values past those below have no place recorded.
type Storage uint8

// The kinds of storage.
const (
	AddressRegister Storage = iota
	FlagRegister
	GeneralRegister
	Memory
)

// Place is a register or a slot in scratch memory.
type Place struct {
	Storage     Storage
	Register    uint16
	SubRegister uint16 // in bytes, for a general register
	Offset      int32  // in Memory, from the back end's frame pointer unless Absolute
	Absolute    bool
}

// Frame describes an object's stack frame. An empty list means not recorded.
type Frame struct {
	Size               uint16
	FramePointer       []OffsetInterval // the back end's, BE_FP
	CallerFramePointer []OffsetInterval
	ReturnAddress      []OffsetInterval
	// With HasChannelMask, the mask lies ChannelMaskSlot bytes from the frame
	// pointer once the code reaches ChannelMaskFrom.
	HasChannelMask  bool
	ChannelMaskSlot uint16
	ChannelMaskFrom Offset
	CalleeSaves     []Save
	CallerSaves     []Save
}

// Save lists the registers that are saved once the code reaches Offset.
type Save struct {
	Offset    Offset
	Registers []SavedRegister
}

// SavedRegister says where Size bytes of the register file, from byte Start, are kept.
type SavedRegister struct {
	Start, Size uint16
	Place       Place
}

// Code returns the object's machine code, without padding.
func (o *Object) Code() Range {
	code := Range{o.Start, o.Start}
	for _, e := range o.Entries {
		code.To = max(code.To, e.Offset)
	}
	return code
}
