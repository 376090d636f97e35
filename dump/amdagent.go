package dump

import "io"

func (d *Dump) readAgentText(io.Reader) error { return ErrNotDump }
