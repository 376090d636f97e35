package inspect

import (
	"cmp"
	"io"
	"math"

	"github.com/dwarfgen/dwarfgen/inspect/internal/snapshot"
	"github.com/dwarfgen/dwarfgen/inspect/internal/wave"
	"github.com/dwarfgen/dwarfgen/target"
)

// Snapshot is what was saved of a stopped wave. Its fields are:
//
//	Target    target.Target     // with the wave's processor; zero means the file's target
//	LoadBias  uint64            // what was added to the file's addresses when it was loaded
//	Kernel    string            // needed only where the file's kernels share addresses
//	Lanes     int               // in the wave; 0 leaves that to the file
//	Registers map[string][]byte // as [State] names and lays them out
//	Memory    []Region          // where regions overlap, the later one counts
type Snapshot = snapshot.Snapshot

// Region is the Data at an Address in a Space. In a space that each lane has its own of, Lane says whose it is.
type Region = snapshot.Region

// EveryLane is the lane of a [Region] that is the same for all lanes.
const EveryLane = snapshot.EveryLane

// ErrSnapshot is wrapped by the error for a snapshot that cannot be read, or
// does not fit the file that it is explained with.
var ErrSnapshot = snapshot.Err

// ReadSnapshot reads the JSON form of a snapshot of one of t's waves. An error
// in the text gives its line and column.
func ReadSnapshot(r io.Reader, t target.Target) (*Snapshot, error) { return snapshot.Read(r, t) }

// SnapshotOfRecord reads an AMD context-save record into a snapshot, which
// shares memory with it. The target must have a processor.
func SnapshotOfRecord(t target.Target, data []byte, shape target.RecordShape) (*Snapshot, error) {
	return snapshot.OfRecord(t, data, shape)
}

// ExplainOptions are the choices of [File.Explain]. The zero value is the usual one.
type ExplainOptions struct {
	// Lanes are those to evaluate. The default is the active ones.
	Lanes      []int
	Convention target.TrapConvention
	// AddressMask, if not 0, says that addresses in the snapshot may carry their
	// space's tag, and makes pointers print with theirs.
	AddressMask target.AddressMask
}

// Explain works out from a snapshot why and where its wave stopped, and
// evaluates the variables there and in each caller. A PC outside the file's code is no
// error: the explanation then has a note and no frames.
func (f *File) Explain(s *Snapshot, options ExplainOptions) (*Explanation, error) {
	w, err := f.Stopped(s, options)
	if err != nil {
		return nil, err
	}
	lanes := options.Lanes
	if len(lanes) == 0 && w.Active() == nil {
		lanes = wave.LanesIn(math.MaxUint64, cmp.Or(w.Lanes, snapshot.ListedLanes(s, w.Target)))
	}
	return w.Explain(lanes...)
}

// Stopped returns the wave that a snapshot is of. It does not use the options' lanes.
func (f *File) Stopped(s *Snapshot, options ExplainOptions) (Stopped, error) {
	w, err := snapshot.Stopped(f.binary, s, options.Convention, options.AddressMask)
	if err != nil {
		return Stopped{}, err
	}
	_, bias, _ := w.Code(w.PC)
	return Stopped{
		Stop: w.Stop, Target: w.Target, State: w.State, Lanes: w.Lanes, Kernel: w.Kernel, AddressMask: w.AddressMask, Notes: w.Notes,
		Code: func(uint64) (*File, uint64, error) { return f, bias, nil },
	}, nil
}
