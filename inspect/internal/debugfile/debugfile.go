// Package debugfile finds the other files that hold parts of a binary's DWARF:
// a separate debug file, dwz's supplementary file, and split units. It uses none
// whose id or checksum is not the one that the binary gives.
package debugfile

import (
	"bytes"
	"debug/elf"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/dwarfgen/dwarfgen/inspect/internal/image"
	"github.com/dwarfgen/dwarfgen/internal/cursor"
	"github.com/dwarfgen/dwarfgen/internal/defect"
	"github.com/dwarfgen/dwarfgen/internal/dwarfread"
	"github.com/dwarfgen/dwarfgen/internal/elffile"
	"github.com/dwarfgen/dwarfgen/internal/input"
	"github.com/dwarfgen/dwarfgen/internal/limit"
)

// systemDir is where distributions install debug files.
const systemDir = "/usr/lib/debug"

// Finder looks for the files of one binary.
type Finder struct {
	// Path is the binary's. If it is "" and there are no Dirs, every other file counts as missing.
	Path string
	// Dirs are searched before the system's directory of debug files.
	Dirs []string
	// ReadFile returns the contents of a regular file.
	ReadFile func(path string) ([]byte, error)
	// Warn is told of each file that is missing or refused, and what is lost with it.
	Warn func(error)

	separate string // the path of the separate debug file, once it is found
	splits   splitFiles
	images   map[string]func() (*image.Image, error) // by path
}

// errMissing is the error of a search that met no file at all.
var errMissing = errors.New("is not found")

// search returns the path of the first file that use accepts. The error
// continues a sentence about the file: it is missing, or why it was refused.
func (f *Finder) search(paths []string, use func(path string, img *image.Image) error) (string, error) {
	failure := errMissing
	binary, err := os.Stat(f.Path)
	if err != nil && len(f.Dirs) == 0 {
		return "", fmt.Errorf("%w, since the binary came from no path", failure)
	}
	for _, path := range paths {
		info, err := input.StatNamed(path)
		if err != nil {
			continue
		}
		img, err := f.readImage(path)
		if err == nil {
			err = use(path, img)
		}
		if err == nil {
			return path, nil
		}
		// A debug file in another directory may have the binary's own name.
		if errors.Is(failure, errMissing) && !os.SameFile(info, binary) {
			failure = fmt.Errorf("is refused: %s: %w", path, err)
		}
	}
	return "", failure
}

// readImage reads a file once, since one may hold the split units of many skeletons.
func (f *Finder) readImage(path string) (*image.Image, error) {
	if f.images == nil {
		f.images = map[string]func() (*image.Image, error){}
	}
	if f.images[path] == nil {
		f.images[path] = sync.OnceValues(func() (*image.Image, error) {
			raw, err := f.ReadFile(path)
			if err != nil {
				return nil, err
			}
			return Read(raw)
		})
	}
	return f.images[path]()
}

// Read is [image.Read], but refuses a binary whose relocations leave its entries or lines wrong.
func Read(raw []byte) (*image.Image, error) {
	img, err := image.Read(raw)
	if err != nil {
		return nil, err
	}
	for _, f := range img.Faults {
		if f.Kind != defect.UnknownType {
			return nil, f
		}
	}
	return img, nil
}

// Sections returns an image's DWARF sections whose names end in suffix.
func Sections(img *image.Image, suffix string) dwarfread.Sections {
	of := func(name string) []byte { return img.Debug(".debug_" + name + suffix).Bytes() }
	return dwarfread.Sections{
		Info: of("info"), Abbrev: of("abbrev"), Line: of("line"),
		Str: of("str"), LineStr: of("line_str"), StrOffsets: of("str_offsets"), Addr: of("addr"),
		Ranges: of("ranges"), RngLists: of("rnglists"), Loc: of("loc"), LocLists: of("loclists"),
		Aranges: of("aranges"), Frame: of("frame"),
	}
}

// homes returns the directory of a file, and that of the file it links to.
func homes(path string) []string {
	if path == "" {
		return nil
	}
	dirs := []string{filepath.Dir(path)}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		dirs = append(dirs, filepath.Dir(resolved))
	}
	return slices.Compact(dirs)
}

func within(dirs []string, names ...string) (paths []string) {
	for _, dir := range dirs {
		paths = append(paths, filepath.Join(append([]string{dir}, names...)...))
	}
	return paths
}

func (f *Finder) debugDirs() []string { return append(slices.Clip(f.Dirs), systemDir) }

func (f *Finder) byBuildID(id []byte) []string {
	if len(id) < 2 {
		return nil
	}
	return within(f.debugDirs(), ".build-id", hex.EncodeToString(id[:1]), hex.EncodeToString(id[1:])+".debug")
}

func hasDWARF(img *image.Image) bool {
	return img.Debug(".debug_info") != nil || img.Debug(".debug_line") != nil
}

// Separate returns img with the DWARF of the debug file that its build id or its
// debug link names. It returns img itself if that has DWARF, or if there is no
// such file. The error is for a file that is there but cannot be used.
func (f *Finder) Separate(img *image.Image) (*image.Image, error) {
	if hasDWARF(img) {
		return img, nil
	}
	id, _ := img.File.BuildID() // a damaged note names no file
	link, err := img.File.DebugLink()
	if err != nil {
		return nil, err
	}
	whole := img
	f.separate, err = f.search(append(f.byBuildID(id), f.byLink(link.Name)...), func(_ string, debug *image.Image) error {
		if err := sameBuild(img, debug, id); err != nil {
			return err
		}
		// Two builds of the debug information can share a linker's id, which covers only the code that it linked.
		if link.Name != "" {
			if crc := crc32.ChecksumIEEE(debug.Raw); crc != link.CRC {
				return fmt.Errorf("its CRC is %#08x, and the binary's link has %#08x", crc, link.CRC)
			}
		}
		whole, err = Describe(img, debug)
		return err
	})
	if err != nil && !errors.Is(err, errMissing) {
		return nil, fmt.Errorf("its debug file %w", err)
	}
	if err != nil && link.Name != "" {
		f.Warn(fmt.Errorf("the debug file %s %w", link.Name, err))
	}
	return whole, nil
}

// SeparatePath returns the path of the file that [Finder.Separate] found, or "".
func (f *Finder) SeparatePath() string { return f.separate }

// byLink returns where gdb looks for the file that a debug link names, and the name in each of Dirs.
func (f *Finder) byLink(name string) []string {
	if name == "" {
		return nil
	}
	dirs := homes(f.Path)
	paths := slices.Concat(within(dirs, name), within(dirs, ".debug", name), within(f.Dirs, name))
	for _, dir := range dirs {
		if absolute, err := filepath.Abs(dir); err == nil {
			paths = append(paths, within(f.debugDirs(), strings.TrimPrefix(absolute, filepath.VolumeName(absolute)), name)...)
		}
	}
	return paths
}

// sameBuild checks that debug describes the code of img, which has a build id or nil.
func sameBuild(img, debug *image.Image, id []byte) error {
	other, _ := debug.File.BuildID()
	samePlace := func(a, b *image.Section) bool { return a.Base == b.Base && a.Size == b.Size }
	switch {
	case id != nil && other != nil && !bytes.Equal(id, other):
		return fmt.Errorf("its build id is %x, and the binary's is %x", other, id)
	case !bytes.Equal(debugID(img), debugID(debug)):
		return errors.New("it is for the same linked code, but other DWARF was attached to the binary")
	case !hasDWARF(debug):
		return errors.New("it has no DWARF")
	case !isLoaded(img, debug) && !slices.EqualFunc(img.Code, debug.Code, samePlace):
		return errors.New("its code sections lie elsewhere than the binary's")
	}
	return nil
}

// debugID returns what tells apart the files that share a linker's build id, or nil.
func debugID(img *image.Image) []byte {
	for _, s := range img.Sections {
		if s.Name == elffile.DebugIDSection {
			return s.Data
		}
	}
	return nil
}

// combine returns an image with the code of img and the DWARF of debug.
func combine(img, debug *image.Image) *image.Image {
	whole := *debug
	whole.Target, whole.Segments, whole.Sections, whole.Code = img.Target, img.Segments, slices.Clone(img.Sections), img.Code
	// A vendor's own debug sections stay in the binary's table, empty.
	for i, s := range whole.Sections[:min(len(whole.Sections), len(debug.Sections))] {
		if s.Size == 0 && !s.Has(elf.SHF_ALLOC) && debug.Sections[i].Name == s.Name {
			whole.Sections[i] = debug.Sections[i]
		}
	}
	if img.SymbolTable != nil && img.SymbolTable.Type == elf.SHT_SYMTAB || debug.SymbolTable == nil {
		whole.SymbolTable, whole.Symbols, whole.Functions = img.SymbolTable, img.Symbols, img.Functions
	}
	return &whole
}

// Supplement returns the sections of the supplementary file that img names, or nil.
func (f *Finder) Supplement(img *image.Image, budget *limit.Budget) *dwarfread.Sections {
	name, id := supplementLink(img)
	if name == "" {
		return nil
	}
	paths := []string{name}
	dirs := homes(f.Path)
	if f.separate != "" {
		dirs = homes(f.separate)
	}
	if !filepath.IsAbs(name) {
		paths = within(dirs, name)
	}
	paths = slices.Concat(paths, f.byBuildID(id), within(append(dirs, f.Dirs...), filepath.Base(name)),
		within(f.Dirs, strings.TrimPrefix(name, systemDir)))
	var sections dwarfread.Sections
	path, err := f.search(paths, func(_ string, supplement *image.Image) error {
		_, other := supplementLink(supplement)
		if other == nil {
			other, _ = supplement.File.BuildID()
		}
		if !bytes.Equal(id, other) {
			return fmt.Errorf("its id is %x, and the binary's link has %x", other, id)
		}
		sections = Sections(supplement, "")
		budget.Grow(supplement.Size)
		return nil
	})
	if err != nil {
		f.Warn(fmt.Errorf("the supplementary file %s %w; the names and types that dwz moved there are lost", name, err))
		return nil
	}
	sections.File = path
	return &sections
}

// supplementLink reads .debug_sup or GNU's older section. In a supplementary file
// itself, the first has no name and the file's own id.
func supplementLink(img *image.Image) (name string, id []byte) {
	if s := img.Debug(".debug_sup"); s != nil {
		c := cursor.At(s.Data, 3) // past the version and is_supplementary
		name = string(c.CString())
		return name, c.Bytes(c.ULEB())
	}
	if s := img.File.Section(".gnu_debugaltlink"); s != nil {
		data, _ := img.File.Contents(s) // reading the image has checked it
		path, id, _ := bytes.Cut(data, []byte{0})
		return string(path), id
	}
	return "", nil
}
