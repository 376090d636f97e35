package dump

import (
	"fmt"
	"io"
)

func (d *Dump) readCUDACore(*io.SectionReader) error {
	return fmt.Errorf("%w: CUDA's core dumps are not read", ErrNotDump)
}
