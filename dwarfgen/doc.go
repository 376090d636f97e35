// Package dwarfgen gives GPU kernels source-level debugging. A compiler records
// which source position each machine offset came from and where its variables
// live; the package writes the DWARF.
//
// Start with [New], add files with [Module.File] and kernels with
// [Module.Kernel], and record rows with [Scope.At]. A compiler with a virtual
// ISA calls [Scope.Begin] and [Scope.End] around each IR instruction instead, and
// hands over its finalizer's map afterwards. Finish with [Module.WriteELF],
// [Module.Attach] or [Module.Sections]. A compiler that prints PTX or assembly
// records by the text's line numbers, and finishes with [Module.AttachText].
//
// Things may be recorded in any order. Handles such as [Kernel], [Scope] and
// [Type] are small values that belong to the module that made them; a [Kernel]
// has all the methods of [Routine], [Function] and [Scope]. The first error
// sticks: later calls do nothing, and the call that finishes returns it.
//
// A module and its handles are for one goroutine at a time. Separate modules
// can be built in parallel.
package dwarfgen
