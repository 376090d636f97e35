package flags

import (
	"errors"

	"github.com/spf13/pflag"

	"github.com/dwarfgen/dwarfgen/description"
)

// DWARFVersions are the words of --dwarf.
var DWARFVersions = map[string]int{"4": 4, "5": 5}

// Emit holds those flags of emit that name no file.
type Emit struct {
	layout          Layout
	dwarf           string
	linesOnly, keep bool
	prefixes        Prefixes
}

// Register adds the flags to set.
func (e *Emit) Register(set *pflag.FlagSet) {
	set.BoolVar(&e.linesOnly, "lines-only", false, "leave out types, variables, blocks and call frames")
	set.BoolVar(&e.keep, "keep", false, "with --attach, keep what the binary says of the other functions, or the text's own lines")
	AddWord(set, &e.dwarf, "dwarf", DWARFVersions, "the DWARF version (default: 5 for AMD and x86-64, else 4)")
	e.prefixes.Register(set)
	e.layout.Register(set, "exec, or with --attach the binary's own")
}

// Options checks the flags. The layout is nil unless a flag asks for one, so
// that a binary keeps its own.
func (e *Emit) Options(attaching bool) (o description.Options, err error) {
	o = description.Options{LinesOnly: e.linesOnly, Keep: e.keep, Prefixes: e.prefixes}
	if e.keep && !attaching {
		return o, WrongCallf("--keep needs --attach")
	}
	if o.DWARF, err = ParseWord("dwarf", e.dwarf, DWARFVersions); err != nil || !e.layout.given() {
		return o, err
	}
	layout, err := e.layout.Options()
	if attaching {
		e.layout.KeepProgramHeader(&layout)
	}
	o.Layout = &layout
	return o, err
}

// Prefixes collects the values of --prefix-map.
type Prefixes []description.Prefix

// Register adds the flag to set.
func (p *Prefixes) Register(set *pflag.FlagSet) {
	set.Func("prefix-map", "respell a directory in source paths, as `OLD=NEW`; may be repeated, and the last match wins", func(value string) error {
		// Either directory may hold "=", so each way to split the value is a prefix.
		// Only whole names match, so no path matches two of them.
		before := len(*p)
		for i := 1; i < len(value); i++ {
			if value[i] == '=' {
				*p = append(*p, description.Prefix{Old: value[:i], New: value[i+1:]})
			}
		}
		if len(*p) == before {
			return errors.New("want OLD=NEW")
		}
		return nil
	})
}
