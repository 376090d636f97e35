package target

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/op"
)

// AMD's named scalar registers. In a wave of 64 lanes, exec_hi and vcc_hi start
// at [Register.Byte] 4. M0 has no DWARF number, so no debugger can be pointed at
// it: a location there is left out with a warning.
const (
	EXEC = Register(arch.ClassAMDSpecial)<<25 | 1
	VCC  = Register(arch.ClassAMDSpecial)<<25 | 2
	M0   = Register(arch.ClassAMDSpecial)<<25 | 4
)

var amdAliases = map[string]arch.Register{
	"exec_lo": arch.Register(EXEC), "exec_hi": arch.Register(EXEC.Byte(wordBytes)),
	"vcc_lo": arch.Register(VCC), "vcc_hi": arch.Register(VCC.Byte(wordBytes)),
	"m0": arch.Register(M0),
}

var (
	errM0   = errors.New("m0 has no DWARF number, so no debugger can read it")
	errInM0 = fmt.Errorf("%w: %w", arch.ErrUnreadable, errM0)
)

// Lane returns one lane of an AMD vector register, spelt "v40[1]". That is where
// v_writelane_b32 keeps a scalar register. A value wider than 4 bytes goes on in
// the lanes after it.
func (r Register) Lane(n int) Register { return Register(arch.Register(r).AtLane(n)) }

// findAMDPart reads the spellings of a vector register's parts: "v1.h", "v1.l" and "v40[1]".
func findAMDPart(name string) (arch.Register, bool) {
	at := strings.IndexAny(name, ".[")
	if at < 0 {
		return 0, false
	}
	r, found := findRegister(&amdSpec, name[:at])
	found = found && isAMDVector(r)
	switch part := strings.ToLower(name[at:]); part {
	case ".l":
		return r, found
	case ".h":
		return r.AtByte(amdLaneRegister / 2), found
	default:
		digits, closed := strings.CutSuffix(part[1:], "]")
		lane, err := strconv.ParseUint(digits, 10, 6)
		return r.AtLane(int(lane)), found && part[0] == '[' && closed && err == nil
	}
}

func isAMDVector(r arch.Register) bool {
	return r.Class() == arch.ClassVGPR || r.Class() == arch.ClassAGPR
}

// appendAMDLane appends the location of size bytes from one lane of a vector register on.
// Lane 0 has its offset too, which tells it from a location that forgot the lane.
func appendAMDLane(b []byte, r arch.Register, size uint64, k *arch.Kernel) ([]byte, error) {
	whole, lane, _ := r.Lane()
	if !isAMDVector(whole) {
		return b, fmt.Errorf("%v is shared by all lanes, so it has no lane %d", Register(whole), lane)
	}
	number, err := numberOf(k, whole)
	start := uint64(r.Byte(1))
	if err == nil && start+max(size, 1) > uint64(amdLaneRegister*k.Lanes) {
		err = fmt.Errorf("%d bytes from %v run past the last of %d lanes", size, Register(r), k.Lanes)
	}
	return op.AppendUnsigned(append(op.AppendRegister(b, number), llvmUser), llvmOffsetUconst, start), err
}
