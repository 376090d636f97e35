package elfpack

import (
	"bytes"
	"debug/elf"
	"io"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/dwarfgen/dwarfgen/internal/srcpath"
)

// Bounds on the source names that are looked for. A shorter one turns up by chance.
const (
	minSourceName  = 4
	maxSourceName  = 4096
	maxSourceNames = 1 << 14
)

// sourceNames returns, sorted, the file names and absolute directories in the
// line tables. It picks out their strings without decoding the tables, which
// may be damaged or still need relocating. It leaves out a section that cannot be read.
func (f *File) sourceNames() []string {
	if f.source == nil {
		return nil
	}
	names := map[string]bool{}
	var inflated uint64
	for _, s := range f.sections {
		if name := s.PlainName(); !s.isDebug() || name != ".debug_line" && name != ".debug_line_str" {
			continue
		}
		data, _, _ := f.plainContents(s, &inflated)
		for text := range bytes.FieldsFuncSeq(data, unicode.IsControl) {
			name := string(text)
			if path.Ext(name) != "" {
				name = path.Base(name)
			} else if !path.IsAbs(name) {
				continue
			}
			if len(name) >= minSourceName && len(name) <= maxSourceName && len(names) < maxSourceNames {
				names[name] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(names))
}

// warnOfSourceNames names the sections, other than DWARF's, that hold any of the names.
func (f *File) warnOfSourceNames(names []string) {
	// A command line names a source's intermediate files, as in tmpxft_1_saxpy.ptx.
	var stems []string
	for _, name := range names {
		stems = append(stems, strings.TrimSuffix(name, path.Ext(name))+".")
	}
	c := f.container()
	isRecord := func(s *section) bool { return slices.Contains(c.BuildRecords, s.Name) }
	found := slices.Concat(
		f.sectionsHolding(names, func(s *section) bool {
			return !s.isDebug() && !isRecord(s) && (s.Name != c.SPIRVSection || !f.stripped)
		}),
		f.sectionsHolding(slices.Concat(names, stems), isRecord))
	if len(found) > 0 {
		f.warnf("source names stay in %s, which the driver or the code may need", listNames(found))
	}
}

// hideDirectories takes a mapped directory from the names of file symbols, and
// warns of the sections that still hold one.
func (f *File) hideDirectories(paths *PathMap) error {
	t, err := f.symbolTable(elf.SHT_SYMTAB)
	if err != nil {
		return err
	}
	err = f.shortenSymbols(t, func(s symbol) int {
		if _, mapped := paths.Path(s.Name); !mapped || s.Type() != elf.STT_FILE {
			return 0
		}
		return len(s.Name) - len(srcpath.Base(s.Name))
	})
	var whole []string
	for _, dir := range paths.Hidden {
		whole = append(whole, dir+"/", dir+"\x00", dir+" ", dir+`"`)
	}
	if found := f.sectionsHolding(whole, func(*section) bool { return true }); found != nil {
		f.warnf("a directory of the prefix map stays in %s, as a part of the program, its source text or a compiler's own record", listNames(found))
	}
	return err
}

// sectionsHolding returns the names of those chosen sections that hold any of the texts.
func (f *File) sectionsHolding(texts []string, isChosen func(*section) bool) (found []string) {
	if len(texts) == 0 {
		return nil
	}
	var pairs []string
	for _, text := range texts {
		pairs = append(pairs, text, "")
	}
	eraser := strings.NewReplacer(pairs...) // it looks for all the texts in one pass
	for _, s := range f.sections {
		if s.FileSize() == 0 || s.Has(elf.SHF_EXECINSTR) || !isChosen(s) {
			continue
		}
		var r io.ReaderAt = bytes.NewReader(s.data)
		if !s.inMemory {
			r = io.NewSectionReader(f.source.Source, int64(s.Offset), int64(s.Size))
		}
		const step = 1 << 20
		block := make([]byte, min(s.Size, step+maxSourceName))
		for at := int64(0); at < int64(s.Size); at += step {
			n, _ := r.ReadAt(block, at) // writing the file reports an error
			if len(eraser.Replace(string(block[:n]))) < n {
				found = append(found, s.Name)
				break
			}
		}
	}
	return found
}

// warnOfSPIRV names the module that a driver may compile again, if it has any debug instruction with a name.
func (f *File) warnOfSPIRV() {
	name := f.container().SPIRVSection
	if name == "" || f.sectionNamed(name) == 0 {
		return
	}
	const headerSize, opName, opMemberName, opString = 20, 5, 6, 7
	data, _ := f.contents(f.sections[f.sectionNamed(name)]) // writing the file reports an error
	for at := headerSize; at+4 <= len(data); {
		word := f.enc.Order.Uint32(data[at:])
		if op := word & 0xffff; op == opName || op == opMemberName || op == opString {
			f.warnf("section %q stays, since the driver may compile it again, and its SPIR-V holds source names: build without -g to have fewer", name)
			return
		}
		at += 4 * int(max(word>>16, 1))
	}
}
