package dump

import "github.com/dwarfgen/dwarfgen/inspect"

func (d *Dump) CodeAt(pc uint64) (*inspect.File, uint64, error) { return d.codeAt(pc) }
