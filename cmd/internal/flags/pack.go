package flags

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/dwarfgen/dwarfgen/description"
	"github.com/dwarfgen/dwarfgen/elfpack"
	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/input"
	"github.com/dwarfgen/dwarfgen/internal/limit"
	"github.com/dwarfgen/dwarfgen/target"
)

// Pack holds those flags of pack that name no output.
type Pack struct {
	// Debug gains, in Open, the debug file of each split binary in it.
	Debug []string
	Map   string
	// WillSplit and WillReplace say that the caller goes on to split the result, or to write it over IN.
	WillSplit, WillReplace bool

	layout          Layout
	debugDirs       []string
	kernel, machine string
	keep, strip     bool
}

// Register adds the flags to set.
func (p *Pack) Register(set *pflag.FlagSet) {
	set.StringVar(&p.kernel, "kernel", "", "rename .text to .text.`NAME`")
	set.StringVar(&p.machine, "machine", "", "set e_machine to `M`, a target's name or a number; relocation types follow")
	set.StringArrayVar(&p.Debug, "debug", nil, "attach the debug sections of `FILE`, in place of those in IN; may be repeated")
	set.StringArrayVar(&p.debugDirs, "debug-dir", nil, "if --debug names a split binary, look in `DIR` too for its debug file (repeatable)")
	set.StringVar(&p.Map, "map", "", "with --debug, IN is that file with its code rewritten as `MAP.json` says")
	set.BoolVar(&p.keep, "keep", false, "with --debug, keep what IN says of the other functions")
	set.BoolVar(&p.strip, "strip-debug", false, "take out all debug information")
	p.layout.Register(set, "that of IN")
}

// Open returns the file IN, changed as the flags say. The caller writes and closes it.
func (p *Pack) Open(arg string, streams Streams) (*ELF, error) {
	options, err := p.options(arg)
	if err != nil {
		return nil, err
	}
	in, err := openELF(arg, streams)
	if err != nil {
		return nil, err
	}
	if err := p.attach(in, streams); err != nil {
		in.Close()
		return nil, err
	}
	err = in.Pack(options)
	if err == nil && p.strip {
		err = in.StripDebug()
	}
	if err != nil {
		in.Close()
		return nil, fmt.Errorf("%s: %w", in.Name, err)
	}
	return in, nil
}

func (p *Pack) options(arg string) (elfpack.Options, error) {
	o, err := p.layout.Options()
	if err != nil {
		return o, err
	}
	inputs := append([]string{arg, p.Map}, p.Debug...)
	switch piped := slices.Index(inputs, "-"); {
	case piped >= 0 && slices.Contains(inputs[piped+1:], "-"):
		return o, WrongCallf("IN and --debug cannot both be standard input, nor can --map and either of them")
	case p.Map != "" && len(p.Debug) != 1:
		return o, WrongCallf("--map needs one --debug, the binary that IN was rewritten from")
	case p.keep && len(p.Debug) == 0:
		return o, WrongCallf("--keep needs --debug")
	case len(p.debugDirs) > 0 && len(p.Debug) == 0:
		return o, WrongCallf("--debug-dir needs --debug")
	case p.strip && (p.WillSplit || len(p.Debug) > 0):
		return o, WrongCallf("--strip-debug discards the debug information, so it cannot go with --debug or --split-debug")
	}
	// Attaching, splitting, stripping and an id leave a binary as its driver expects it.
	if len(p.Debug) > 0 || p.WillSplit || p.strip || o.BuildID {
		p.layout.KeepProgramHeader(&o)
	}
	o.Kernel, o.KeepLoadable = p.kernel, p.WillReplace
	if p.machine != "" {
		o.Machine, err = parseMachine(p.machine)
	}
	return o, err
}

func parseMachine(name string) (elf.Machine, error) {
	if number, err := strconv.ParseUint(name, 0, 16); err == nil && number != 0 {
		return elf.Machine(number), nil
	}
	t, err := target.Parse(name)
	if err != nil {
		return 0, WrongCallf("--machine: %v, or a number from 1 to 65535", err)
	}
	return t.Machine(), nil
}

func (p *Pack) attach(in *ELF, streams Streams) (err error) {
	if len(p.Debug) == 0 {
		return nil
	}
	var files []*elfpack.File
	var names []string
	for _, arg := range p.Debug {
		debug, err := p.openDebug(arg, streams)
		if err != nil {
			return err
		}
		defer debug.Close()
		files, names = append(files, debug.File), append(names, debug.Name)
	}
	if p.keep {
		in.Keep()
	}
	if p.Map == "" {
		err = in.AttachFromAll(files)
	} else {
		err = p.attachRewritten(in.File, files[0], streams)
	}
	if err != nil {
		return fmt.Errorf("attaching %s to %s: %w", strings.Join(names, ", "), in.Name, err)
	}
	return nil
}

// openDebug opens a file that --debug names or, if that is a split binary, its debug file.
func (p *Pack) openDebug(arg string, streams Streams) (*ELF, error) {
	binary, err := openELF(arg, streams)
	if err != nil || binary.HasDebugInformation() || !isRegularFile(arg, streams) {
		return binary, err
	}
	path, err := inspect.DebugFile(arg, p.debugDirs)
	if err == nil && path == "" {
		return binary, nil // attaching says that it has nothing
	}
	var debug *ELF
	if err == nil {
		debug, err = openELF(path, nil)
	}
	if err != nil {
		binary.Close()
		return nil, fmt.Errorf("%s: %w", arg, err)
	}
	p.Debug = append(p.Debug, path)
	debug.SplitFrom(binary.File)
	return &ELF{debug.File, debug.Name, func() { debug.Close(); binary.Close() }}, nil
}

func isRegularFile(arg string, streams Streams) bool {
	info, err := os.Stat(arg)
	return streams[arg] == nil && err == nil && info.Mode().IsRegular()
}

func (p *Pack) attachRewritten(rewritten, old *elfpack.File, streams Streams) error {
	text, done, err := streams.Open(p.Map)
	if err != nil {
		return err
	}
	defer done()
	m, err := description.ReadMap(text)
	if err == nil {
		err = m.Attach(rewritten, old)
	}
	if _, isInMap := errors.AsType[*description.Error](err); isInMap || m == nil {
		return fmt.Errorf("%s: %w", streams.Name(p.Map), err)
	}
	return err
}

// maxPipedELF bounds an ELF file that cannot be read at an offset, and so must
// be held in memory.
const maxPipedELF = 1 << 30

// ELF is a file that is open for elfpack to stream from.
type ELF struct {
	*elfpack.File
	Name  string // for messages
	Close func()
}

func openELF(arg string, streams Streams) (*ELF, error) {
	r, done, err := streams.Open(arg)
	if err != nil {
		return nil, err
	}
	file, err := readELF(r)
	if err != nil {
		done()
		return nil, fmt.Errorf("%s: %w", streams.Name(arg), err)
	}
	return &ELF{file, streams.Name(arg), done}, nil
}

func readELF(r io.Reader) (*elfpack.File, error) {
	if data := input.InPlace(r); data != nil {
		// Given the file itself, elfpack lets the system copy from it.
		if file, start, _ := data.Outer(); start == 0 {
			return elfpack.Read(file, data.Size())
		}
		return elfpack.Read(data, data.Size())
	}
	data, err := limit.ReadAll(r, maxPipedELF)
	if errors.Is(err, limit.Err) {
		err = fmt.Errorf("%w for piped input; name a file instead", err)
	}
	if err != nil {
		return nil, err
	}
	return elfpack.Read(bytes.NewReader(data), int64(len(data)))
}
