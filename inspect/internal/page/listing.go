package page

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/dwarfgen/dwarfgen/inspect/internal/image"
	"github.com/dwarfgen/dwarfgen/inspect/internal/model"
)

// instruction is one line of a disassembly.
type instruction struct {
	pc   uint64
	text string
}

// The ways that disassemblers put an address on an instruction.
var instructionForms = []struct {
	pattern  *regexp.Regexp
	isOffset bool // from the start of the section; otherwise an address in the file
}{
	{regexp.MustCompile(`^\s*/\*\s*\[?(?P<at>[[:xdigit:]]+)\]?\s*\*/\s*(?P<text>\S.*?)\s*(/\*[^*]*\*/)?$`), true}, // nvdisasm, iga
	{regexp.MustCompile(`^\s*(?P<text>\S.*?)\s*// (?P<at>[[:xdigit:]]{8,}):`), false},                             // llvm-objdump for AMD
	{regexp.MustCompile(`^\s*(?P<at>[[:xdigit:]]+):\s+([[:xdigit:]]{2}\s+)*\t(?P<text>\S.*)$`), false},            // objdump
}

// heading finds the name in a line that starts a section or a function.
var heading = regexp.MustCompile(`^(?:Disassembly of section (\S+):|\s*\.section\s+([^,\s]+).*|[[:xdigit:]]+ <(.+)>:|(\S+):|\s*Function : (\S+))$`)

// listingReader follows which section a disassembly is in.
type listingReader struct {
	image    *image.Image
	sections map[string]*image.Section // by their own names and their kernels'
	current  *image.Section
	skipping bool // in a section that holds no code
}

// readListing returns a disassembly's instructions in order of PC.
func readListing(p *model.Program, text string) ([]instruction, error) {
	r := listingReader{image: p.Image, sections: map[string]*image.Section{}}
	for _, s := range p.Image.Code {
		r.sections[s.Name] = s
	}
	for _, k := range p.Kernels {
		r.sections[k.Name] = k.Section
	}
	if len(p.Image.Code) == 1 {
		r.current = p.Image.Code[0]
	}
	var all []instruction
	number := 0
	for line := range strings.Lines(text) {
		number++
		in, ok, err := r.line(strings.TrimRight(line, " \t\r\n"))
		if err != nil {
			return nil, fmt.Errorf("line %d of the listing: %w", number, err)
		} else if ok {
			all = append(all, in)
		}
	}
	if len(all) == 0 {
		return nil, errors.New("the listing has no instruction with an address: use llvm-objdump -d, nvdisasm, or iga -d -Xprint-pc")
	}
	slices.SortStableFunc(all, func(a, b instruction) int { return cmp.Compare(a.pc, b.pc) })
	return all, nil
}

func (r *listingReader) line(line string) (in instruction, ok bool, err error) {
	if m := heading.FindStringSubmatch(line); m != nil {
		if s := r.sections[cmp.Or(m[1:]...)]; s != nil {
			r.current, r.skipping = s, false
		} else if cmp.Or(m[1], m[2]) != "" {
			r.skipping = true
		}
		return in, false, nil
	}
	for _, form := range instructionForms {
		m := form.pattern.FindStringSubmatch(line)
		if m == nil || r.skipping {
			continue
		}
		at, err := strconv.ParseUint(m[form.pattern.SubexpIndex("at")], 16, 64)
		if err == nil {
			in.pc, err = r.locate(at, form.isOffset)
		}
		in.text = strings.Join(strings.Fields(m[form.pattern.SubexpIndex("text")]), " ")
		return in, err == nil, err
	}
	return in, false, nil
}

func (r *listingReader) locate(at uint64, isOffset bool) (pc uint64, err error) {
	s := r.current
	if !isOffset && !r.image.Moved {
		s = cmp.Or(r.image.CodeAt(at), s)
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
