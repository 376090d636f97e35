package explain

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dwarfgen/dwarfgen/internal/crash"
	"github.com/dwarfgen/dwarfgen/internal/spell"
	"github.com/dwarfgen/dwarfgen/target"
)

// verbs has what one lane does and what several do.
var verbs = map[string][2]string{
	"load": {"loads", "load"}, "store": {"stores", "store"}, "copy": {"copies", "copy"},
	"atomic": {"atomically updates", "atomically update"},
}

func verb(a *crash.Access, lanes int) string { return verbs[a.Kind][min(lanes, 2)-1] }

// spaceName spells a space as NVIDIA's programmers do where that differs.
func spaceName(t target.Target, space target.Space) string {
	if space == target.Private && t.String() == target.NVIDIA.String() {
		return "local"
	}
	return space.String()
}

// what spells the size of an access, and its space unless that is global or not known.
func (r *Report) what(size int, space target.Space) string {
	text := "memory"
	if space != target.Global && space != target.Generic {
		text = spaceName(r.Target, space) + " memory"
	}
	switch {
	case size == 0:
		return text
	case text == "memory":
		return spell.Counted(size, "byte")
	}
	return spell.Counted(size, "byte") + " of " + text
}

// span is the lowest and the highest of some addresses.
type span struct{ low, high uint64 }

func spanOf(addresses []crash.Address) span {
	s := span{math.MaxUint64, 0}
	for _, a := range addresses {
		s = span{min(s.low, a.Address), max(s.high, a.Address)}
	}
	return s
}

func (s span) String() string {
	if s.low == s.high {
		return fmt.Sprintf("at %#x", s.low)
	}
	return fmt.Sprintf("at %#x to %#x", s.low, s.high)
}

func lanesWith(addresses []crash.Address) (lanes []int) {
	for _, a := range addresses {
		lanes = append(lanes, a.Lane)
	}
	return lanes
}

func (r *Report) accessLines(a *crash.Access, moreLanes bool) (lines []string) {
	var bad, others []crash.Address
	for _, address := range a.Addresses {
		if slices.Contains(a.Suspects, address.Lane) {
			bad = append(bad, address)
		} else {
			others = append(others, address)
		}
	}
	instruction, what := fmt.Sprintf("  (%s at %s)", a.Mnemonic, r.offset()), r.what(a.Size, a.Space)
	switch {
	case len(bad) > 0:
		lines = append(lines, fmt.Sprintf("%s %s %s %v%s", r.who(lanesWith(bad)), verb(a, len(bad)), what, spanOf(bad), instruction))
		lines = append(lines, r.relate(a, bad, others)...)
	case len(others) > 0:
		lines = append(lines, fmt.Sprintf("%s %s %s %v%s", r.who(lanesWith(others)), verb(a, len(others)), what, spanOf(others), instruction))
		if a.Incidental {
			break
		}
		if moreLanes {
			lines = append(lines, "none of these is shown to be bad: the bad address may be another lane's")
		} else if len(others) > 1 {
			lines = append(lines, "the dump does not show which of these addresses is bad")
		}
		lines = append(lines, r.relate(a, others, nil)...)
	case len(a.Suspects) > 0:
		lines = append(lines, fmt.Sprintf("%s %s %s at an address that is not known%s", r.who(a.Suspects), verb(a, len(a.Suspects)), what, instruction))
	default:
		lines = append(lines, fmt.Sprintf("the instruction %s %s at an address that is not known%s", verb(a, 1), what, instruction))
	}
	if a.Unknown != "" {
		lines = append(lines, a.Unknown)
	}
	// Good addresses of other lanes show that the pointer is good.
	if !a.Incidental && (a.Space == target.Global || a.Space == target.Generic) && (len(bad) == 0 || len(others) == 0) {
		if unmapped := r.unmappedArguments(a); unmapped != "" {
			lines = append(slices.DeleteFunc(lines, func(line string) bool { return strings.HasSuffix(line, mapCaveat) }), unmapped)
		}
	}
	return lines
}

const mapCaveat = "though a dump leaves out some, such as cudaMallocAsync's"

// unmappedArguments names the pointers that the kernel was given and that lead to no
// memory of the dump's. If the access is known to be through one argument, only that counts. It returns "" for none.
func (r *Report) unmappedArguments(a *crash.Access) string {
	if r.launch == nil {
		return ""
	}
	var unmapped []int
	for i, argument := range r.launch.Arguments {
		pointer := argument.Pointers(a.Base)[argument.Offset]
		if len(argument.Bytes) != 8 || pointer == 0 || a.Base >= 0 && a.Base != argument.Offset || a.Base < 0 && !argument.IsPointer() {
			continue
		}
		if r.isUnmapped(pointer) {
			unmapped = append(unmapped, i)
		}
	}
	if unmapped == nil {
		return ""
	}
	return fmt.Sprintf("the dump maps no memory at %s, %s", spell.Runs("argument", unmapped, len(unmapped)), mapCaveat)
}

// isUnmapped is false if the dump has no map of global memory.
func (r *Report) isUnmapped(address uint64) bool {
	mapped, hasMap := r.group[0].MappedBelow(address)
	return hasMap && address-mapped.Address >= mapped.Size
}

// relate compares some addresses with those of the other lanes, with the arguments, and with the memory that the dump maps.
func (r *Report) relate(a *crash.Access, these, others []crash.Address) (lines []string) {
	const nullPage = 1 << 16
	own, subject := spanOf(these), "it is"
	if own.low != own.high {
		subject = "the lowest is"
	}
	if a.Size > 0 && a.Kind != "copy" && own.low%uint64(a.Size) != 0 {
		lines = append(lines, fmt.Sprintf("%s no multiple of %d", subject, a.Size))
	}
	if a.Space != target.Global && a.Space != target.Generic {
		if len(others) > 0 {
			lines = append(lines, fmt.Sprintf("the warp's other lanes %s %v", verb(a, 2), spanOf(others)))
		}
		if a.Space == target.Shared && r.launch != nil && r.launch.SharedBytes > 0 {
			lines = append(lines, fmt.Sprintf("the block's shared memory ends at %#x", r.launch.SharedBytes))
		}
		return lines
	}
	if own.high < nullPage {
		lines = append(lines, subject+" a small offset from a null pointer")
	}
	if line := r.relateToArgument(a, own, subject, others); line != "" {
		lines = append(lines, line)
	}
	const near = 1 << 30
	switch mapped, _ := r.group[0].MappedBelow(own.low); {
	case !r.isUnmapped(own.low) || own.high < nullPage:
	case len(others) > 0 && r.isUnmapped(others[0].Address): // the map leaves out this kind of memory
	case mapped.Size > 0 && own.low-mapped.Address-mapped.Size < near:
		lines = append(lines, fmt.Sprintf("%s %s the memory that the dump maps at %#x to %#x", subject,
			spellDistance(own.low, mapped.Address+mapped.Size, "the end of"), mapped.Address, mapped.Address+mapped.Size))
	default:
		lines = append(lines, subject+" in no memory that the dump maps, "+mapCaveat)
	}
	return lines
}

// relateToArgument returns "" if there is nothing to compare with.
func (r *Report) relateToArgument(a *crash.Access, own span, subject string, others []crash.Address) string {
	good := spanOf(others)
	name, pointer, proved := r.pointerFor(a, own.low)
	if len(others) > 0 && !proved {
		const oneAllocation = 1 << 36
		name, pointer, _ = r.pointerFor(a, good.low)
		if good.high-pointer > oneAllocation {
			name = ""
		}
	}
	switch {
	case name == "" && len(others) == 0:
		return ""
	case name == "":
		return fmt.Sprintf("the warp's other lanes %s %v", verb(a, 2), good)
	case len(others) > 0 && good.low >= pointer:
		return fmt.Sprintf("the warp's other lanes %s within %s of %s; %s %s it", verb(a, 2),
			spellBytes(good.high-pointer+uint64(a.Size)), name, strings.Replace(subject, "it ", "this one ", 1), spellDistance(own.low, pointer, ""))
	case proved:
		return fmt.Sprintf("%s %s %s, from which it is computed", subject, spellDistance(own.low, pointer, ""), name)
	}
	return fmt.Sprintf("%s %s %s, the nearest pointer below it among the arguments", subject, spellDistance(own.low, pointer, ""), name)
}

// pointerFor returns the pointer among the arguments that an access was computed from, if
// that is proved, and otherwise the nearest at or below an address. Its name is "" for none.
func (r *Report) pointerFor(a *crash.Access, address uint64) (name string, pointer uint64, proved bool) {
	const farthest = 1 << 40 // beyond a GPU's memory, nearness means nothing
	if r.launch == nil {
		return "", 0, false
	}
	for i, argument := range r.launch.Arguments {
		pointers := argument.Pointers(a.Base)
		for _, offset := range slices.Sorted(maps.Keys(pointers)) {
			own := pointers[offset]
			if offset != a.Base && (address-own > farthest || name != "" && own <= pointer) {
				continue
			}
			name, pointer = fmt.Sprintf("argument %d", i), own
			if argument.Name != "" {
				name += " (" + argument.Name + ")"
			}
			if r.launch.Unsplit {
				name = "the arguments"
			}
			if len(argument.Bytes) > 8 {
				name = fmt.Sprintf("the pointer at byte %d of %s", offset-argument.Offset, name)
			}
			if offset == a.Base {
				return name, pointer, true
			}
		}
	}
	return name, pointer, false
}

// spellDistance gives "16 bytes past", "4 KiB before" or "at", and then what the distance is from.
func spellDistance(address, from uint64, what string) string {
	text := "at"
	if distance := int64(address - from); distance > 0 {
		text = spellBytes(uint64(distance)) + " past"
	} else if distance < 0 {
		text = spellBytes(uint64(-distance)) + " before"
	}
	return strings.TrimSpace(text + " " + what)
}

func spellBytes(n uint64) string {
	const unitBits = 10
	if n < 1<<(2*unitBits) {
		return grouped(int(n)) + strings.TrimLeft(spell.Counted(int(n), "byte"), "0123456789")
	}
	units, shift := "MGTPE", 2*unitBits
	for ; n>>shift >= 1<<unitBits; shift += unitBits {
		units = units[1:]
	}
	if n&(1<<shift-1) == 0 {
		return fmt.Sprintf("%d %ciB", n>>shift, units[0])
	}
	return fmt.Sprintf("about %.4g %ciB", float64(n)/float64(uint64(1)<<shift), units[0])
}

// grouped gives "4,000".
func grouped(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", grouped(n/1000), n%1000)
}

func (r *Report) pageLines(page *crash.Page) []string {
	const mostPointers = 4
	lines := []string{fmt.Sprintf("the page that faulted is at %#x", page.Address)}
	if len(page.Pointers) == 0 && page.Address != 0 {
		lines[0] += "; no register of this wave points into it now"
	}
	for _, p := range page.Pointers[:min(len(page.Pointers), mostPointers)] {
		where := "for the whole wave"
		if lanes := lanesWith(p.Addresses); lanes[0] >= 0 {
			where = "in " + r.who(lanes)
		}
		lines = append(lines, fmt.Sprintf("%s points into it %s, %v", p.Registers, where, spanOf(p.Addresses)))
	}
	return lines
}
