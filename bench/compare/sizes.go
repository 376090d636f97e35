package main

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/dwarfgen/dwarfgen/target"
)

// sectionGroups are compared as wholes, because writers move bytes between the
// sections of one. The peers write no .debug_aranges, so it is in neither.
var sectionGroups = []struct {
	name     string
	sections []string
}{
	{"`.debug_line`", []string{".debug_line"}},
	{"entries", []string{".debug_info", ".debug_abbrev", ".debug_str", ".debug_loc", ".debug_ranges"}},
}

// corpus is a compiler's DWARF 4 output in the repository's test data.
type corpus struct {
	name, compiler string
	target         target.Target
	directory      string
	suffix         string
}

var corpora = []corpus{
	{"Intel", "IGC", target.Intel, "intel", "igc.elf"},
	{"AMD", "LLVM", target.AMDGPU, "amdgpu", ".hsaco"},
}

func compareSizes(s *session) error {
	for _, c := range corpora {
		if err := s.compareCorpus(c); err != nil {
			return err
		}
	}
	return nil
}

// compareCorpus writes each file's content again, and sums the sizes of those
// for which all of it came through.
func (s *session) compareCorpus(c corpus) error {
	ours, theirs, files := sectionSizes{}, sectionSizes{}, 0
	root := filepath.Join(filepath.Dir(s.source), "testdata", c.directory)
	err := filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, c.suffix) {
			return err
		}
		original, err := readELF(path)
		if err != nil || original.Section(".debug_line_str") != nil { // DWARF 5
			return err
		}
		copied, err := replay(original, c)
		if errors.Is(err, errOtherContent) {
			log.Printf("left out %s: %v", strings.TrimPrefix(path, root), err)
			return nil
		} else if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		ours.add(copied)
		theirs.add(original)
		files++
		return nil
	})
	if err != nil {
		return err
	}
	if files == 0 {
		return fmt.Errorf("%s has no file to compare", root)
	}
	log.Printf("%s: dwarfgen %v, %s %v", c.name, ours, c.compiler, theirs)
	for _, g := range sectionGroups {
		work := fmt.Sprintf("%d %s files", files, c.name)
		s.report.versus(work, sizeOf(g.name), ours.sum(g.sections), c.compiler, theirs.sum(g.sections))
	}
	return nil
}

func readELF(path string) (*elf.File, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return elf.NewFile(bytes.NewReader(data))
}

// sectionSizes holds bytes by section name.
type sectionSizes map[string]uint64

func (sizes sectionSizes) add(f *elf.File) {
	for _, section := range f.Sections {
		if strings.HasPrefix(section.Name, ".debug_") {
			sizes[section.Name] += section.Size
		}
	}
}

func (sizes sectionSizes) sum(names []string) (total float64) {
	for _, name := range names {
		total += float64(sizes[name])
	}
	return total
}
