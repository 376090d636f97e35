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

	"github.com/dwarfgen/dwarfgen/inspect/internal/image"
	"github.com/dwarfgen/dwarfgen/inspect/internal/model"
	"github.com/dwarfgen/dwarfgen/internal/ranges"
)

// listing is a disassembly.
type listing struct {
	instructions []instruction // by PC
	note         string        // why it may be that of another build
}

type instruction struct {
	pc   uint64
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
	// little-endian words of any size in hexadecimal.
	pattern  *regexp.Regexp
	isOffset bool // "at" counts from the start of the section, and is no address in the file
	isSPIRV  bool
}

var listingForms = []*listingForm{
	// nvdisasm, cuobjdump and iga
	{pattern: regexp.MustCompile(`^\s*/\*\s*\[?(?P<at>[[:xdigit:]]+)\]?\s*\*/\s*(?P<text>\S.*?)\s*(?:/\* 0x(?P<bits>[[:xdigit:]]{16}) \*/|/\*[^*]*\*/)?$`), isOffset: true},
	// llvm-objdump for AMD
	{pattern: regexp.MustCompile(`^\s*(?P<text>\S.*?)\s*// (?P<at>[[:xdigit:]]{8,}):(?P<bits>(?: [[:xdigit:]]{8}\b)*)`)},
	// objdump
	{pattern: regexp.MustCompile(`^\s*(?P<at>[[:xdigit:]]+):\s+(?P<bits>(?:[[:xdigit:]]{2}\s+)*)\t(?P<text>\S.*)$`)},
	// spirv-dis
	{pattern: regexp.MustCompile(`^\s*(?P<text>\S.*?)\s*; 0x(?P<at>[[:xdigit:]]{8})(?:, .*)?$`), isOffset: true, isSPIRV: true},
}

var (
	// heading finds the name in a line that starts a section or a function.
	heading = regexp.MustCompile(`^(?:Disassembly of section (\S+):|\s*\.section\s+([^,\s]+).*|[[:xdigit:]]+ <(.+)>:|(\S+):|\s*Function : (\S+))$`)
	// moreBits finds the second half of an NVIDIA instruction, which has a line to itself.
	moreBits = regexp.MustCompile(`^\s*/\* 0x([[:xdigit:]]{16}) \*/$`)
)

// listingReader follows which section a disassembly is in, and compares it with the code.
type listingReader struct {
	listing
	program  *model.Program
	sections map[string]*image.Section // by their own names and their kernels'
	current  *image.Section
	skipping bool           // in a section that holds no code
	forms    []*listingForm // only one, after the first instruction
	next     uint64         // the PC after the last bytes that were compared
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
	number := 0
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		number++
		if err := r.line(strings.TrimRight(line, " \t\r\n")); err != nil {
			return listing{}, fmt.Errorf("line %d of the listing: %w", number, err)
		}
	}
	if len(r.instructions) == 0 {
		return listing{}, errors.New("the listing has no instruction with an address: use llvm-objdump -d, nvdisasm -hex, iga -d -Xprint-pc, or spirv-dis --offsets")
	}
	slices.SortStableFunc(r.instructions, func(a, b instruction) int { return cmp.Compare(a.pc, b.pc) })
	switch {
	case r.compared:
	case p.Code(r.instructions[0].pc) == nil:
		r.note = "the file holds no code to compare the listing with, which may be of another build"
	default:
		r.note = "the listing has no encodings, as nvdisasm -hex prints, so it may be of another build"
	}
	return r.listing, nil
}

func (r *listingReader) line(line string) error {
	if m := heading.FindStringSubmatch(line); m != nil {
		if s := r.sections[cmp.Or(m[1:]...)]; s != nil {
			r.current, r.skipping = s, false
		} else if cmp.Or(m[1], m[2], m[5]) != "" {
			r.skipping = true
		}
		return nil
	}
	if r.skipping {
		return nil
	}
	for i, form := range r.forms {
		if m := form.pattern.FindStringSubmatch(line); m != nil {
			// Quoted source may look like another tool's instructions.
			r.forms = r.forms[i : i+1]
			return r.instruction(form, m)
		}
	}
	if m := moreBits.FindStringSubmatch(line); m != nil && r.next != 0 {
		return r.compareBits(r.next, m[1])
	}
	return nil
}

func (r *listingReader) instruction(form *listingForm, match []string) error {
	group := func(name string) string { return match[form.pattern.SubexpIndex(name)] }
	at, err := strconv.ParseUint(group("at"), 16, 64)
	if err != nil {
		return err
	}
	pc, err := r.locate(at, form.isOffset)
	if err != nil {
		return err
	}
	r.instructions = append(r.instructions, instruction{pc, strings.Join(strings.Fields(group("text")), " ")})
	if form.isSPIRV {
		return r.compareLength(pc)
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
	r.next, r.compared = pc+uint64(len(listed)), true
	return nil
}

// compareLength stands in for compareBits, since spirv-dis prints no encodings.
// The high half of a SPIR-V instruction's first word counts its words.
func (r *listingReader) compareLength(pc uint64) error {
	const wordBytes, bigEndianMagic = 4, "\x07\x23\x02\x03"
	code := r.program.Code(pc)
	if len(code) < wordBytes {
		return nil
	}
	if r.compared && pc != r.next {
		return fmt.Errorf("the file's next instruction is at %#x: is this the listing of another build?", r.next-r.current.Base)
	}
	words := binary.LittleEndian.Uint16(code[2:])
	if bytes.HasPrefix(r.current.Data, []byte(bigEndianMagic)) {
		words = binary.BigEndian.Uint16(code)
	}
	r.next, r.compared = pc+wordBytes*uint64(words), true
	return nil
}
