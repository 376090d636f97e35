package arch

// Dialect says how DWARF is written for a vendor.
type Dialect struct {
	Version int                 // the default DWARF version
	Aliases map[string]Register // further register spellings, in lower case
}
