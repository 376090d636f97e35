package flags

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/dwarfgen/dwarfgen/dump"
	"github.com/dwarfgen/dwarfgen/explain"
	"github.com/dwarfgen/dwarfgen/internal/crash"
	"github.com/dwarfgen/dwarfgen/internal/filetype"
	"github.com/dwarfgen/dwarfgen/internal/input"
	"github.com/dwarfgen/dwarfgen/internal/spell"
	"github.com/dwarfgen/dwarfgen/query"
	"github.com/dwarfgen/dwarfgen/target"
)

var trapConventions = map[string]target.TrapConvention{"current": target.CurrentTraps, "2018": target.Traps2018}

const recordKeys = "lanes, vgprs, agprs, shared-vgprs, sgprs, lds"

// Explain holds the flags that say how to read a crash, and which of its waves to show.
type Explain struct {
	explain.Options
	Choice explain.Choice

	set    *pflag.FlagSet
	traps  string
	record map[string]int
}

// Register adds the flags to set.
func (x *Explain) Register(set *pflag.FlagSet) {
	x.set = set
	set.BoolVar(&x.Demangle, "demangle", false, "print functions' full names, demangled")
	set.BoolVar(&x.Choice.All, "all", false, "explain every group of waves in full, and not only the first")
	set.Func("wave", "show only the dump's wave `N`, counting from 0", func(text string) error {
		n, err := strconv.Atoi(text)
		x.Choice.Wave = &n
		return err
	})
	set.Func("block", "show only the waves of the block or workgroup `X,Y,Z`", indexSetter(&x.Choice.Block))
	set.Func("thread", "show only the thread `X,Y,Z` of its block", indexSetter(&x.Choice.Thread))
	set.IntSliceVar(&x.Choice.Lanes, "lane", nil, "show only lane `N`; may be repeated (default: the active lanes)")
	set.StringVar(&x.Processor, "processor", "", "the wave ran on `NAME`, such as gfx90a (default: that of FILE)")
	set.StringVar(&x.Kernel, "kernel", "", "the PC is in kernel `NAME`, where kernels share addresses (default: the snapshot's)")
	set.Func("load-bias", "the `number` that was added to the file's addresses when it was loaded (default: the snapshot's)", func(text string) error {
		n, err := spell.ParseNumber(text)
		x.LoadBias = &n
		return err
	})
	set.Func("address-mask", "the `bits` that the process's addresses use; the others tag an address space", func(text string) error {
		n, err := spell.ParseNumber(text)
		x.AddressMask = target.AddressMask(n)
		return err
	})
	set.StringToIntVar(&x.record, "record", nil, "DUMP is a context-save record with these `KEY=N,...`: "+recordKeys)
	set.Lookup("record").DefValue = ""
	AddWord(set, &x.traps, "traps", trapConventions, "which AMD trap handler gave the trap ids their meaning (default: current)")
}

// indexSetter takes "X", "X,Y" or "X,Y,Z", which may be in parentheses as it is printed.
func indexSetter(to **dump.Index) func(string) error {
	return func(text string) error {
		index := new(dump.Index)
		for i, field := range strings.Split(strings.Trim(text, "()[] "), ",") {
			n, err := strconv.ParseUint(strings.TrimSpace(field), 10, 32)
			if err != nil || i == len(index) {
				return errors.New("expected one to three whole numbers, such as 37 or 2,1,0")
			}
			index[i] = uint32(n)
		}
		*to = index
		return nil
	}
}

// OpenArguments reads the crash that the arguments of explain name, with the flags
// of [AddImages] too. The caller closes it.
func (x *Explain) OpenArguments(args []string, streams Streams, warn func(error)) (c *explain.Crash, err error) {
	switch {
	case len(args) == 0:
		return nil, WrongCallf("want [FILE] DUMP..., and not 0 arguments")
	case len(args) > 1 && args[0] == "-" && slices.Contains(args[1:], "-"):
		return nil, WrongCallf("FILE and DUMP cannot both be standard input")
	}
	if x.Traps, err = ParseWord("traps", x.traps, trapConventions); err != nil {
		return nil, err
	}
	if x.Record, err = recordShape(x.record); err != nil {
		return nil, err
	}
	if streams == nil {
		streams = Streams{}
	}
	if len(args) > 1 && isProgram(args[0], streams) {
		if x.Program, err = OpenBinary(x.set, args[0], streams, query.Options{Warn: warn}); err != nil {
			return nil, err
		}
		args = args[1:]
	}
	x.Streams, x.Warn = streams, warn
	x.DebugDirs, _ = x.set.GetStringArray("debug-dir")
	if c, err = explain.Open(args, x.Options); err != nil {
		return nil, err
	}
	if c.IsSnapshot() {
		err = Refuse(x.set, "a snapshot, which is of one wave", "wave", "block", "thread")
	} else {
		err = Refuse(x.set, "a crash dump, which says that itself", "load-bias", "traps", "record")
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// isProgram reports whether the first of several arguments is the program, and not the first
// dump of a job. What can be read only once, such as a pipe, is left in streams with nothing taken from it.
func isProgram(arg string, streams Streams) bool {
	r := streams[arg]
	if r == nil {
		info, err := os.Stat(arg)
		if err != nil || info.IsDir() {
			return err != nil
		}
		file, err := os.Open(arg)
		if err != nil {
			return true
		}
		if info.Mode().IsRegular() {
			defer file.Close() //nolint:errcheck // only read
		} else {
			streams[arg] = file
		}
		r = file
	}
	head, whole := input.Peek(r)
	if streams[arg] != nil {
		streams[arg], whole = whole, bytes.NewReader(head)
	}
	mayBeDump := []*filetype.Type{filetype.ELF, filetype.Gzip, filetype.Zstd, filetype.JSON, filetype.Unknown}
	return !slices.Contains(mayBeDump, filetype.Of(head)) || crash.Identify(whole) == crash.Binary
}

// Refuse returns an error if one of the named flags was given.
func Refuse(set *pflag.FlagSet, input string, names ...string) error {
	if at := slices.IndexFunc(names, set.Changed); at >= 0 {
		return WrongCallf("--%s does not apply to %s", names[at], input)
	}
	return nil
}

// recordShape returns nil if there are no counts.
func recordShape(counts map[string]int) (*target.RecordShape, error) {
	if counts == nil {
		return nil, nil
	}
	var shape target.RecordShape
	fields := map[string]*int{
		"lanes": &shape.Lanes, "vgprs": &shape.VGPRs, "agprs": &shape.AGPRs,
		"shared-vgprs": &shape.SharedVGPRs, "sgprs": &shape.SGPRs, "lds": &shape.LDSBytes,
	}
	for key, count := range counts {
		field := fields[strings.ToLower(key)]
		if field == nil {
			return nil, WrongCallf("--record takes only %s", recordKeys)
		}
		*field = count
	}
	return &shape, nil
}
