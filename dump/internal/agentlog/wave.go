package agentlog

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/dwarfgen/dwarfgen/dump/internal/amdcode"
	"github.com/dwarfgen/dwarfgen/internal/crash"
	"github.com/dwarfgen/dwarfgen/target"
)

// maxLDSBytes is above the LDS of any workgroup.
const maxLDSBytes = 1 << 20

// wave is the state of a wave as the debug agent printed it.
type wave struct {
	*crash.Wave
	reader *reader
	label  label
	wait   *amdcode.Wait

	registers map[string]*words
	lds       words
	// Recent agents print the kernel's arguments too.
	argumentsAt uint64
	arguments   words
	// mixed is set once a register or a word of LDS is given two values. Lines
	// of another wave must then be among this one's.
	mixed bool

	// old is set for the format before 2020, which gives no reason, and prints
	// the vector registers lane by lane.
	old  bool
	lane int // that is being printed

	// From the listing of its code.
	function, uri string
	object        *amdcode.Object
	listing       []amdcode.Listed
	listsEarlier  bool // an instruction before the PC
	listsPC       bool
	trapBefore    uint8 // the id of an s_trap just before the PC, or 0
	trapAt        uint8
}

// words is a register or memory of which a log may have lost any word.
type words struct {
	values []uint32
	known  []bool
}

func (l *words) read(offset uint64, into []byte) bool {
	if l == nil || offset > 4*uint64(len(l.values)) {
		return false
	}
	for i := range into {
		at := int(offset) + i
		if at/4 >= len(l.known) || !l.known[at/4] {
			return false
		}
		into[i] = byte(l.values[at/4] >> (at % 4 * 8))
	}
	return true
}

// put stores a word of a wave.
func (l *reader) put(w *wave, to *words, index int, value uint32) {
	if more := index + 1 - len(to.values); more > 0 {
		to.values = append(to.values, make([]uint32, more)...)
		to.known = append(to.known, make([]bool, more)...)
		l.words += more
	}
	w.mixed = w.mixed || to.known[index] && to.values[index] != value
	to.values[index], to.known[index] = value, true
}

func (l *reader) register(w *wave, name string) *words {
	const overhead = 32 // in words, of an entry in the map
	if w.registers[name] == nil {
		w.registers[strings.Clone(name)] = &words{}
		l.words += overhead
	}
	return w.registers[name]
}

// readValues reads a line of registers or of memory. These are nearly all of a
// large dump, so they are taken apart by hand. They look like these:
//
//	    s0: 00001000            s1: 00007f12
//	  mode: 00000000     trap_ctrl: 00000000excp_flag_priv: 00000000
//	    v0: [0] 00000000 [1] 00000001
//	0x0020: 23222120 27262524
//	  EXEC: 0xFFFFFFFFFFFFFFFF
func (l *reader) readValues(line string) bool {
	var w *wave
	for rest := line; ; {
		before, after, found := strings.Cut(rest, ":")
		if !found {
			return w != nil
		}
		prefix := line[:len(line)-len(rest)+len(strings.TrimRightFunc(before, isNamePart))]
		name := strings.ToLower(line[len(prefix) : len(line)-len(after)-1])
		rest = after
		read := readerOf(name, strings.TrimSpace(rest))
		if read == nil {
			continue
		}
		if w == nil {
			w = l.waves.of(prefix)
		}
		if w == nil {
			return false
		}
		rest = read(l, w, name, rest)
	}
}

func isNamePart(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) }

// readerOf returns the function that reads the values after a name and returns
// the rest of the line. It returns nil if they are not the agent's.
func readerOf(name, values string) func(l *reader, w *wave, name, values string) string {
	_, digits, _ := cutHex(values)
	file := strings.TrimRightFunc(name, unicode.IsDigit)
	switch {
	case (file == "v" || file == "a") && file != name && strings.HasPrefix(values, "[0]"):
		return (*reader).readVector
	case digits == 0:
		return nil
	case strings.HasPrefix(name, "0x"):
		return (*reader).readMemory
	case file != name && slices.Contains([]string{"s", "ttmp", "m", "v", "acc"}, file), slices.Contains(namedRegisters, name):
		return (*reader).readScalar
	}
	return nil
}

var namedRegisters = []string{
	"pc", "exec", "vcc", "mode", "trapsts", "status", "xnack_mask", "flat_scratch", "scratch_base",
	"trap_ctrl", "excp_flag_priv", "excp_flag_user", "state_priv",
}

// cutHex reads a value of exactly 8 or 16 digits, or gives 0 digits. The name
// of the next register may touch the value, and starts with a hex digit.
func cutHex(text string) (value uint64, digits int, rest string) {
	const touching = "excp_"
	rest = strings.TrimPrefix(strings.TrimLeftFunc(text, unicode.IsSpace), "0x")
	word, _, _ := strings.Cut(rest[:len(rest)-len(strings.TrimLeftFunc(rest, isNamePart))], touching)
	value, err := strconv.ParseUint(word, 16, 64)
	if err != nil || len(word) != 8 && len(word) != 16 {
		return 0, 0, text
	}
	return value, len(word), rest[len(word):]
}

func (l *reader) readScalar(w *wave, name, values string) string {
	value, digits, rest := cutHex(values)
	first := 0
	if file := strings.TrimRightFunc(name, unicode.IsDigit); file == "v" || file == "acc" {
		if !w.old {
			return rest
		}
		name, first = name[:1]+name[len(file):], w.lane
	}
	for i := range digits / 8 {
		l.put(w, l.register(w, name), first+i, uint32(value>>(32*i)))
	}
	return rest
}

// readVector stops at the first lane that is missing or cut short.
func (l *reader) readVector(w *wave, name, values string) string {
	const maxLanes = 64
	register := l.register(w, name)
	for lane := range maxLanes {
		rest, found := strings.CutPrefix(strings.TrimLeftFunc(values, unicode.IsSpace), "[")
		label, rest, _ := strings.Cut(rest, "]")
		value, digits, rest := cutHex(rest)
		if !found || label != strconv.Itoa(lane) || digits != 8 {
			break
		}
		l.put(w, register, lane, uint32(value))
		values = rest
	}
	return values
}

// readMemory reads a line of LDS or of the kernel's arguments, which its address tells apart.
func (l *reader) readMemory(w *wave, name, values string) string {
	const lineBytes = 32
	address, err := strconv.ParseUint(name, 0, 64)
	to, end := &w.lds, uint64(maxLDSBytes)
	if address >= maxLDSBytes {
		if w.argumentsAt-address < lineBytes { // the first line is blank before the first argument
			address = w.argumentsAt
		}
		to, address, end = &w.arguments, address-w.argumentsAt, crash.MaxArgumentBytes
	}
	for ; err == nil && address%4 == 0 && address < end; address += 4 {
		value, digits, rest := cutHex(values)
		if digits != 8 {
			break
		}
		l.put(w, to, int(address/4), uint32(value))
		values = rest
	}
	return values
}

func (w *wave) readInstruction(address uint64, mnemonic, operand string) {
	var trap uint8
	if id, err := strconv.ParseUint(operand, 0, 8); err == nil && mnemonic == "s_trap" {
		trap = uint8(id)
	}
	switch address {
	case w.PC:
		w.listsPC, w.trapAt = true, trap
	case w.PC - trapBytes:
		w.trapBefore = trap
	}
	w.listsEarlier = w.listsEarlier || address < w.PC
}

func (w *wave) note(format string, args ...any) {
	w.Notes = append(w.Notes, fmt.Sprintf(format, args...))
}

// finish completes the wave once the whole log has been read.
func (w *wave) finish() {
	if w.mixed {
		w.registers, w.lds, w.arguments = nil, words{}, words{}
		// The listing may be another process's too.
		w.listing, w.Function = nil, crash.Function{}
		if w.object != nil {
			w.object.URI = ""
		}
		w.note("Lines of several waves are mixed here, so no register is used. " +
			"Label each rank's lines, or give each its own file with the debug agent's --output.")
	}
	w.countLanes()
	if w.registers["exec"] == nil && !w.mixed {
		w.note("The text of this wave is cut short: it lacks the mask of active lanes, and may lack more.")
	}
	if w.old && w.registers["trapsts"] != nil {
		registers := func(name string) (uint64, bool) {
			if name == "trapsts" {
				return uint64(w.registers[name].values[0]), true
			}
			return w.PC, name == "pc"
		}
		gfx9, _ := target.AMDGPU.WithProcessor("gfx900") // that agent knew no other generation
		w.Stop, _ = gfx9.Stop(registers, target.Traps2018)
		w.Causes &^= target.CauseContextSave
	}
	w.findTrap()
}

// countLanes takes the wave's size from exec, or from a vector register that
// has more than 32 lanes. An exec that is narrower than that was cut short.
func (w *wave) countLanes() {
	if v0 := w.registers["v0"]; v0 != nil && len(v0.values) > 32 {
		w.Lanes = 64
	}
	if exec := w.registers["exec"]; exec != nil && 32*len(exec.values) < w.Lanes {
		delete(w.registers, "exec")
	} else if exec != nil {
		w.Lanes = 32 * len(exec.values)
	}
}

const trapBytes = 4 // of an s_trap

// findTrap gives the stop its trap id. Most handlers step over an s_trap and
// the agent does not move back, so the PC is moved where the listing shows that.
func (w *wave) findTrap() {
	isCause := func(id uint8) bool { return w.Causes&target.CurrentTraps.Meaning(id) != 0 }
	switch {
	case isCause(w.trapBefore):
		w.PC, w.TrapID = w.PC-trapBytes, w.trapBefore
	case isCause(w.trapAt):
		w.TrapID = w.trapAt
	default:
		ids := []uint8{1, 2, 3} // those with a reason of their own
		if i := slices.IndexFunc(ids, isCause); i >= 0 {
			w.TrapID = ids[i]
			// With no line table the listing starts at the PC. If that is no trap, the word before is.
			if w.listsPC && !w.listsEarlier {
				w.PC -= trapBytes
			}
		}
	}
}

// ReadRegister implements [inspect.State].
func (w *wave) ReadRegister(name string, offset int, into []byte) bool {
	register := w.registers[name]
	if name == "pc" {
		register = &words{[]uint32{uint32(w.PC), uint32(w.PC >> 32)}, []bool{true, true}}
	}
	return register.read(uint64(offset), into)
}

// ReadMemory implements [inspect.State]. The agent prints no memory but LDS and the kernel's arguments.
func (w *wave) ReadMemory(space target.Space, _ int, address uint64, into []byte) bool {
	return space == target.Shared && w.lds.read(address, into) || space == target.Global && w.arguments.read(address-w.argumentsAt, into)
}

// listedBarrier returns the wait of a wave whose listing shows a barrier at its PC or just before, or nil.
func (w *wave) listedBarrier() *amdcode.Wait {
	for _, in := range w.listing {
		if (in.Mnemonic == "s_barrier" || in.Mnemonic == "s_barrier_wait") && w.PC-in.Address <= trapBytes && !w.Faulted() {
			return amdcode.BarrierAt(in.Address)
		}
	}
	return nil
}

// analysis knows no threads, since the agent does not print the workgroup's size.
type analysis struct {
	crash.Unknown
	wave *wave
}

// Polled implements [crash.Analysis].
func (a analysis) Polled(crash.Wait) (crash.Polled, bool) { return a.wave.wait.Polled(a.wave) }

// Launch implements [crash.Analysis]. It has only the kernel and its arguments.
func (a analysis) Launch() *crash.Launch {
	w := a.wave
	if len(w.arguments.values) == 0 {
		return nil
	}
	launch := &crash.Launch{Kernel: w.Kernel.Name}
	amdcode.SetArguments(launch, w.Wave, nil, 4*len(w.arguments.values), func(size int) []byte {
		data := make([]byte, size)
		if !w.arguments.read(0, data) {
			return nil
		}
		return data
	})
	return launch
}
