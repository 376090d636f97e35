package agentlog

import (
	"regexp"
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/dump/internal/amdcode"
	"github.com/dwarfgen/dwarfgen/internal/crash"
	"github.com/dwarfgen/dwarfgen/internal/lazy"
	"github.com/dwarfgen/dwarfgen/target"
)

// faultLines are the lines with which one vendor's software reports a fault and no wave.
type faultLines struct {
	pattern func() *regexp.Regexp
	words   []string // a part of each match, since few lines are worth a regular expression
	advice  string
}

// runtimeErrors are the words that CUDA and HIP share.
const runtimeErrors = `(?:an illegal (?:memory access|instruction) was encountered|device-side assert triggered|unspecified launch failure)`

// amdFaults matches what ROCr, the runtimes above it, the agent and the kernel say.
var amdFaults = &faultLines{
	lazy.Regexp(`(?:[Mm]emory access fault (?:by|at) GPU|HW Exception by GPU|[Aa]borting with error ?: HSA_STATUS_` +
		`|Queue error (?:\(|state)|System event \(HSA_|Faulting page: |Address: 0x[[:xdigit:]]*xxx |GPU core dump ` +
		`|\[(?:gfx|mm)hub\d*\] [\w -]*page fault|in page starting at address |VM fault \(0x` +
		`|\b(?:HIP|ROCm)\b.{0,40}` + runtimeErrors + `|hipError(?:IllegalAddress|LaunchFailure|Assert)\b).*`),
	[]string{" GPU", "GPU core", "HSA_", "Queue error", "Faulting page", "xxx ", "page fault", "in page", "VM fault", "HIP", "ROCm", "hipError"},
	"The log reports a fault but holds no waves, and a fault line has no PC, so it leads to no source line. " +
		"To get a dump, run again with HSA_TOOLS_LIB=librocm-debug-agent.so.2 and HSA_ENABLE_DEBUG=1, and explain that log; " +
		"or run after `ulimit -c unlimited`, and explain the file gpucore.PID that ROCr writes.",
}

// nvidiaFaults matches the kernel driver's Xid lines, what the CUDA driver prints of an
// exception and of its dump, and the runtime's names for the errors that a kernel causes.
var nvidiaFaults = &faultLines{
	lazy.Regexp(`(?:NVRM: Xid \(|Starting GPU coredump generation|coredump: +(?:Detected an exception|- (?:PC|Device|SM|Warp) |#\d+\s|Writing ELF file to)` +
		`|(?:CUDA error: )?` + runtimeErrors + `|[^\s:]+:\d+: .*block: \[[\d,]+\], thread: \[[\d,]+\] Assertion ` +
		`|CUDA error: misaligned address|cudaError(?:IllegalAddress|IllegalInstruction|MisalignedAddress|LaunchFailure|Assert)\b` +
		`|CUDA_ERROR_(?:ILLEGAL_ADDRESS|ILLEGAL_INSTRUCTION|MISALIGNED_ADDRESS|LAUNCH_FAILED|ASSERT)\b).*`),
	[]string{"Xid", "coredump", "illegal ", "device-side", "launch failure", "CUDA", "cudaError", "] Assertion "},
	"The log reports a fault on an NVIDIA GPU, but holds no warps. If the driver wrote a core dump, explain that file. " +
		"To get one, run again with CUDA_ENABLE_COREDUMP_ON_EXCEPTION=1 and CUDA_COREDUMP_FILE=crash.%p.nvcudmp, or under `dwarfgen run`.",
}

// pagePart matches the address in one of AMD's lines. The agent before 2020 writes xxx for the bits within the page.
var pagePart = lazy.Regexp(`(?:[Aa]ddress:?|Faulting page:) (?:0x([[:xdigit:]]{1,16})(xxx)?\b|\(nil\))`)

const maxPages = 1 << 12

// loggedPage is a page that a line reports as the faulting one.
type loggedPage struct {
	label   label
	address uint64
}

// readFault quotes a line that reports a fault, and keeps the page that it names.
func (l *reader) readFault(line *logLine) {
	for _, vendor := range []*faultLines{amdFaults, nvidiaFaults} {
		if !slices.ContainsFunc(vendor.words, func(word string) bool { return line.has(word, vendor.pattern) }) {
			continue
		}
		if !slices.Contains(l.faults, vendor) {
			l.faults = append(l.faults, vendor)
		}
		if len(l.dump.Notes) < maxNotes {
			l.dump.Note("The log says: %.300q", strings.Join(strings.Fields(line.groups[0]), " "))
		}
		own := l.waves.labelOf(strings.TrimSuffix(line.prefix, "OFFLOAD ERROR: "))
		if vendor == amdFaults && line.has("", pagePart) && len(l.pages) < maxPages && !l.mayBeCut(line.text) {
			page := loggedPage{own, line.hex(1) << (4 * len(line.groups[2])) &^ (amdcode.PageBytes - 1)}
			if !slices.ContainsFunc(l.pages, func(other loggedPage) bool { return other.address == page.address && other.label.equals(own) }) {
				l.pages = append(l.pages, page)
			}
		}
		return
	}
}

// Fault implements [crash.Analysis]. Of the pages that the wave's process reported,
// it takes the first that its registers point into, or else the only one.
func (a analysis) Fault() *crash.Fault {
	w := a.wave
	const memoryCauses = target.CauseMemoryFault | target.CauseMemoryViolation
	if w.Causes&memoryCauses == 0 {
		return nil
	}
	l := w.reader
	var addresses []uint64
	for _, page := range l.pages {
		// A line of no process that has waves, such as the kernel's, may be about any.
		if process := l.waves.process(page.label); process == l.waves.process(w.label) || l.processes[process] == nil && len(l.processes) == 1 {
			addresses = append(addresses, page.address)
		}
	}
	const mostTried = 16
	addresses = slices.Compact(addresses)
	for _, address := range addresses[:min(len(addresses), mostTried)] {
		if pointers := amdcode.PointersInto(w, address); pointers != nil || len(addresses) == 1 {
			return &crash.Fault{Page: &crash.Page{Address: address, Pointers: pointers}}
		}
	}
	return nil
}
