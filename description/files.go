package description

import (
	"cmp"
	"crypto/md5"
	"fmt"
	"os"
	"path/filepath"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/internal/jsonin"
	"github.com/dwarfgen/dwarfgen/internal/lazy"
	"github.com/dwarfgen/dwarfgen/internal/limit"
	"github.com/dwarfgen/dwarfgen/internal/srcpath"
)

// FilesIn returns an [Options.ReadFile] for a description kept in dir.
func FilesIn(dir string) func(name string) ([]byte, error) {
	return func(name string) ([]byte, error) {
		name = filepath.FromSlash(name)
		if !filepath.IsAbs(name) {
			// Join would resolve ".." without regard to symbolic links.
			name = dir + string(filepath.Separator) + name
		}
		switch info, err := os.Stat(name); {
		case err != nil:
			return nil, err
		case !info.Mode().IsRegular(): // a pipe or a device might never end
			return nil, fmt.Errorf("%s is not a regular file", name)
		case info.Size() > jsonin.MaxSize:
			return nil, limit.Errorf("the size of %s is over the limit of %d MiB", name, jsonin.MaxSize>>20)
		}
		return os.ReadFile(name)
	}
}

// contents is a file's path, or the bytes themselves as an [inline].
type contents struct {
	path string
	data hexBytes // not nil if inline
	// key is equal for one file, or for equal inline bytes, and "" if none is given.
	key string
}

func (c *contents) DecodeJSON(d *jsonin.Decoder) error {
	if d.Peek() != jsonin.Object {
		err := d.Decode(&c.path)
		c.key = srcpath.Slashed(c.path)
		return err
	}
	var in inline
	err := d.Decode(&in)
	c.data = in.Hex
	c.key = "\x00" + string(c.data) // no path holds a NUL
	return err
}

func (c contents) given() bool { return c.key != "" }

// name is what messages call the contents.
func (c contents) name() string { return cmp.Or(c.path, "the inline data") }

// load returns the bytes that the value of key holds or names.
func (b *builder) load(c contents, at jsonin.Place, key string) []byte {
	if c.data != nil {
		return c.data
	}
	return b.read(c.path, at, key)
}

// read returns the file that the value of key names. Kernels that name one file
// share its bytes.
func (b *builder) read(name string, at jsonin.Place, key string) []byte {
	name = srcpath.Slashed(name)
	data, known := b.contents[name]
	if b.options.ReadFile == nil {
		b.failf(at, key, "%s cannot be read: no files were given with the description", name)
	}
	if !known && b.err == nil {
		var err error
		data, err = b.options.ReadFile(name)
		b.fail(at, key, err)
		b.contents[name] = data
	}
	return data
}

var windowsAbsolute = lazy.Regexp(`^([A-Za-z]:|\\\\)`)

// sourcePath spells a source path for DWARF. Debuggers on every system take
// forward slashes; a path with a drive or a server means something only on
// Windows, and stays as it is.
func sourcePath(name string) string {
	if windowsAbsolute().MatchString(name) {
		return name
	}
	return srcpath.Slashed(name)
}

var noFile dwarfgen.File

func (b *builder) addFiles() {
	for _, name := range sortedKeys(b.root.Files) {
		f := b.root.Files[name]
		if f.Path != "" {
			if f.Text != "" {
				b.failf(f.Place, "path", `a file has "text" or "path", not both`)
			}
			f.Text = string(b.read(f.Path, f.Place, "path"))
		}
		file := b.m.File(sourcePath(name), f.Text)
		if len(f.MD5) == md5.Size {
			file.SetMD5([md5.Size]byte(f.MD5))
		} else if f.MD5 != nil {
			b.failf(f.Place, "md5", "an MD5 sum has %d bytes, not %d", md5.Size, len(f.MD5))
		}
		b.blame(f.Place, "")
	}
}

// file returns p's own file, or else the inherited one.
func (b *builder) file(p *position, inherited dwarfgen.File) dwarfgen.File {
	name := b.doc.Text(p.File)
	if name == "" {
		return inherited
	}
	file, known := b.files[name]
	if !known {
		file = b.m.File(sourcePath(name), "")
		b.files[name] = file
	}
	return file
}

// pos returns the zero Pos for a position that gives neither file nor line.
func (b *builder) pos(p *position, inherited dwarfgen.File) dwarfgen.Pos {
	switch file := b.file(p, inherited); {
	case !p.Line.Set && p.Column != 0:
		b.failf(p.Place, "column", `a column needs a "line"`)
	case !p.Line.Set && b.doc.Text(p.File) == "":
	case file != noFile:
		return file.Pos(int(p.Line.Value), int(p.Column))
	case p.Line.Value != 0:
		b.failf(p.Place, "line", `a line needs a "file", here or in what encloses it`)
	}
	return dwarfgen.Pos{}
}
