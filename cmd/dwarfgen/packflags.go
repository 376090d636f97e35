package main

import (
	"debug/elf"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dwarfgen/dwarfgen/description"
	"github.com/dwarfgen/dwarfgen/elfpack"
	"github.com/dwarfgen/dwarfgen/elfpack/zstd"
)

// packFlags are the flags of every command that lays out an ELF file.
type packFlags struct {
	typ, programHeader, compress string
	bases                        []string
	buildID                      bool
}

var (
	fileTypes      = map[string]elf.Type{"exec": elf.ET_EXEC, "rel": elf.ET_REL}
	programHeaders = map[string]elfpack.ProgramHeader{
		"code": elfpack.ProgramHeaderCode, "file": elfpack.ProgramHeaderFile, "none": elfpack.ProgramHeaderNone,
	}
	compressions = map[string]elfpack.Compression{"zlib": elfpack.Zlib, "zstd": zstd.Compression, "none": elfpack.Uncompressed}
)

// register adds --type, --base, --program-header, --compress and --build-id to cmd.
// defaultType says in the help what happens without --type.
func (p *packFlags) register(cmd *cobra.Command, defaultType string) {
	wordFlag(cmd, &p.typ, "type", fileTypes, "whether addresses are fixed or left to relocations (default: "+defaultType+")")
	wordFlag(cmd, &p.programHeader, "program-header", programHeaders, "a segment per loaded section, one over the file, or none; a linked file keeps its own (default: code)")
	wordFlag(cmd, &p.compress, "compress", compressions, "how the debug sections are compressed")
	cmd.Flags().BoolVar(&p.buildID, "build-id", false, "add a GNU build id that depends only on the content")
	cmd.Flags().StringArrayVar(&p.bases, "base", nil, "load address of the code, or of one kernel, as `[KERNEL=]ADDR`; may be repeated, and implies --type exec")
}

// given reports whether any of the flags was used.
func (p *packFlags) given() bool {
	return p.typ != "" || p.programHeader != "" || p.compress != "" || len(p.bases) > 0 || p.buildID
}

// options returns what the flags ask for. Type is 0 without --type or --base.
func (p *packFlags) options() (o elfpack.Options, err error) {
	if o.Type, err = parseWord("type", p.typ, fileTypes); err != nil {
		return o, err
	}
	if o.ProgramHeader, err = parseWord("program-header", p.programHeader, programHeaders); err != nil {
		return o, err
	}
	if o.Compression, err = parseWord("compress", p.compress, compressions); err != nil {
		return o, err
	}
	if len(p.bases) > 0 {
		if o.Type == elf.ET_REL {
			return o, wrongCallf("--base needs --type exec: a relocatable file has no addresses")
		}
		o.Type = elf.ET_EXEC
	}
	o.BuildID = p.buildID
	o.Base, o.KernelBases, err = parseBases(p.bases)
	return o, err
}

func parseBases(values []string) (base uint64, byKernel map[string]uint64, err error) {
	byKernel = map[string]uint64{}
	for _, value := range values {
		split := strings.LastIndexByte(value, '=')
		kernel, number := value[:max(split, 0)], value[split+1:]
		address, err := parseNumber(number)
		if err != nil || split == 0 {
			return 0, nil, wrongCallf("--base %q: want ADDR or KERNEL=ADDR, with a decimal or 0x address of at most 64 bits", value)
		}
		if _, repeated := byKernel[kernel]; repeated {
			return 0, nil, wrongCallf("--base %q: that address was already given", value)
		}
		byKernel[kernel] = address
	}
	base = byKernel[""]
	delete(byKernel, "")
	return base, byKernel, nil
}

// prefixFlag collects the values of --prefix-map.
type prefixFlag []description.Prefix

func (p *prefixFlag) register(cmd *cobra.Command) {
	cmd.Flags().Func("prefix-map", "respell a directory in source paths, as `OLD=NEW`; may be repeated, and the last match wins", func(value string) error {
		old, replacement, found := strings.Cut(value, "=")
		if !found || old == "" {
			return errors.New("want OLD=NEW")
		}
		*p = append(*p, description.Prefix{Old: old, New: replacement})
		return nil
	})
}

// word is a string flag that shows its choices in the help.
type word struct {
	value   *string
	choices []string
}

func (w word) String() string { return *w.value }
func (w word) Type() string   { return strings.Join(w.choices, "|") }

func (w word) Set(value string) error {
	*w.value = value
	return nil
}

// wordFlag adds a flag whose value is one of the keys of words.
func wordFlag[T any](cmd *cobra.Command, value *string, name string, words map[string]T, usage string) {
	choices := slices.Sorted(maps.Keys(words))
	cmd.Flags().Var(word{value, choices}, name, usage)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)))
}

// parseWord returns the meaning of a wordFlag's value, or zero if it is empty.
func parseWord[T any](name, value string, words map[string]T) (T, error) {
	meaning, ok := words[strings.ToLower(value)]
	if !ok && value != "" {
		return meaning, wrongCallf("--%s %q: want one of %s", name, value, strings.Join(slices.Sorted(maps.Keys(words)), ", "))
	}
	return meaning, nil
}
