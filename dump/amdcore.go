package dump

import (
	"fmt"
	"io"
)

func (d *Dump) readAMDCore(*io.SectionReader) error {
	return fmt.Errorf("%w: AMD's core files are not read", ErrNotDump)
}
