package flags

import (
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/spell"
	"github.com/dwarfgen/dwarfgen/query"
	"github.com/dwarfgen/dwarfgen/target"
)

// Streams holds the inputs that are no files, by the argument that stands for each:
// "-" for the command's standard input, or the name of a block of the C library's memory.
type Streams map[string]io.Reader

// Open returns the stream that an argument stands for, or else opens it as a path. The caller calls done.
func (s Streams) Open(arg string) (r io.Reader, done func(), err error) {
	if r := s[arg]; r != nil {
		return r, func() {}, nil
	}
	file, err := os.Open(arg)
	if err != nil {
		return nil, nil, err
	}
	return file, func() { _ = file.Close() }, nil // it was only read
}

// Name returns what messages call the input that an argument stands for.
func (Streams) Name(arg string) string {
	if arg == "-" {
		return "standard input"
	}
	return arg
}

// AddChoice adds the flags that choose among the images of a command's FILE.
func AddChoice(set *pflag.FlagSet) {
	set.String("arch", "", "read the GPU images of architecture `NAME`, such as sm_90 or gfx90a")
	set.Uint("image", 0, "read only GPU image `N`, as 'dwarfgen list' numbers them")
}

// AddImages is [AddChoice] for a command that also reads the images' debug files.
func AddImages(set *pflag.FlagSet) {
	AddChoice(set)
	set.StringArray("debug-dir", nil, "look in `DIR` too for separate debug files and split units (repeatable)")
}

// OpenBinary opens a command's FILE, which is a path, a ROCm URI or a stream, with
// the images that the flags in set choose. The caller closes it.
func OpenBinary(set *pflag.FlagSet, arg string, streams Streams, options query.Options) (*query.Binary, error) {
	options.Arch, _ = set.GetString("arch") // a command may lack these flags
	options.DebugDirs, _ = set.GetStringArray("debug-dir")
	number, _ := set.GetUint("image")
	if set.Changed("image") && number == 0 {
		return nil, WrongCallf("--image 0: images are numbered from 1")
	}
	options.Image = int(min(number, math.MaxInt32))
	if r := streams[arg]; r != nil {
		return query.Read(r, streams.Name(arg), options)
	}
	return query.Open(arg, options)
}

// Lookup holds the flags that say what the queries of lookup mean, and how names are spelled.
type Lookup struct {
	LoadBias    uint64
	AddressMask target.AddressMask
	Demangle    bool
}

// Register adds the flags to set, with those of [AddImages].
func (l *Lookup) Register(set *pflag.FlagSet) {
	set.BoolVar(&l.Demangle, "demangle", false, "print qualified, demangled names")
	set.Var((*number)(&l.LoadBias), "load-bias", "what was added to the file's addresses when it was loaded")
	set.Var((*number)(&l.AddressMask), "address-mask", "the bits that the process's addresses use; the others tag an address space")
	AddImages(set)
}

// number is a flag that holds a number written as in a query.
type number uint64

func (n *number) String() string { return strconv.FormatUint(uint64(*n), 10) }
func (n *number) Type() string   { return "number" }

func (n *number) Set(text string) error {
	value, err := spell.ParseNumber(text)
	*n = number(value)
	return err
}

// Allowed holds the checks whose findings verify only counts.
type Allowed []string

// Register adds --allow to set, with the flags of [AddImages].
func (a *Allowed) Register(set *pflag.FlagSet) {
	set.StringSliceVar((*[]string)(a), "allow", nil, "only count the findings of `CHECK`, and pass; may be repeated")
	AddImages(set)
}

// Check fails for a name that is no check's.
func (a Allowed) Check() error {
	for _, name := range a {
		if checks := inspect.Checks(); !slices.Contains(checks, name) {
			return WrongCallf("--allow: there is no check %q; want one of %s", name, strings.Join(checks, ", "))
		}
	}
	return nil
}
