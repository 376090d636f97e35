package elfpack

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/internal/arch"
)

const compileFirst = "compile it to a binary first"

// otherFormats lists what is mistaken for an ELF file.
var otherFormats = slices.Concat(vendorWrappers(), []arch.Wrapper{
	{Magic: "!<arch>\n", What: "an archive (a static library, or a fat binary from ocloc)", Fix: arch.Extract},
	{Magic: "!<thin>\n", What: "a thin archive", Fix: "name one of its members"},
	{Magic: "\x10\xff\x10\xad", Sections: []string{".llvm.offloading"}, What: "a fat binary (an LLVM offload binary)", Fix: arch.Extract},
	{Magic: "\x03\x02\x23\x07", What: "a SPIR-V module", Fix: compileFirst},
	{Magic: "\x07\x23\x02\x03", What: "a SPIR-V module", Fix: compileFirst},
	{Magic: "BC\xc0\xde", What: "LLVM bitcode", Fix: compileFirst},
	{Magic: "\x1f\x8b", What: "gzip data", Fix: "decompress it first"},
	{Magic: "\x28\xb5\x2f\xfd", What: "zstd data", Fix: "decompress it first"},
	{Magic: "PK\x03\x04", What: "a zip archive", Fix: "take out a member"},
	{Magic: "\xcf\xfa\xed\xfe", What: "a Mach-O file"},
	{Magic: "\xce\xfa\xed\xfe", What: "a Mach-O file"},
	{Magic: "\xca\xfe\xba\xbe", What: "a Mach-O fat binary"},
	{Magic: "MZ", What: "a Windows PE file"},
	{Magic: "\x00asm", What: "a WebAssembly module"},
	{Magic: "{", What: "JSON text"},
})

func vendorWrappers() (all []arch.Wrapper) {
	for _, t := range targets {
		all = append(all, arch.Ref(t).Spec().Container.Wrappers...)
	}
	return all
}

func describe(w arch.Wrapper) string {
	if w.Fix == "" {
		return w.What
	}
	return w.What + "; " + w.Fix
}

// describeOther says what a file is, given first bytes that are not ELF's.
func describeOther(start string) string {
	if start == "" {
		return "it is empty"
	}
	for _, w := range otherFormats {
		if strings.HasPrefix(start, w.Magic) {
			return "it is " + describe(w)
		}
	}
	const shown = 16
	return fmt.Sprintf("it begins with %q, not with ELF's magic number", start[:min(len(start), shown)])
}

// CheckNotHost fails for a host file that carries GPU code in a fat binary.
// Debug information cannot be attached in there, so the error says how to take it out.
func (f *File) CheckNotHost() error {
	for _, w := range otherFormats {
		for _, s := range f.sections {
			if hasAnyPrefix(s.Name, w.Sections) {
				return fmt.Errorf("section %q holds %s", s.Name, describe(w))
			}
		}
	}
	return nil
}

// wrapperHint ends an error message when the file carries its kernels in
// another format.
func (f *File) wrapperHint() string {
	if err := f.CheckNotHost(); err != nil {
		return fmt.Sprintf(" (%v)", err)
	}
	return ""
}
