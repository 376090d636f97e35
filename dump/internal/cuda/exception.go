package cuda

import (
	"cmp"
	"fmt"

	"github.com/dwarfgen/dwarfgen/dump/internal/fault"
)

// exception is a value of CUDBGException_t.
type exception uint32

const exceptionAssert exception = 12

// exceptions has the names of cudadebugger.h in CUDA 13.2, with what the analysis
// of a fault takes each for. That header calls 1, 2, 3, 11, 13, 15 and 16 reserved,
// so they have the names of CUDA 12's; driver 580 still reports 2. CUDA 13.3 added 36.
var exceptions = map[exception]struct {
	name  string
	cause fault.Cause
}{
	1:  {"lane illegal address", fault.IllegalAddress},
	2:  {"lane user stack overflow", fault.StackOverflow},
	3:  {"device hardware stack overflow", fault.StackOverflow},
	4:  {name: "warp illegal instruction"},
	5:  {"warp out-of-range address", fault.OutOfRange},
	6:  {"warp misaligned address", fault.Misaligned},
	7:  {name: "warp invalid address space"},
	8:  {name: "warp invalid PC"},
	9:  {"warp hardware stack overflow", fault.StackOverflow},
	10: {"device illegal address", fault.IllegalAddress},
	11: {"lane misaligned address", fault.Misaligned},
	12: {"warp assert", fault.Assert},
	13: {name: "lane syscall error"},
	14: {"warp illegal address", fault.IllegalAddress},
	15: {name: "lane system atomic on memory that cannot migrate"},
	16: {name: "lane invalid system atomic"},
	17: {name: "cluster out-of-range address"},
	18: {name: "cluster block not present"},
	19: {name: "warp stack canary"},
	20: {name: "warp tensor memory access check"},
	21: {name: "warp tensor memory leak"},
	22: {name: "warp call requires newer driver"},
	23: {name: "warp misaligned PC"},
	24: {name: "warp PC overflow"},
	25: {name: "warp misaligned register"},
	26: {name: "warp illegal instruction encoding"},
	27: {name: "warp illegal instruction parameter"},
	28: {name: "warp out-of-range register"},
	29: {name: "warp invalid constant address"},
	30: {"warp MMU fault", fault.IllegalAddress},
	31: {name: "warp arrive"},
	32: {name: "cluster poison"},
	33: {name: "warp API stack error"},
	34: {name: "warp block not present"},
	35: {"warp user stack overflow", fault.StackOverflow},
	36: {name: "TMA syscall error"},
}

// String returns "" for no exception.
func (e exception) String() string {
	if e == 0 {
		return ""
	}
	return cmp.Or(exceptions[e].name, fmt.Sprintf("exception %d", uint32(e)))
}

func (e exception) cause() fault.Cause {
	if e == 0 {
		return fault.NoCause
	}
	return cmp.Or(exceptions[e].cause, fault.OtherCause)
}
