// Libdwarfgen is the C library that dwarfgen.h declares. Build it with
// -buildmode=c-shared or -buildmode=c-archive, as docs/embedding.md says.
package main

import _ "github.com/dwarfgen/dwarfgen/cmd/internal/library" // its entry points

func main() {} // required of a library, and never run
