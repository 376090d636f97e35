package target

import (
	"fmt"
	"strings"

	"github.com/dwarfgen/dwarfgen/internal/arch"
)

// Space is an address space, named by what it is for. Each target numbers
// them in its own way.
type Space arch.Space

// The address spaces.
const (
	// DefaultSpace is the target's ordinary memory.
	DefaultSpace = Space(arch.SpaceDefault)
	// Global is device memory that every thread sees.
	Global = Space(arch.SpaceGlobal)
	// Generic is the flat space whose addresses may lead into the others.
	Generic = Space(arch.SpaceGeneric)
	// Constant is read-only device memory.
	Constant = Space(arch.SpaceConstant)
	// Shared is a workgroup's memory: OpenCL's local, AMD's LDS, Intel's SLM.
	Shared = Space(arch.SpaceShared)
	// Private is each lane's own memory: AMD's scratch, NVIDIA's local.
	Private = Space(arch.SpacePrivate)
	// Param holds a kernel's parameters on NVIDIA.
	Param = Space(arch.SpaceParam)
	// Region is AMD's GDS.
	Region = Space(arch.SpaceRegion)
	// PrivateWave is AMD's scratch as a wave sees it, with lanes interleaved.
	PrivateWave = Space(arch.SpacePrivateWave)
)

var spaceNames = [...]string{"default", "global", "generic", "constant", "shared", "private", "param", "region", "private_wave"}

// String returns a name that [Target.ParseSpace] accepts wherever the space exists.
func (s Space) String() string {
	if int(s) < len(spaceNames) {
		return spaceNames[s]
	}
	return fmt.Sprintf("space(%d)", uint8(s))
}

// ParseSpace reads the name of one of t's address spaces, in any letter case.
// It takes the names of [Space.String] and the vendor's own: "local" is
// [Private] on NVIDIA and [Shared] elsewhere.
func (t Target) ParseSpace(name string) (Space, error) {
	if strings.EqualFold(name, DefaultSpace.String()) {
		return DefaultSpace, nil
	}
	var names []string
	for _, info := range t.spec().Spaces {
		for _, known := range info.Names {
			if strings.EqualFold(known, name) {
				return Space(info.Space), nil
			}
		}
		names = append(names, info.Names...)
	}
	return 0, fmt.Errorf("%w address space %q: %s has %s", ErrUnknown, name, t, strings.Join(names, ", "))
}
