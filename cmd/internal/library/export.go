//go:build unix

package library

/*
#cgo CFLAGS: -I${SRCDIR}/../../libdwarfgen
#cgo linux LDFLAGS: -ldl
#include <stdlib.h>
#include "dwarfgen.h"
*/
import "C"

import (
	"errors"
	"unsafe"
)

//export dwarfgenServe
func dwarfgenServe(command *C.char, arguments **C.char, inputs *C.dwarfgen_input, count C.size_t) *C.dwarfgen_result {
	return guarded(func() result {
		q := request{command: C.GoString(command), arguments: goStrings(arguments), inputs: make(map[string][]byte, count)}
		for _, input := range unsafe.Slice(inputs, count) {
			if input.data == nil && input.size > 0 {
				return result{err: errors.New("an argument is NULL, but its size is not 0")}
			}
			q.inputs[C.GoString(input.name)] = unsafe.Slice((*byte)(input.data), input.size)
		}
		return q.serve()
	}).toC()
}

const pointerSize = unsafe.Sizeof((*C.char)(nil))

// goStrings copies a list that is NULL or ends with NULL.
func goStrings(list **C.char) (all []string) {
	for ; list != nil && *list != nil; list = (**C.char)(unsafe.Add(unsafe.Pointer(list), pointerSize)) {
		all = append(all, C.GoString(*list))
	}
	return all
}

// toC copies r into one block of C's memory, so that freeing it needs no Go runtime:
//
//	dwarfgen_result | pointers to warnings, NULL | padding | data or error, 0 | each warning, 0
func (r result) toC() *C.dwarfgen_result {
	const alignment = 16 // of max_align_t
	body := r.data
	if r.err != nil {
		body = []byte(r.err.Error())
	}
	next := C.sizeof_dwarfgen_result + (len(r.warnings)+1)*int(pointerSize)
	next = (next + alignment - 1) &^ (alignment - 1)
	size := next + len(body) + 1
	for _, warning := range r.warnings {
		size += len(warning) + 1
	}
	block := C.calloc(C.size_t(size), 1) // cgo's C.malloc would end the host if it failed
	if block == nil {
		return nil
	}
	put := func(contents []byte) unsafe.Pointer {
		start := unsafe.Add(block, next)
		next += copy(unsafe.Slice((*byte)(start), len(contents)), contents) + 1
		return start
	}

	out := (*C.dwarfgen_result)(block)
	if r.err != nil {
		out.error = (*C.char)(put(body))
	} else {
		out.data = put(body)
		out.size = C.size_t(len(body))
	}
	out.warnings = (**C.char)(unsafe.Add(block, C.sizeof_dwarfgen_result))
	list := unsafe.Slice(out.warnings, len(r.warnings))
	for i, warning := range r.warnings {
		list[i] = (*C.char)(put([]byte(warning)))
	}
	return out
}
