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
		return 0, fmt.Errorf("%w register %q: %s has %s", ErrUnknown, name, t, registerSummary(s))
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
		f := &s.Registers[i]
		for j, known := range f.Names {
			if strings.EqualFold(known, name) {
				return arch.NewRegister(f.Class, f.First+j), true
			}
		}
		if f.Names != nil || len(name) <= len(f.Prefix) || !strings.EqualFold(name[:len(f.Prefix)], f.Prefix) {
			continue
		}
		n, err := strconv.ParseUint(name[len(f.Prefix):], 10, 16)
		if err == nil && int(n) >= f.First && int(n) < f.First+f.Count {
			return arch.NewRegister(f.Class, int(n)), true
		}
	}
	if r, ok := s.Dialect.Aliases[strings.ToLower(name)]; ok {
		return r, true
	}
	return 0, false
}

// registerSummary lists a vendor's registers for an error message.
func registerSummary(s *arch.Spec) string {
	var order []string
	last := map[string]int{} // by prefix; -1 for a name
	note := func(name string, n int) {
		old, seen := last[name]
		if !seen {
			order, old = append(order, name), n
		}
		last[name] = max(old, n)
	}
	for _, f := range s.Registers {
		for _, name := range f.Names {
			note(name, -1)
		}
		if f.Names == nil {
			note(f.Prefix, f.First+f.Count-1)
		}
	}
	for i, name := range order {
		if n := last[name]; n >= 0 {
			order[i] = fmt.Sprintf("%s0-%s%d", name, name, n)
		}
	}
	return strings.Join(order, ", ")
}
