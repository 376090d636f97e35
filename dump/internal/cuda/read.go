package cuda

import (
	"bytes"
	"cmp"
	"debug/elf"
	"fmt"
	"math/bits"
	"strings"

	"github.com/dwarfgen/dwarfgen/dump/internal/fault"
	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/crash"
	"github.com/dwarfgen/dwarfgen/internal/limit"
	"github.com/dwarfgen/dwarfgen/target"
)

const maxDevices = 64

// The fields of the entries of an SM, a block and a warp.
const (
	smNumber      = 0
	smException   = 8
	smHasErrorPC  = 12
	smErrorPC     = 16
	smDescription = 40

	blockGrid  = 0
	blockIndex = 8

	warpErrorPC    = 0
	warpNumber     = 8
	warpActive     = 16
	warpBroken     = 20
	warpHasErrorPC = 24
	warpSharedSize = 40
	warpInDriver   = 48
)

// gpu is what the warps of one device share.
type gpu struct {
	name    string // such as "device 0, "
	target  target.Target
	program *fault.Program
}

// gpuOf returns the device of an entry, which is nil if the dump has lost its table.
func (c *core) gpuOf(device entry) *gpu {
	const id, major, minor = 24, 56, 60
	key := [3]uint32{}
	if device != nil {
		key = [3]uint32{device.u32(id), device.u32(major), device.u32(minor)}
	}
	if known := c.gpus[key]; known != nil {
		return known
	}
	g := &gpu{target: target.NVIDIA, program: fault.NewProgram(int(10*key[1]+key[2]), c.cubinAt)}
	if device != nil {
		g.name = fmt.Sprintf("device %d, ", key[0])
	}
	if t, err := target.NVIDIA.WithProcessor(fmt.Sprintf("sm_%d%d", key[1], key[2])); err == nil {
		g.target = t
	}
	c.gpus[key] = g
	return g
}

// readWarps adds each warp that has a lane left, then the faults of those that have none.
func (c *core) readWarps() error {
	var tableBytes uint64
	faulted := map[owner][]*crash.Wave{} // by SM
	for i := range c.sections {
		s := &c.sections[i]
		if s.kind != cudaLaneTable {
			continue
		}
		if len(c.Waves) == maxWaves {
			return fmt.Errorf("%w: the dump has more than %d warps", limit.Err, maxWaves)
		}
		tableBytes += min(s.size, maxTableBytes)
		if tableBytes > c.file.Size && c.file.Truncated == nil {
			return crash.Malformed("its tables of lanes overlap")
		}
		c.Progress("reading warps", int64(i), int64(len(c.sections)))
		switch w, sm := c.readWarp(uint32(i)); {
		case w != nil && w.Exception != "":
			faulted[sm] = append(faulted[sm], w)
		case w == nil && s.size != 0 && c.file.Truncated == nil:
			c.Note("Some warps are left out, because their tables are damaged.")
		}
	}
	devices := c.table(c.devices, cudaDeviceTable)
	for i := range min(devices.len(), maxDevices) {
		for at, sm := range c.entries(owner{devices.index, uint32(i)}, cudaSMTable) {
			c.readSMFault(c.gpuOf(devices.entry(i)), sm, faulted[at])
		}
	}
	return nil
}

// readWarp takes the section of a warp's lanes, adds its wave, and returns that and
// its SM. The wave is nil if the warp has no lanes, or is not in the tree of tables.
func (c *core) readWarp(lanes uint32) (*crash.Wave, owner) {
	var owners [4]owner
	var entries [4]entry
	below := lanes
	for i, kind := range []elf.SectionType{cudaWarpTable, cudaBlockTable, cudaSMTable, cudaDeviceTable} {
		owners[i], entries[i] = c.ownerOf(below, kind)
		if entries[i] == nil {
			return nil, owner{}
		}
		below = owners[i].table
	}
	own, block, sm, g := entries[0], entries[1], entries[2], c.gpuOf(entries[3])
	s := &warp{
		core: c, program: g.program, lanes: lanes, own: owners[0], block: owners[1], device: owners[3],
		gridID: block.u64(blockGrid), blockIndex: block.xyz(blockIndex), sharedSize: own.u32(warpSharedSize),
		active: own.u32(warpActive), inDriver: own.u32(warpInDriver), broken: own.u32(warpBroken) != 0,
	}
	shown := s.survey()
	if s.valid == 0 {
		return nil, owner{}
	}
	if own.u32(warpHasErrorPC) != 0 {
		s.errorPC, s.exception = own.u64(warpErrorPC), cmp.Or(s.exception, exception(sm.u32(smException)))
	}
	w := s.newWave(fmt.Sprintf("%sSM %d, warp %d", g.name, sm.u32(smNumber), own.u32(warpNumber)), g)
	w.Block, w.BlockID = &s.blockIndex, uint64(s.block.table)<<32|uint64(s.block.entry)
	if _, grid := s.grid(); grid != nil {
		w.Kernel.Address = grid.u64(gridEntry)
	}
	if s.exception == 0 && s.errorPC == 0 {
		shown = s.findTrapOrWaits(w)
	}
	w.ShowFirst(uint64(shown))
	// The lanes have usually run on from the instruction that faulted.
	w.PC = s.errorPC
	if s.errorPC == 0 {
		trace := s.trace(bits.TrailingZeros32(cmp.Or(shown, s.active&s.valid, s.valid)))
		if len(trace) == 0 { // the file can no longer be read
			return nil, owner{}
		}
		w.PC, w.Callers = trace[0], trace[1:]
	}
	if wait := w.Wait(); wait != nil {
		w.PC, s.wait = wait.PC, wait
	}
	c.Add(w)
	return w, owners[2]
}

func (s *warp) newWave(name string, g *gpu) *crash.Wave {
	return crash.NewWave(name, s, inspect.Stopped{
		Exception: s.exception.String(), Target: g.target, Lanes: warpLanes, State: s, Trace: s.trace, Code: s.core.codeAt,
		Earlier: s.earlier, IsReturnAddress: s.program.FollowsCall,
	})
}

// findTrapOrWaits reads the code at a warp that has no exception. It returns the
// mask of the lanes to show first, or 0 for the active ones.
func (s *warp) findTrapOrWaits(w *crash.Wave) uint32 {
	analysis := s.forAnalysis()
	if pc, trapped := analysis.Trapped(); trapped {
		s.trapPC, w.Exception = pc, "trap"
		return 0
	}
	w.Waits = analysis.Waits()
	s.waits = w.Waits
	running := s.valid
	for _, wait := range w.Waits {
		running &^= uint32(wait.Lanes)
	}
	// Lanes at a barrier of the warp wait for those that run, which matter more.
	switch {
	case len(w.Waits) == 0:
		return 0
	case running == 0 || w.Waits[0].Kind != crash.WarpBarrier:
		return uint32(w.Waits[0].Lanes)
	}
	return cmp.Or(running&s.active, running)
}

// readSMFault gives an SM's description of its exception to the warps that faulted.
// The SM keeps the exception and its PC even when the warp has exited, or has no
// PC of its own. If it is not known which warp that is, it is added as a wave with no lanes.
func (c *core) readSMFault(g *gpu, sm entry, faulted []*crash.Wave) {
	code, hasPC, pc := exception(sm.u32(smException)), sm.u32(smHasErrorPC) != 0, sm.u64(smErrorPC)
	detail := c.text(sm.u64(smDescription))
	var owners []*crash.Wave // the warps that it may be about
	for _, w := range faulted {
		switch s := w.State.(*warp); {
		case s.errorPC != 0 && (s.errorPC == pc || !hasPC):
			w.Detail = detail
			return
		case s.errorPC == 0 && s.exception != 0 && (s.exception == code || code == 0):
			owners = append(owners, w)
		}
	}
	if len(owners) == 1 {
		w := owners[0]
		w.Detail = detail
		if hasPC && code != exceptionAssert {
			w.State.(*warp).errorPC, w.PC, w.Callers = pc, pc, nil
		}
		return
	}
	switch {
	case code == 0 || len(c.Waves) >= maxWaves:
	case len(faulted) > 0 && (!hasPC || code == exceptionAssert):
		if detail != "" {
			c.Problem("The driver says of SM %d: %s", sm.u32(smNumber), detail)
		}
	case !hasPC:
		c.Problem("%s", strings.TrimSpace(fmt.Sprintf("An exception has no PC, and its warp is not in the dump: %s. %s", code, detail)))
	default:
		s := &warp{core: c, program: g.program, exception: code, errorPC: pc}
		w := s.newWave(fmt.Sprintf("%sSM %d", g.name, sm.u32(smNumber)), g)
		w.PC, w.Detail, w.Trace = pc, detail, nil
		w.Notes = []string{"The warp that faulted is not in the dump, so its threads, callers and values are not known."}
		if len(owners) > 0 {
			w.Notes = []string{"The dump does not say which warp of the SM faulted here, so its threads, callers and values are not known."}
		}
		c.Add(w)
	}
}

// text returns a string of the table that does not hold the sections' names, or "".
func (c *core) text(offset uint64) string {
	const longest = 4096
	if c.strings == nil || offset == 0 || offset >= c.strings.size {
		return ""
	}
	data, _ := c.file.Bytes(c.strings.offset+offset, min(c.strings.size-offset, longest))
	text, _, _ := bytes.Cut(data, []byte{0})
	return strings.TrimSpace(string(text))
}
