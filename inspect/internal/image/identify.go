package image

import (
	"bytes"
	"errors"
	"strings"

	"github.com/dwarfgen/dwarfgen/elfpack"
	"github.com/dwarfgen/dwarfgen/inspect/internal/fault"
	"github.com/dwarfgen/dwarfgen/target"
)

// identify has elfpack find the target. It names a fat binary or an archive for
// what it is, and bounds the section names, which debug/elf would copy without limit.
func identify(raw []byte) (target.Target, error) {
	var t target.Target
	file, err := elfpack.Read(bytes.NewReader(raw), int64(len(raw)))
	if err == nil {
		t, err = file.Target()
	}
	switch {
	case errors.Is(err, elfpack.ErrLimit):
		return t, fault.Whole(fault.Limit, "%s", strings.TrimPrefix(err.Error(), elfpack.ErrLimit.Error()+": "))
	case err != nil:
		return t, fault.Whole(fault.ELF, "%v", err)
	}
	return t, nil
}
