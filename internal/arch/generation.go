package arch

// Generation is a family of AMD processors that encode instructions, trap and
// save their waves alike. Each row of the table of processors names its own, and
// every table of such facts is keyed by it. So a processor that is missing from
// the first table, or a generation that is missing from another, is not known.
type Generation uint8

// The generations, oldest first. Zero is that of other vendors, and of a file that
// names no processor.
const (
	GFX6 Generation = iota + 1 // and gfx7
	GFX8
	GFX9
	GFX908
	GFX90A
	GFX942
	GFX950
	GFX101
	GFX103
	GFX11
	GFX12
	GFX125
	GFX13
)
