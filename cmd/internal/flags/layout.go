package flags

import (
	"debug/elf"
	"strings"

	"github.com/spf13/pflag"

	"github.com/dwarfgen/dwarfgen/elfpack"
	"github.com/dwarfgen/dwarfgen/elfpack/zstd"
	"github.com/dwarfgen/dwarfgen/internal/spell"
)

// Layout holds the flags of every command that lays out an ELF file.
type Layout struct {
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

// Register adds --type, --base, --program-header, --compress and --build-id to set.
// defaultType says in the help what happens without --type.
func (l *Layout) Register(set *pflag.FlagSet, defaultType string) {
	AddWord(set, &l.typ, "type", fileTypes, "whether addresses are fixed or left to relocations (default: "+defaultType+")")
	AddWord(set, &l.programHeader, "program-header", programHeaders, "a segment per loaded section, one over the file, or none; a linked file keeps its own (default: code)")
	AddWord(set, &l.compress, "compress", compressions, "how the debug sections are compressed")
	set.BoolVar(&l.buildID, "build-id", false, "add a GNU build id that depends only on the content")
	set.StringArrayVar(&l.bases, "base", nil, "load address of the code, or of one kernel, as `[KERNEL=]ADDR`; may be repeated, and implies --type exec")
}

// given reports whether any of the flags was used.
func (l *Layout) given() bool {
	return l.typ != "" || l.programHeader != "" || l.compress != "" || len(l.bases) > 0 || l.buildID
}

// Options returns what the flags ask for. Type is 0 without --type or --base.
func (l *Layout) Options() (o elfpack.Options, err error) {
	if o.Type, err = ParseWord("type", l.typ, fileTypes); err != nil {
		return o, err
	}
	if o.ProgramHeader, err = ParseWord("program-header", l.programHeader, programHeaders); err != nil {
		return o, err
	}
	if o.Compression, err = ParseWord("compress", l.compress, compressions); err != nil {
		return o, err
	}
	if len(l.bases) > 0 {
		if o.Type == elf.ET_REL {
			return o, WrongCallf("--base needs --type exec: a relocatable file has no addresses")
		}
		o.Type = elf.ET_EXEC
	}
	o.BuildID = l.buildID
	o.Base, o.KernelBases, err = parseBases(l.bases)
	return o, err
}

// KeepProgramHeader leaves a binary's segments as its driver expects them,
// unless a flag asks for others.
func (l *Layout) KeepProgramHeader(o *elfpack.Options) {
	if l.programHeader == "" && o.Type != elf.ET_EXEC {
		o.ProgramHeader = elfpack.ProgramHeaderKeep
	}
}

func parseBases(values []string) (base uint64, byKernel map[string]uint64, err error) {
	byKernel = map[string]uint64{}
	for _, value := range values {
		split := strings.LastIndexByte(value, '=')
		kernel, number := value[:max(split, 0)], value[split+1:]
		address, err := spell.ParseNumber(number)
		if err != nil || split == 0 {
			return 0, nil, WrongCallf("--base %q: want ADDR or KERNEL=ADDR, with a decimal or 0x address of at most 64 bits", value)
		}
		if _, repeated := byKernel[kernel]; repeated {
			return 0, nil, WrongCallf("--base %q: that address was already given", value)
		}
		byKernel[kernel] = address
	}
	base = byKernel[""]
	delete(byKernel, "")
	return base, byKernel, nil
}
