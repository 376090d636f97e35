package elfpack

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/elffile"
)

// checkSameBuild refuses a debug file that was split off another build, and warns
// of one that is a binary with other code. Kernels' names and sizes cannot tell that.
func (f *File) checkSameBuild(debug *File) error {
	if f.source == nil || debug.source == nil {
		return nil
	}
	isSplitOff := slices.ContainsFunc(debug.sections, func(s *section) bool { return s.isCode() && s.IsNoBits() })
	differing, isSame := f.compareCode(debug.withCode())
	if differing != nil {
		f.warnf("the code in %s is not that of the debug file, whose lines hold only if no instruction has moved: see --map", listNames(differing))
	}
	// Attaching renews an id, so the ids of a binary with debug information say nothing of its code.
	if !isSplitOff || isSame || f.HasDebugInformation() {
		return nil
	}
	const another = "the debug file was split off another build"
	own, err := f.source.BuildID()
	other, otherErr := debug.source.BuildID()
	link, linkErr := f.source.DebugLink()
	switch err := errors.Join(err, otherErr, linkErr); {
	case err != nil:
		return err
	case own != nil && other != nil && !bytes.Equal(own, other):
		return fmt.Errorf("%s: its build id is %x, and the binary's is %x", another, other, own)
	case own != nil && other != nil || link.Name == "":
		return nil
	}
	sum, err := debug.checksum()
	if err == nil && sum != link.CRC {
		return fmt.Errorf("%s: its CRC is %#08x, and the binary's link has %#08x", another, sum, link.CRC)
	}
	return err
}

// checksum returns the CRC that a debug link to the file's source has.
func (f *File) checksum() (uint32, error) {
	sum := crc32.NewIEEE()
	_, err := io.Copy(sum, f.source.Open(0, f.source.Size))
	if err != nil {
		return 0, elffile.Unexpected(err)
	}
	return sum.Sum32(), nil
}

// isSameLink reports whether another file came from the same run of a linker, by its build id or by the debug link.
func (f *File) isSameLink(other *File) bool {
	if f.source == nil || other.source == nil {
		return false
	}
	own, _ := f.source.BuildID() // a damaged id says nothing
	id, _ := other.source.BuildID()
	liesElsewhere := func(s *section) bool {
		twin := f.sections[f.sectionNamed(s.Name)]
		return s.isCode() && (twin.Addr != s.Addr || twin.Size != s.Size)
	}
	return !slices.ContainsFunc(other.sections, liesElsewhere) && (own != nil && bytes.Equal(own, id) || f.linksTo(other))
}

// linksTo reports whether the file's debug link was made for another file.
func (f *File) linksTo(debug *File) bool {
	if f.source == nil || debug.source == nil {
		return false
	}
	link, linkErr := f.source.DebugLink()
	sum, err := debug.checksum()
	return linkErr == nil && err == nil && link.Name != "" && sum == link.CRC
}

// compareCode names the code sections whose bytes differ in another binary, and reports whether
// all are the same. It leaves out one of another size, which is reported by its kernels' names.
func (f *File) compareCode(other *File) (differing []string, isSame bool) {
	// A debug ELF from New need not hold the real code, and linking changes some bytes.
	mark := f.container().DriverSection
	if len(f.sections) == 0 || other.isMovable() != f.isMovable() || other.sectionNamed(recordName) != 0 || mark != "" && other.sectionNamed(mark) == 0 {
		return nil, false
	}
	isSame = true
	for i, s := range other.sections {
		if !s.isCode() || other.sectionNamed(s.Name) != i {
			continue
		}
		own := f.sections[f.sectionNamed(s.Name)]
		if own.FileSize() != s.Size || s.IsNoBits() {
			isSame = false
			continue
		}
		a, errA := f.contents(own)
		b, errB := other.contents(s)
		isEqual := errA == nil && errB == nil && bytes.Equal(a, b)
		if !isEqual && len(bytes.TrimLeft(b, "\x00")) > 0 {
			differing = append(differing, s.Name)
		}
		isSame = isSame && isEqual
	}
	return differing, isSame
}
