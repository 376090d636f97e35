package page

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/dwarfgen/dwarfgen/inspect/internal/image"
	"github.com/dwarfgen/dwarfgen/inspect/internal/model"
	"github.com/dwarfgen/dwarfgen/internal/lazy"
	"github.com/dwarfgen/dwarfgen/internal/ranges"
	"github.com/dwarfgen/dwarfgen/internal/spell"
)

// listing is a disassembly.
type listing struct {
	instructions []instruction // by PC
	notes        []string      // why it may be that of another build, and what of it or of the code was left over
}

type instruction struct {
	pc   uint64
	end  uint64 // the PC after its encoding, or 0 if the listing does not show that
	text string
}

func (l listing) within(r ranges.Range) []instruction {
	from := func(pc uint64) int {
		return sort.Search(len(l.instructions), func(i int) bool { return l.instructions[i].pc >= pc })
	}
	return l.instructions[from(r.Low):from(r.High)]
}

// listingForm is a way in which disassemblers print an instruction.
type listingForm struct {
	// pattern has the groups "at" and "text". "bits" is the encoding, as
	// little-endian words of any size in hexadecimal. "target", if there is one, says where a branch goes.
	pattern  func() *regexp.Regexp
	isOffset bool // "at" counts from the start of the section, and is no address in the file
	isSPIRV  bool
}

var listingForms = []*listingForm{
	// nvdisasm, cuobjdump and iga
	{pattern: lazy.Regexp(`^\s*/\*\s*\[?(?P<at>[[:xdigit:]]+)\]?\s*\*/\s*(?P<text>\S.*?)\s*(?:/\* 0x(?P<bits>[[:xdigit:]]{16}) \*/|/\*[^*]*\*/)?$`), isOffset: true},
	// llvm-objdump for AMD
	{pattern: lazy.Regexp(`^\s*(?P<text>\S.*?)\s*// (?P<at>[[:xdigit:]]{8,}):(?P<bits>(?: [[:xdigit:]]{8}\b)*)(?P<target> <.*>)?`)},
	// objdump
	{pattern: lazy.Regexp(`^\s*(?P<at>[[:xdigit:]]+):\s+(?P<bits>(?:[[:xdigit:]]{2}\s+)*)\t(?P<text>\S.*)$`)},
	// spirv-dis
	{pattern: lazy.Regexp(`^\s*(?P<text>\S.*?)\s*; 0x(?P<at>[[:xdigit:]]{8})(?:, .*)?$`), isOffset: true, isSPIRV: true},
}

var (
	// heading finds the name in a line that starts a section or a function.
	heading = lazy.Regexp(`^(?:Disassembly of section (\S+):|\s*\.section\s+([^,\s]+).*|[[:xdigit:]]+ <(.+)>:|(\S+):|\s*Function : (\S+))$`)
	// moreBits finds the rest of a long encoding, which nvdisasm and GNU objdump print on a line of its own.
	moreBits = lazy.Regexp(`^\s*(?:/\* 0x([[:xdigit:]]{16}) \*/|[[:xdigit:]]+:((?:\s[[:xdigit:]]{2})+))$`)
)

// listingReader follows which section a disassembly is in, and compares it with the code.
type listingReader struct {
	listing
	program  *model.Program
	sections map[string]*image.Section // by their own names and their kernels'
	current  *image.Section
	skipping bool           // in a section that is not among the file's code
	foreign  []string       // the listing's functions and sections of code that the file lacks
	forms    []*listingForm // only one, after the first instruction
	started  bool           // an instruction has followed the section's heading
	compared bool
}

// readListing refuses a disassembly that contradicts the program's code.
func readListing(p *model.Program, text string) (listing, error) {
	r := listingReader{program: p, sections: map[string]*image.Section{}, forms: listingForms}
	for _, s := range p.Image.Code {
		r.sections[s.Name] = s
	}
	for _, k := range p.Kernels {
		r.sections[k.Name] = k.Section
	}
	if len(p.Image.Code) == 1 {
		r.current = p.Image.Code[0]
	}
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), text)
	if err != nil {
		return listing{}, fmt.Errorf("the listing: %w", err)
	}
	number := 0
	for line := range strings.Lines(lineEnds.Replace(text)) {
		number++
		if err := r.line(undecorated(line)); err != nil {
			return listing{}, fmt.Errorf("line %d of the listing: %w", number, err)
		}
	}
	if len(r.instructions) == 0 && len(r.foreign) > 0 {
		return listing{}, fmt.Errorf("the listing is of %s, which the file lacks", someOf(r.foreign))
	}
	if len(r.instructions) == 0 {
		return listing{}, errors.New("the listing has no instruction with an address: use llvm-objdump -d, nvdisasm -hex, iga -d -Xprint-pc, or spirv-dis --offsets")
	}
	slices.SortStableFunc(r.instructions, func(a, b instruction) int { return cmp.Compare(a.pc, b.pc) })
	r.instructions = slices.Compact(r.instructions)
	for i, in := range r.instructions[1:] {
		if in.pc == r.instructions[i].pc {
			name, start := p.Origin(in.pc)
			return listing{}, fmt.Errorf("the listing has two instructions at %s+%#x: is part of it for another kernel or processor?", name, in.pc-start)
		}
	}
	r.addNotes()
	return r.listing, nil
}

// lineEnds turns CR LF, and a bare CR, into LF.
var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// undecorated takes off a line's colours, and the table of registers' life ranges that nvdisasm -plr draws beside it.
func undecorated(line string) string {
	line, _, _ = strings.Cut(spell.Uncoloured(line), " // |")
	line, _, _ = strings.Cut(line, " // +")
	return strings.TrimRight(line, " \t\n")
}

func (r *listingReader) addNotes() {
	switch {
	case r.compared:
	case r.program.Code(r.instructions[0].pc) == nil:
		r.notes = append(r.notes, "the file holds no code to compare the listing with, which may be of another build")
	default:
		r.notes = append(r.notes, "the listing has no encodings, as nvdisasm -hex prints, so it may be of another build")
	}
	if len(r.foreign) > 0 {
		r.notes = append(r.notes, fmt.Sprintf("the listing also has %s, which the file lacks", someOf(r.foreign)))
	}
	var gaps []string
	for _, k := range r.program.Kernels {
		if pc, found := r.firstGap(k.Range); found {
			gaps = append(gaps, fmt.Sprintf("%s+%#x", k.Name, pc-k.Low))
		}
	}
	if len(gaps) > 0 {
		r.notes = append(r.notes, fmt.Sprintf("the listing has no instruction that can be read at %s, so the page shows bytes there", someOf(gaps)))
	}
}

// nvidiaNOP pads a cubin's functions, from sm_70 on.
const nvidiaNOP = "\x18\x79\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\xc0\x0f\x00"

// firstGap finds code that the listing leaves out. Padding does not count: objdump
// passes over zeros, and nvdisasm -plr over the NOPs that end a function.
func (r *listingReader) firstGap(code ranges.Range) (pc uint64, found bool) {
	listed := r.within(code)
	if len(listed) == 0 {
		return code.Low, code.Low < code.High
	}
	for i, in := range listed {
		next := code.High
		if i+1 < len(listed) {
			next = listed[i+1].pc
		}
		if in.end != 0 && in.end < next {
			between := r.program.Code(in.end)
			between = between[:min(uint64(len(between)), next-in.end)]
			between = bytes.ReplaceAll(between, []byte(nvidiaNOP), nil)
			if len(bytes.Trim(between, "\x00")) > 0 {
				return in.end, true
			}
		}
	}
	return 0, false
}

// someOf names the first of some things, and counts the rest.
func someOf(names []string) string {
	if len(names) == 1 {
		return names[0]
	}
	return fmt.Sprintf("%s and %d more", names[0], len(names)-1)
}

func (r *listingReader) line(line string) error {
	if m := heading().FindStringSubmatch(line); m != nil {
		if s := r.sections[cmp.Or(m[1:]...)]; s != nil {
			r.current, r.skipping = s, false
		} else if name := cmp.Or(m[1], m[2], m[5]); name != "" {
			r.skipping = true
			if m[5] != "" || strings.HasPrefix(name, ".text") {
				r.foreign = append(r.foreign, name)
			}
		}
		r.started = r.started && m[1]+m[2]+m[5] == ""
		return nil
	}
	if r.skipping {
		return nil
	}
	if m := moreBits().FindStringSubmatch(line); m != nil && r.started && r.last().end != 0 {
		return r.compareBits(r.last().end, m[1]+m[2])
	}
	for i, form := range r.forms {
		if m := form.pattern().FindStringSubmatch(line); m != nil {
			// Quoted source may look like another tool's instructions.
			r.forms = r.forms[i : i+1]
			return r.instruction(form, m)
		}
	}
	return nil
}

func (r *listingReader) last() *instruction { return &r.instructions[len(r.instructions)-1] }

func (r *listingReader) instruction(form *listingForm, match []string) error {
	group := func(name string) string {
		if i := form.pattern().SubexpIndex(name); i >= 0 {
			return match[i]
		}
		return ""
	}
	at, err := strconv.ParseUint(group("at"), 16, 64)
	if err != nil {
		return err
	}
	pc, err := r.locate(at, form.isOffset)
	if err != nil {
		return err
	}
	if form.isSPIRV && r.compared && pc != r.last().end {
		return fmt.Errorf("the file's next instruction is at %#x: is this the listing of another build?", r.last().end-r.current.Base)
	}
	r.instructions = append(r.instructions, instruction{pc: pc, text: strings.Join(strings.Fields(group("text")+group("target")), " ")})
	r.started = true
	if form.isSPIRV {
		r.measureSPIRV(pc)
		return nil
	}
	return r.compareBits(pc, group("bits"))
}

func (r *listingReader) locate(at uint64, isOffset bool) (pc uint64, err error) {
	s := r.current
	if img := r.program.Image; !isOffset && !img.Moved {
		s = cmp.Or(img.CodeAt(at), s)
	}
	if s == nil {
		return 0, errors.New(`it does not say which kernel it is for: put a line "KERNEL:" before it`)
	}
	offset := at
	if !isOffset {
		offset -= s.Addr
	}
	if offset >= s.Size {
		return 0, fmt.Errorf("%#x lies outside %s: is this the listing of another file?", at, s.Name)
	}
	return s.Base + offset, nil
}

func (r *listingReader) compareBits(pc uint64, bits string) error {
	var listed []byte
	for word := range strings.FieldsSeq(bits) {
		decoded, _ := hex.DecodeString(word) // the patterns allow only pairs of digits
		slices.Reverse(decoded)
		listed = append(listed, decoded...)
	}
	code := r.program.Code(pc)
	if len(listed) == 0 || code == nil {
		return nil
	}
	if !bytes.HasPrefix(code, listed) {
		return fmt.Errorf("it has the bytes %x where the file has %x: is this the listing of another build?", listed, code[:min(len(code), len(listed))])
	}
	r.last().end, r.compared = pc+uint64(len(listed)), true
	return nil
}

// The first word of a SPIR-V module, in either byte order.
const spirvMagic, spirvMagicBigEndian = "\x03\x02\x23\x07", "\x07\x23\x02\x03"

// measureSPIRV finds where the next instruction must be, since spirv-dis prints no encodings to compare.
// The high half of a SPIR-V instruction's first word counts its words.
func (r *listingReader) measureSPIRV(pc uint64) {
	const wordBytes = 4
	code := r.program.Code(pc)
	if len(code) < wordBytes {
		return
	}
	words := binary.LittleEndian.Uint16(code[2:])
	if bytes.HasPrefix(r.current.Data, []byte(spirvMagicBigEndian)) {
		words = binary.BigEndian.Uint16(code)
	}
	r.last().end, r.compared = pc+wordBytes*uint64(words), true
}
