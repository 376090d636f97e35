// Package filetype recognises a file by its first bytes, and a section of a host
// file by its name. It holds the one table of magic numbers, and reads no format.
package filetype

import (
	"bytes"
	"debug/elf"
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/internal/lazy"
)

// Type is a format of file.
type Type struct {
	What string // such as "a CUDA fat binary"
	Fix  string // how to get an ELF file out of it, if there is a way
	// HasImages is set for ELF and the containers, which package container reads.
	HasImages bool

	magics   []string
	sections []string // prefixes of the names of the sections in which a host file keeps it
}

// BundleMagic starts a Clang offload bundle, and the name of a section that is one entry of a bundle.
const BundleMagic = "__CLANG_OFFLOAD_BUNDLE__"

// HeadBytes is how much of a file [Of] should be given: PTX starts with comments.
const HeadBytes = 1024

const (
	extract    = "take its images out with dwarfgen list --extract DIR FILE"
	compile    = "compile it to a binary first"
	decompress = "decompress it first"
)

// The types that some package reads.
var (
	ELF              = &Type{What: "an ELF file", HasImages: true, magics: []string{elf.ELFMAG}}
	Fatbin           = container("a CUDA fat binary", extract, "\x50\xed\x55\xba", ".nv_fatbin", "__nv_relfatbin")
	Bundle           = container("a fat binary (a Clang offload bundle)", extract, BundleMagic, ".hip_fatbin", BundleMagic)
	CompressedBundle = container("a fat binary (a compressed Clang offload bundle)", extract, "CCOB")
	OffloadBinary    = container("a fat binary (an LLVM offload binary)", extract, "\x10\xff\x10\xad", ".llvm.offloading")
	Archive          = container("an archive (a static library, or a fat binary from ocloc)", extract, "!<arch>\n")
	Kpack            = container("a kpack archive of ROCm's", extract, "KPAK", ".rocm_kpack_ref")
	PatchTokens      = container("an Intel patch-token binary", "build a ZeBin with ocloc --format zebin", "CTNI", "Intel(R) OpenCL Device Binary")

	SPIRV   = plain("a SPIR-V module", compile, "\x03\x02\x23\x07", "\x07\x23\x02\x03")
	Bitcode = plain("LLVM bitcode", compile, "BC\xc0\xde")
	Gzip    = plain("gzip data", decompress, "\x1f\x8b")
	Zstd    = plain("zstd data", decompress, "\x28\xb5\x2f\xfd", "\x50\x2a\x4d\x18") // pzstd starts with a skippable frame
	Tar     = plain("a tar archive", "unpack it first")
	PTX     = plain("PTX text", "assemble it with ptxas")
	JSON    = plain("JSON text", "")
	Unknown = plain("of no known format", "")
)

// types adds to those what is only mistaken for an ELF file.
var types = []*Type{
	ELF, Fatbin, Bundle, CompressedBundle, OffloadBinary, Archive, Kpack, PatchTokens, SPIRV, Bitcode, Gzip, Zstd,
	plain("a thin archive", "name one of its members", "!<thin>\n"),
	plain("xz data", decompress, "\xfd7zXZ\x00"),
	plain("bzip2 data", decompress, "BZh91AY&SY"),
	plain("a zip archive", "take out a member", "PK\x03\x04"),
	plain("a Mach-O file", "", "\xcf\xfa\xed\xfe", "\xce\xfa\xed\xfe"),
	plain("a Mach-O fat binary", "", "\xca\xfe\xba\xbe"),
	plain("a Windows PE file", "", "MZ"),
	plain("a WebAssembly module", "", "\x00asm"),
}

func container(what, fix, magic string, sections ...string) *Type {
	return &Type{What: what, Fix: fix, HasImages: true, magics: []string{magic}, sections: sections}
}

func plain(what, fix string, magics ...string) *Type {
	return &Type{What: what, Fix: fix, magics: magics}
}

// ptxStart matches the .version that PTX starts with, after any comments. Its number may still
// be a placeholder. The directive of that name in assembly takes a string.
var ptxStart = lazy.Regexp(`^(?:\s|(?://|#)[^\r\n]*[\r\n]|/\*(?s:.*?)\*/)*\.version\s+[^\s"]`)

// Of returns the type of a file that starts with the given bytes. It is never nil.
func Of(start []byte) *Type {
	isMagic := func(magic string) bool { return bytes.HasPrefix(start, []byte(magic)) }
	for _, t := range types {
		if slices.ContainsFunc(t.magics, isMagic) {
			return t
		}
	}
	const tarMagicAt = 257
	if bytes.HasPrefix(start[min(len(start), tarMagicAt):], []byte("ustar")) {
		return Tar
	}
	if ptxStart().Match(start) {
		return PTX
	}
	// JSON may follow white space, a byte-order mark and the zeros of UTF-16.
	first := slices.IndexFunc(start, func(b byte) bool { return !slices.Contains([]byte(" \t\r\n\x00\xef\xbb\xbf\xfe\xff"), b) })
	if first >= 0 && start[first] == '{' {
		return JSON
	}
	return Unknown
}

// OfSection returns the type of GPU code that a section of a host file holds, or nil for none.
func OfSection(name string) *Type {
	for _, t := range types {
		if slices.ContainsFunc(t.sections, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
			return t
		}
	}
	return nil
}

// String says what the type is, and what to do with it.
func (t *Type) String() string { return strings.TrimSuffix(t.What+"; "+t.Fix, "; ") }
