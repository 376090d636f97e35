package inspect

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"github.com/dwarfgen/dwarfgen/inspect/internal/debugfile"
	"github.com/dwarfgen/dwarfgen/inspect/internal/image"
	"github.com/dwarfgen/dwarfgen/inspect/internal/model"
	"github.com/dwarfgen/dwarfgen/inspect/internal/wave"
	"github.com/dwarfgen/dwarfgen/internal/input"
)

// OpenOptions says how [OpenWith] loads a binary.
type OpenOptions struct {
	// DebugDirs are searched for separate debug files, by build id and by name, and
	// for split units. The binary's own directory and /usr/lib/debug always are.
	DebugDirs []string
	// SymbolsSuffice accepts a binary with no DWARF, and warns of it. Its frames
	// have a function and no file.
	SymbolsSuffice bool
	// SkipDamage loads what it can of a binary with damaged debug sections, and warns of the rest.
	SkipDamage bool
	// Debug, if set, stands in for the binary's separate debug file. It must be of the same code.
	Debug *File
	// ReadFile, if set, returns the contents of the binary and of each of its debug
	// files. A caller may map them into memory, or note which were read.
	ReadFile func(path string) ([]byte, error)
	// Warn, if set, is called with each of [File.Warnings] as it arises. It must not use the File.
	Warn func(error)
}

// Open loads the binary at a path. [OpenContainer] finds those inside another file.
//
// It follows the binary's build id or debug link, and reads split units and dwz's
// supplementary file; [File.Warnings] names those that are missing. The units of
// a large program are read when a method needs them, and it returns their damage.
func Open(path string) (*File, error) { return OpenWith(path, OpenOptions{}) }

// OpenWith is [Open] with options.
func OpenWith(path string, options OpenOptions) (*File, error) {
	f, err := Image{path: path, isFile: true}.OpenWith(options)
	if err != nil && !errors.As(err, new(*fs.PathError)) {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return f, err
}

// Read is [Open] for a binary that is not on disk. It reads r to its end, and no other file.
func Read(r io.Reader) (*File, error) { return ReadWith(r, OpenOptions{}) }

// ReadWith is [Read] with options. It looks for debug files if they name directories.
func ReadWith(r io.Reader, options OpenOptions) (*File, error) {
	raw, err := input.ReadBinary(r)
	if err != nil {
		return nil, err
	}
	return options.load(raw, "")
}

// DebugFile returns the path of the separate debug file that [OpenWith] reads for a binary, given
// debugDirs. It is "" if the binary has DWARF of its own, or has no debug link and no such file.
func DebugFile(path string, debugDirs []string) (string, error) {
	raw, err := input.ReadFile(path)
	if err != nil {
		return "", err
	}
	img, err := debugfile.Read(raw)
	if err != nil {
		return "", err
	}
	var missing error
	finder := debugfile.Finder{Path: path, Dirs: debugDirs, ReadFile: input.ReadFile, Warn: func(err error) { missing = err }}
	_, err = finder.Separate(img)
	return finder.SeparatePath(), errors.Join(err, missing)
}

func (o OpenOptions) readFile(path string) ([]byte, error) {
	if o.ReadFile != nil {
		return o.ReadFile(path)
	}
	return input.ReadFile(path)
}

// load reads a binary that came from the file at path, or from none.
func (o OpenOptions) load(raw []byte, path string) (*File, error) {
	file, damage := o.loadWhole(raw, path)
	if damage == nil || !o.SkipDamage || errors.Is(damage, ErrLimit) {
		return file, damage
	}
	for _, loss := range debugfile.Losses {
		if rest := loss.Without(raw); rest != nil {
			if file, err := o.loadWhole(rest, path); err == nil {
				file.lost.add(fmt.Errorf("its %s are left out: %w", loss.What, damage))
				return file, nil
			}
		}
	}
	return nil, damage
}

func (o OpenOptions) loadWhole(raw []byte, path string) (*File, error) {
	img, err := debugfile.Read(raw)
	if err != nil {
		return nil, err
	}
	lost := &warnings{tell: o.Warn}
	finder := &debugfile.Finder{Path: path, Dirs: o.DebugDirs, ReadFile: o.readFile, Warn: lost.add}
	var described *image.Image
	if o.Debug != nil {
		described, err = debugfile.Describe(img, o.Debug.program.Image)
	} else {
		described, err = finder.Separate(img)
	}
	switch {
	case err != nil && !o.SkipDamage:
		return nil, fmt.Errorf("%w, and %w", ErrNoDebugInfo, err)
	case err != nil:
		lost.add(err)
		described = img
	}
	p, err := model.Open(described, finder)
	if err == nil && o.SkipDamage {
		if faults := p.LoadVariables(); len(faults) > 0 {
			err = faults[0]
		}
	}
	switch {
	case err != nil:
		return nil, err
	case len(p.Faults) > 0:
		return nil, p.Faults[0]
	case len(p.Units) > 0 || len(p.Tables) > 0:
	case o.SymbolsSuffice && len(p.Kernels) > 0:
		lost.add(errors.New("there is no debug information, so only symbols name the code"))
	case o.Warn == nil && lost.messages != nil:
		return nil, fmt.Errorf("%w: %s", ErrNoDebugInfo, strings.Join(lost.messages, "; "))
	default:
		return nil, ErrNoDebugInfo
	}
	return &File{program: p, binary: wave.NewBinary(p), lost: lost}, nil
}

// maxWarnings spares the user of a program whose thousand split units are all gone.
const maxWarnings = 10

// warnings collects what a File goes without.
type warnings struct {
	tell     func(error) // may be nil
	mu       sync.Mutex
	messages []string
}

func (w *warnings) add(warning error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case len(w.messages) > maxWarnings:
		return
	case len(w.messages) == maxWarnings:
		warning = errors.New("more files are missing or refused")
	}
	w.messages = append(w.messages, warning.Error())
	if w.tell != nil {
		w.tell(warning)
	}
}

// Warnings says which files with debug information are missing or refused, and
// what is lost with them. It may grow as the units of a large program are read.
func (f *File) Warnings() []string {
	f.lost.mu.Lock()
	defer f.lost.mu.Unlock()
	return slices.Clone(f.lost.messages)
}
