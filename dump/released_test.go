package dump_test

import (
	"github.com/dwarfgen/dwarfgen/dump"
	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/target"
)

// Some types that the manual shows are aliases of internal ones, which .ci/apidiff
// cannot follow. This file stops compiling if they no longer fit a released program.
var (
	_ = inspect.Snapshot{
		Target: target.AMDGPU, LoadBias: uint64(0), Kernel: "", Lanes: int(0), Registers: map[string][]byte{},
		Memory: []inspect.Region{{Space: target.Global, Lane: int(0), Address: uint64(0), Data: []byte{}}},
	}
	_ = inspect.Register{Name: "", Bytes: int(0), PerLane: false}
	_ = inspect.Value{Kind: inspect.KindSigned, Name: "", Err: error(nil), Bytes: []byte{}, Text: "", Parts: []inspect.Value{}, Omitted: uint64(0)}
	_ = inspect.Object{Name: "", Type: "", Parameter: false}

	_ interface {
		Part(i uint64) inspect.Object
		Read(parts int, lanes ...int) []inspect.Value
	} = inspect.Object{}
	_ interface{ Stopped() inspect.Stopped } = &dump.Wave{}

	_ func([]*dump.Wave) [][]*dump.Wave = dump.Group
	_                                   = dump.Dump{Waves: []*dump.Wave{}}
	_ interface {
		Variables() []inspect.Object
		Find(path string) (inspect.Object, error)
	} = &inspect.StackFrame{}
)
