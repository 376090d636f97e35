package inspect

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/dwarfgen/dwarfgen/inspect/internal/debugfile"
	"github.com/dwarfgen/dwarfgen/inspect/internal/model"
	"github.com/dwarfgen/dwarfgen/inspect/internal/wave"
)

// OpenOptions says how [OpenWith] loads a binary.
type OpenOptions struct {
	// DebugDirs are searched for separate debug files, by build id and by name, and
	// for split units. The binary's own directory and /usr/lib/debug always are.
	DebugDirs []string
	// SymbolsSuffice accepts a binary with no DWARF, and warns of it. Its frames
	// have a function and no file.
	SymbolsSuffice bool
	// Map maps large files into memory where the system can, so that only the parts
	// that are used are read. They stay mapped until the process ends, and it may
	// crash if one is overwritten meanwhile.
	Map bool
	// Warn, if set, is called with each of [File.Warnings] as it arises. It must not use the File.
	Warn func(message string)
}

// Open loads the binary at a path. [OpenContainer] finds those inside another file.
//
// It follows the binary's build id or debug link, and reads split units and dwz's
// supplementary file; [File.Warnings] names those that are missing. The units of
// a large program are read when a method needs them, and it returns their damage.
func Open(path string) (*File, error) { return OpenWith(path, OpenOptions{}) }

// OpenWith is [Open] with options.
func OpenWith(path string, options OpenOptions) (*File, error) {
	f, err := options.open(path)
	if err != nil && !errors.As(err, new(*fs.PathError)) {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return f, err
}

// Read is [Open] for a binary that is not on disk. It reads r to its end, and no other file.
func Read(r io.Reader) (*File, error) { return ReadWith(r, OpenOptions{}) }

// ReadWith is [Read] with options.
func ReadWith(r io.Reader, options OpenOptions) (*File, error) {
	raw, err := readAll(r)
	if err != nil {
		return nil, err
	}
	return options.load(raw, "")
}

func (o OpenOptions) open(path string) (*File, error) {
	raw, err := o.readFile(path)
	if err != nil {
		return nil, err
	}
	return o.load(raw, path)
}

// minMappedBytes is about where mapping a file starts to cost less than reading it.
const minMappedBytes = 1 << 20

func (o OpenOptions) readFile(path string) ([]byte, error) {
	in, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer in.Close() //nolint:errcheck // only read
	if info, err := in.Stat(); err == nil && o.Map && info.Size() >= minMappedBytes && info.Size() <= maxFileBytes {
		if raw, err := mapFile(in, int(info.Size())); err == nil {
			return raw, nil
		}
	}
	return readAll(in)
}

// load reads a binary that came from the file at path, or from none.
func (o OpenOptions) load(raw []byte, path string) (*File, error) {
	img, err := debugfile.Read(raw)
	if err != nil {
		return nil, err
	}
	lost := &warnings{tell: o.Warn}
	finder := &debugfile.Finder{Path: path, Dirs: o.DebugDirs, ReadFile: o.readFile, Warn: lost.add}
	if img, err = finder.Separate(img); err != nil {
		return nil, fmt.Errorf("%w, and %w", ErrNoDebugInfo, err)
	}
	p, err := model.Open(img, finder)
	switch {
	case err != nil:
		return nil, err
	case len(p.Faults) > 0:
		return nil, p.Faults[0]
	case len(p.Units) > 0 || len(p.Tables) > 0:
	case o.SymbolsSuffice && len(p.Kernels) > 0:
		lost.add("there is no debug information, so only symbols name the code")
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
	tell     func(string) // may be nil
	mu       sync.Mutex
	messages []string
}

func (w *warnings) add(message string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case len(w.messages) > maxWarnings:
		return
	case len(w.messages) == maxWarnings:
		message = "more files are missing or refused"
	}
	if w.messages = append(w.messages, message); w.tell != nil {
		w.tell(message)
	}
}

// Warnings says which files with debug information are missing or refused, and
// what is lost with them. It may grow as the units of a large program are read.
func (f *File) Warnings() []string {
	f.lost.mu.Lock()
	defer f.lost.mu.Unlock()
	return slices.Clone(f.lost.messages)
}
