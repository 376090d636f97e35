package main

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
)

// decoding is one aspect of an ELF file's DWARF, as llvm-dwarfdump reads it.
type decoding struct {
	option string
	// content reduces the listing to what does not depend on the encoding.
	content func(listing string) []string
}

var (
	rowsDecoded = decoding{"--debug-line", func(listing string) []string { return listedRows(listing, false) }}
	// An assembler's functions have no addresses yet.
	offsetsDecoded = decoding{"--debug-line", func(listing string) []string { return listedRows(listing, true) }}
	entriesDecoded = decoding{"--debug-info", listedEntries}
)

// alike checks that every file has the content of the first, in count items.
func (s *session) alike(d decoding, count int, files ...string) error {
	if err := s.need(dwarfdump); err != nil {
		return err
	}
	var want []string
	for i, file := range files {
		listing, err := s.output(dwarfdump, d.option, file)
		if err != nil {
			return err
		}
		got := d.content(listing)
		if i == 0 {
			want = got
		}
		if err := differ(files[0], want, file, got); err != nil {
			return err
		}
	}
	if len(want) != count {
		return fmt.Errorf("%s %s lists %d items, not %d", d.option, files[0], len(want), count)
	}
	return nil
}

// differ describes the first difference between two lists, if there is one.
func differ[T comparable](nameA string, a []T, nameB string, b []T) error {
	for i := range min(len(a), len(b)) {
		if a[i] != b[i] {
			return fmt.Errorf("item %d differs:\n%s: %v\n%s: %v", i, nameA, a[i], nameB, b[i])
		}
	}
	if len(a) != len(b) {
		return fmt.Errorf("%s has %d items and %s has %d", nameA, len(a), nameB, len(b))
	}
	return nil
}

// listedRows leaves out prologue_end, which the workloads do not define. With relative
// set, addresses count from the start of their sequence.
func listedRows(listing string, relative bool) (rows []string) {
	const address, line, column, file, flags = 0, 1, 2, 3, 7
	files := map[string]string{}
	var number string // of the file being listed
	var base uint64
	first := true
	for text := range strings.Lines(listing) {
		if rest, ok := strings.CutPrefix(text, "file_names["); ok {
			number = strings.Trim(rest, " ]:\n")
		} else if name, ok := strings.CutPrefix(strings.TrimSpace(text), "name: "); ok {
			files[number] = path.Base(strings.Trim(name, `"`))
		}
		f := strings.Fields(text)
		if len(f) < flags || !strings.HasPrefix(text, "0x") {
			continue
		}
		pc := hexadecimal(f[address])
		if first && relative {
			base = pc
		}
		row := strconv.FormatUint(pc-base, 16)
		first = slices.Contains(f[flags:], "end_sequence")
		if first {
			rows = append(rows, row+" end")
			continue
		}
		kept := slices.DeleteFunc(f[flags:], func(flag string) bool { return flag == "prologue_end" })
		rows = append(rows, row+" "+files[f[file]]+":"+f[line]+":"+f[column]+" "+strings.Join(kept, " "))
	}
	return rows
}

// hexadecimal reads a number that llvm-dwarfdump printed.
func hexadecimal(text string) uint64 {
	n, _ := strconv.ParseUint(text, 0, 64) // a wrong one shows as a difference
	return n
}

// listedEntry is an entry of a listing.
type listedEntry struct {
	tag, function string
	attributes    map[string]string
	locations     []listedLocation
}

type listedLocation struct {
	from, to   uint64
	expression string
}

// listedEntries returns the functions with code, their variables and their
// inlined calls, sorted. Types and abstract functions show through references.
func listedEntries(listing string) []string {
	var entries []*listedEntry
	current := &listedEntry{attributes: map[string]string{}}
	var function string
	for text := range strings.Lines(listing) {
		text = strings.TrimSpace(text)
		if _, tag, ok := strings.Cut(text, " DW_TAG_"); ok {
			current = &listedEntry{tag: tag, function: function, attributes: map[string]string{}}
			entries = append(entries, current)
		} else if name, value, ok := strings.Cut(text, "\t"); ok {
			current.attributes[strings.TrimPrefix(name, "DW_AT_")] = listedValue(value)
			if current.tag == "subprogram" && name == "DW_AT_name" {
				function = listedValue(value)
				current.function = function
			}
		} else if bounds, expression, ok := strings.Cut(text, "): "); ok && text[0] == '[' {
			from, to, _ := strings.Cut(bounds[1:], ", ")
			current.addLocation(listedLocation{hexadecimal(from), hexadecimal(to), strings.TrimSuffix(expression, ")")})
		}
	}
	var content []string
	for _, e := range entries {
		a := e.attributes
		if e.tag == "variable" || e.tag != "compile_unit" && a["low_pc"] != "" {
			content = append(content, fmt.Sprint([]string{e.function, e.tag, a["name"], a["type"], a["decl_line"],
				a["abstract_origin"], a["low_pc"], a["high_pc"], a["call_line"]}, e.locations))
		}
	}
	slices.Sort(content)
	return content
}

// addLocation joins neighbours that say the same, as dwarfgen does.
func (e *listedEntry) addLocation(l listedLocation) {
	if n := len(e.locations) - 1; n >= 0 && e.locations[n].to == l.from && e.locations[n].expression == l.expression {
		e.locations[n].to = l.to
		return
	}
	e.locations = append(e.locations, l)
}

// listedValue returns a string, the name that a reference leads to, or a number
// without its padding.
func listedValue(text string) string {
	text = strings.Trim(text, "()")
	if _, quoted, ok := strings.Cut(text, `"`); ok {
		return strings.TrimSuffix(quoted, `"`)
	}
	if n, err := strconv.ParseUint(text, 0, 64); err == nil {
		return strconv.FormatUint(n, 10)
	}
	return text
}
