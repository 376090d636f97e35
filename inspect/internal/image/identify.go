package image

import (
	"bytes"
	"errors"
	"strings"

	"github.com/dwarfgen/dwarfgen/elfpack"
	"github.com/dwarfgen/dwarfgen/internal/defect"
	"github.com/dwarfgen/dwarfgen/internal/elffile"
	"github.com/dwarfgen/dwarfgen/internal/limit"
	"github.com/dwarfgen/dwarfgen/target"
)

// decode has elfpack find the target, since it also names a fat binary or an
// archive for what it is.
func decode(raw []byte) (*elffile.File, target.Target, error) {
	model, err := elfpack.Read(bytes.NewReader(raw), int64(len(raw)))
	if err != nil {
		return nil, target.Target{}, err
	}
	t, err := model.Target()
	if err != nil {
		return nil, t, err
	}
	file, err := elffile.Parse(raw)
	return file, t, err
}

// asFault gives an error of the ELF decoder its kind. It keeps nil.
func asFault(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, limit.Err):
		return defect.Whole(defect.Limit, "%s", strings.TrimPrefix(err.Error(), limit.Err.Error()+": "))
	}
	return defect.Whole(defect.ELF, "%v", err)
}
