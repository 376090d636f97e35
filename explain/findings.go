package explain

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dwarfgen/dwarfgen/dump"
	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/spell"
	"github.com/dwarfgen/dwarfgen/target"
)

// Findings returns the lines that follow the headline: what the fault or the wait was, and the launch.
func (r *Report) Findings() (lines []string) {
	if r.Reported != nil {
		return r.reportedLines()
	}
	if r.Group == nil {
		return nil
	}
	if f := r.Fault; f != nil {
		lines = r.faultLines(f)
	}
	if detail := r.Group[0].Detail; detail != "" {
		lines = append(lines, "the driver says: "+detail)
	}
	if r.Waiting != nil {
		lines = append(lines, r.waitLines()...)
	}
	lines = append(lines, r.blockLines()...)
	if r.Launch != nil {
		lines = append(lines, r.launchLine())
	} else if kernel := r.Group[0].Kernel.Name; kernel != "" && !strings.Contains(r.Headline(), " "+inspect.Demangle(kernel)) && !r.hasFrameNamed(kernel) {
		lines = append(lines, "the kernel is "+inspect.Demangle(kernel))
	}
	return lines
}

func (r *Report) hasFrameNamed(name string) bool {
	return slices.ContainsFunc(r.Frames, func(f inspect.EvaluatedFrame) bool { return f.Demangled() == name || f.Function == name })
}

func (r *Report) faultLines(f *dump.Fault) (lines []string) {
	if f.StackOverflow {
		lines = append(lines, "stack overflow: the calls are too deep for the thread's stack, whose size cudaLimitStackSize sets")
	}
	switch {
	case f.Assertion != nil:
		lines = append(lines, spellAssertion(f.Assertion))
		if len(r.Lanes) > 0 {
			lines = append(lines, "it failed in "+r.who(r.Lanes))
		}
	case f.Access != nil:
		lines = append(lines, r.accessLines(f.Access)...)
	case f.Page != nil:
		lines = append(lines, r.pageLines(f.Page)...)
	case len(f.Lanes) > 0:
		lines = append(lines, fmt.Sprintf("%s ran the instruction at %s", r.who(f.Lanes), r.offset()))
	}
	return lines
}

func spellAssertion(a *dump.Assertion) string {
	text := "an assertion failed"
	if a.Text != "" {
		text = "assertion `" + a.Text + "` failed"
	}
	switch {
	case a.File != "" && a.Line != 0:
		return fmt.Sprintf("%s at %s:%d", text, a.File, a.Line)
	case a.Line != 0:
		return fmt.Sprintf("%s at line %d", text, a.Line)
	case a.File != "":
		return text + " in " + a.File
	}
	return text
}

func (r *Report) offset() string {
	if r.Place.Kernel == "" {
		return fmt.Sprintf("%#x", r.PC)
	}
	return fmt.Sprintf("+%#x", r.Place.Offset)
}

// who names the threads of some lanes of the wave that is shown.
func (r *Report) who(lanes []int) string {
	w := r.Group[0]
	text := spell.Runs("lane", lanes, len(lanes))
	first, hasFirst := w.Thread(lanes[0])
	last, hasLast := w.Thread(lanes[len(lanes)-1])
	switch {
	case !hasFirst || !hasLast:
	case len(lanes) == 1:
		text = fmt.Sprintf("thread %v", first)
	case lanes[len(lanes)-1]-lanes[0] == len(lanes)-1:
		text = fmt.Sprintf("threads %v to %v", first, last)
	default:
		text = fmt.Sprintf("%d threads from %v to %v (%s)", len(lanes), first, last, text)
	}
	if w.Block != nil {
		text += fmt.Sprintf(" of block %v", w.Block)
	}
	return text
}

// verbs has what one lane does and what several do.
var verbs = map[string][2]string{
	"load": {"loads", "load"}, "store": {"stores", "store"}, "copy": {"copies", "copy"},
	"atomic": {"atomically updates", "atomically update"},
}

func verb(a *dump.Access, lanes int) string { return verbs[a.Kind][min(lanes, 2)-1] }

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

func spanOf(addresses []dump.Address) span {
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

func lanesWith(addresses []dump.Address) (lanes []int) {
	for _, a := range addresses {
		lanes = append(lanes, a.Lane)
	}
	return lanes
}

func (r *Report) accessLines(a *dump.Access) (lines []string) {
	var bad, others []dump.Address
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
		lines = append(lines, "the dump does not show which address is bad")
		lines = append(lines, r.relate(a, others, nil)...)
	case len(a.Suspects) > 0:
		lines = append(lines, fmt.Sprintf("%s %s %s at an address that is not known%s", r.who(a.Suspects), verb(a, len(a.Suspects)), what, instruction))
	default:
		lines = append(lines, fmt.Sprintf("the instruction %s %s at an address that is not known%s", verb(a, 1), what, instruction))
	}
	if a.Unknown != "" {
		lines = append(lines, a.Unknown)
	}
	return lines
}

// relate compares some addresses with those of the other lanes, with the arguments, and with the memory that the dump maps.
func (r *Report) relate(a *dump.Access, these, others []dump.Address) (lines []string) {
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
		if a.Space == target.Shared && r.Launch != nil && r.Launch.SharedBytes > 0 {
			lines = append(lines, fmt.Sprintf("the block's shared memory ends at %#x", r.Launch.SharedBytes))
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
	switch mapped, found := r.Group[0].MappedBelow(own.low); {
	case !found || own.low-mapped.Address < mapped.Size:
	case own.low-mapped.Address-mapped.Size < near:
		lines = append(lines, fmt.Sprintf("%s %s the memory that the dump maps at %#x to %#x", subject,
			spellDistance(own.low, mapped.Address+mapped.Size, "the end of"), mapped.Address, mapped.Address+mapped.Size))
	default:
		lines = append(lines, subject+" far from all memory that the dump maps, though a dump leaves out some, such as cudaMallocAsync's")
	}
	return lines
}

// relateToArgument returns "" if there is nothing to compare with.
func (r *Report) relateToArgument(a *dump.Access, own span, subject string, others []dump.Address) string {
	good := spanOf(others)
	name, pointer, proved := r.pointerFor(a, cmp.Or(good.high, own.low))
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
func (r *Report) pointerFor(a *dump.Access, address uint64) (name string, pointer uint64, proved bool) {
	const farthest = 1 << 40 // beyond a GPU's memory, nearness means nothing
	if r.Launch == nil {
		return "", 0, false
	}
	for i, argument := range r.Launch.Arguments {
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
			if r.Launch.Unsplit {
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

func (r *Report) pageLines(page *dump.Page) []string {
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

// launchLine spells the launch as CUDA's source does.
func (r *Report) launchLine() string {
	const longestValue, mostArguments = 120, 32
	l := r.Launch
	text := fmt.Sprintf("launched <<<%s, %s>>>", spellSize(l.Grid), spellSize(l.Block))
	if kernel := inspect.Demangle(l.Kernel); kernel != "" && !strings.HasSuffix(r.Headline(), " in "+kernel) {
		text = kernel + " " + text
	}
	if l.Cluster[0]*l.Cluster[1]*l.Cluster[2] > 1 {
		text += " in clusters of " + spellSize(l.Cluster)
	}
	if l.Arguments == nil {
		return text
	}
	var values []string
	for _, a := range l.Arguments[:min(len(l.Arguments), mostArguments)] {
		if len(a.Text) > longestValue {
			a.Text = fmt.Sprintf("%s, ... %d bytes}", a.Text[:max(0, strings.LastIndexByte(a.Text[:longestValue], ','))], len(a.Bytes))
		}
		values = append(values, strings.TrimPrefix(a.Name+" = ", " = ")+a.Text)
	}
	if len(l.Arguments) > mostArguments {
		values = append(values, "...")
	}
	if l.Unsplit {
		return text + " with arguments whose words are " + values[0]
	}
	return text + " with (" + strings.Join(values, ", ") + ")"
}

func spellSize(size dump.Index) string {
	if size[1] <= 1 && size[2] <= 1 {
		return fmt.Sprint(size[0])
	}
	return size.String()
}
