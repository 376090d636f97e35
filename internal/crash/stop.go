package crash

import (
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/lazy"
	"github.com/dwarfgen/dwarfgen/internal/srcpath"
	"github.com/dwarfgen/dwarfgen/target"
)

// This file has what explain and dap both say of a stopped wave, whether or not it is a dump's.

// Causes names why a wave stopped. There are none for a wave that was running.
func Causes(stop target.Stop, exception string) []string {
	if exception != "" {
		return append(stop.Causes.Names(), exception)
	}
	return stop.Causes.Names()
}

// vendorSource matches the paths of the headers and libraries that come with CUDA, ROCm,
// the compilers and the kernel languages. CUDA's own headers are also known by name,
// since a build may have mapped their directory to another.
var vendorSource = lazy.Regexp(`(?i)` +
	`/(?:cuda(?:-?[\d.]+)?|cuda/v[\d.]+|targets/[\w-]+|nvidia/\w+)/(?:bin/+\.\./+)?(?:\.\./+)*include/|/opt/rocm[^/]*/|/lib/clang/[\d.]+/include/|^/usr/include/` +
	`|/include/(?:cuda|cccl|cub|thrust|crt|cooperative_groups|cutlass|cute|hip|hipcub|rocprim|rocwmma|c\+\+)/|/libcudacxx/|/(?:ockl|ocml)/src/` +
	`|/triton/language/|/numba(?:_cuda/numba)?/cuda/` +
	`|(?:^|/)(?:sm_\d+_\w+|device_\w*functions|math_functions|cuda_(?:fp\d+|bf16|awbarrier\w*|pipeline\w*)|cooperative_groups|mma|amd_hip_\w+|amd_\w+_functions|__clang_(?:cuda|hip)_\w+)\.h(?:pp)?$`)

// OwnFrame returns the index of the innermost frame that has a line in the user's own
// source, and not in a vendor's header. Failing that it is the innermost that has a line, or 0.
func OwnFrame(frames []inspect.FrameDetail) int {
	own := slices.IndexFunc(frames, func(f inspect.FrameDetail) bool {
		return f.Line != 0 && !vendorSource().MatchString(srcpath.Slashed(f.File))
	})
	if own >= 0 {
		return own
	}
	return max(0, slices.IndexFunc(frames, func(f inspect.FrameDetail) bool { return f.Line != 0 }))
}

// Advice returns notes on the debug information that some frames lack.
func Advice(frames []inspect.FrameDetail) (notes []string) {
	if len(frames) == 0 || frames[0].Binary == nil {
		return nil
	}
	for _, warning := range frames[0].Binary.Warnings() {
		if !strings.HasPrefix(warning, "there is no debug information") {
			notes = append(notes, "For this module, "+warning+".")
		}
	}
	switch {
	case slices.ContainsFunc(frames, func(f inspect.FrameDetail) bool { return f.File != "" }):
		return notes
	case slices.ContainsFunc(notes, func(note string) bool { return strings.Contains(note, "debug file") }):
		return append(notes, "So there are no lines. --debug-dir says where separate debug files are.")
	}
	return append(notes, "The code has no line table. Build it with debug information, such as nvcc's -lineinfo or clang's -g.")
}

// Notes returns the sentences on what is uncertain in a wave, and reads no variable.
func Notes(wave inspect.Stopped) []string {
	x, stacks, err := wave.Outline()
	if err != nil {
		return append(slices.Clip(wave.Notes), err.Error())
	}
	return append(x.Notes, Advice(Details(stacks[0]))...)
}

// Details returns the frames of a stack without their variables.
func Details(stack *inspect.Stack) (list []inspect.FrameDetail) {
	for _, f := range stack.Frames {
		list = append(list, f.FrameDetail)
	}
	return list
}
