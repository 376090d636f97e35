package inspect

// Parameters reads the bytes that a function was called with, one slice for each
// argument, as the DWARF types the parameters of the function at a place. It
// returns nil unless those agree with the arguments in number and size.
func (f *File) Parameters(at Place, arguments [][]byte) []Variable {
	return f.binary.Parameters(at.inner(), arguments)
}

// Code returns the machine code from a place to the end of its section. It is
// empty in a file that has only debug information. It must not be changed.
func (f *File) Code(at Place) []byte {
	if !at.hasPC {
		return nil
	}
	return f.program.Code(at.pc)
}

// Section returns the contents of the first section that has a name, or nil. They must not be changed.
func (f *File) Section(name string) []byte {
	for _, s := range f.program.Image.Sections {
		if s.Name == name {
			return s.Data
		}
	}
	return nil
}
