package target

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/dwarfgen/dwarfgen/internal/arch"
)

// Register is a machine register, and where in it a value starts. The zero
// Register is none. Whether a target has a register is checked where it is
// used. Registers with no constructor here come from [Target.ParseRegister].
type Register arch.Register

func newRegister(c arch.Class, n int) Register { return Register(arch.NewRegister(c, n)) }

// Byte returns r for a value that starts n bytes into the register.
func (r Register) Byte(n int) Register {
	whole, lane, isLane := arch.Register(r).Lane()
	if isLane {
		return Register(whole.AtByte(n).AtLane(lane))
	}
	return Register(whole.AtByte(n))
}

// String spells the register as its vendor's disassembler does, without the
// position inside it.
func (r Register) String() string {
	if whole, lane, isLane := arch.Register(r).Lane(); isLane {
		return fmt.Sprintf("%v[%d]", Register(whole), lane)
	}
	if r == M0 {
		return "m0"
	}
	if name, isVirtual := arch.Register(r).VirtualName(); isVirtual {
		return name
	}
	class, n := arch.Register(r).Class(), arch.Register(r).Number()
	for _, s := range specs {
		for i := range s.Registers {
			f := &s.Registers[i]
			if f.Class == class && (f.Names == nil || n >= f.First && n < f.First+f.Count) {
				return f.Name(n)
			}
		}
	}
	return "no register"
}

// ParseRegister reads a register as t's disassembler spells it, in any letter
// case: "r12", "v5", "s4", "R5", "UR4", "rdi". In "r12.3" the value starts at
// its own fourth element; "v[4:5]" is the run that starts at v4. For [PTX] any
// name is that of a [Virtual] register. AMD also has
// "v1.h" and "v1.l", "v40[1]" for one lane, and halves such as "vcc_hi".
func (t Target) ParseRegister(name string) (Register, error) {
	s := t.spec()
	if s.Virtual {
		return Virtual(name), nil
	}
	if s == &x86Spec {
		name = strings.TrimPrefix(name, "%") // as in GNU's assembly
	}
	if r, ok := findAMDPart(name); ok && s == &amdSpec {
		return Register(r), nil
	}
	whole, element, hasElement := strings.Cut(name, ".")
	r, ok := findRegister(s, firstOfRun(whole))
	if ok && hasElement {
		n, err := strconv.ParseUint(element, 10, 8)
		// Only a register as wide as the processor makes it holds several elements.
		f := s.FileOf(r, 0)
		r, ok = r.AtElement(int(n)), err == nil && f != nil && f.Bytes == 0
	}
	if !ok {
		return 0, fmt.Errorf("%w register %q: %s has %s", ErrUnknown, name, t, arch.SummarizeRegisters(s.Registers))
	}
	return Register(r), nil
}

// firstOfRun turns "v[4:5]" into "v4" and leaves other spellings alone.
func firstOfRun(name string) string {
	prefix, rest, _ := strings.Cut(name, "[")
	inner, closed := strings.CutSuffix(rest, "]")
	first, last, _ := strings.Cut(inner, ":")
	low, errLow := strconv.Atoi(first)
	high, errHigh := strconv.Atoi(last)
	if !closed || errLow != nil || errHigh != nil || high < low {
		return name
	}
	return prefix + first
}

func findRegister(s *arch.Spec, name string) (arch.Register, bool) {
	for i := range s.Registers {
		if n, found := s.Registers[i].Find(name); found {
			return arch.NewRegister(s.Registers[i].Class, n), true
		}
	}
	r, found := s.Dialect.Aliases[strings.ToLower(name)]
	return r, found
}
