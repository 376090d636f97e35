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
	if !isSplitOff {
		f.warnOfOtherCode(debug)
		return nil
	}
	// Attaching renews an id, so the ids of a binary with debug information say nothing of its code.
	if f.hasDebugInformation() {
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
	checksum := crc32.NewIEEE()
	if _, err := io.Copy(checksum, debug.source.Open(0, debug.source.Size)); err != nil {
		return elffile.Unexpected(err)
	}
	if checksum.Sum32() != link.CRC {
		return fmt.Errorf("%s: its CRC is %#08x, and the binary's link has %#08x", another, checksum.Sum32(), link.CRC)
	}
	return nil
}

// warnOfOtherCode compares the kernels of two cubins or ZeBins, whose bytes do not depend on where they lie.
func (f *File) warnOfOtherCode(debug *File) {
	c := f.container()
	if len(f.sections) == 0 || !c.SectionPerKernel || debug.sectionNamed(c.DriverSection) == 0 || !debug.isMovable() || !f.isMovable() {
		return
	}
	var differing []string
	for _, s := range debug.sections {
		own := f.sections[f.sectionNamed(s.Name)]
		if !s.isCode() || own.Name != s.Name || own.Size != s.Size { // another size is reported as such
			continue
		}
		a, errA := f.contents(own)
		b, errB := debug.contents(s)
		if errA == nil && errB == nil && !bytes.Equal(a, b) {
			differing = append(differing, s.Name)
		}
	}
	if differing != nil {
		f.warnf("the code in %s is not that of the debug file, whose lines hold only if no instruction has moved: see --map", listNames(differing))
	}
}
