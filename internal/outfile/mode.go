package outfile

import (
	"errors"
	"io/fs"
	"os"
)

// Permissions, by who has them.
const (
	ownerBits fs.FileMode = 0o700
	groupBits fs.FileMode = 0o070
	otherBits fs.FileMode = 0o007
	readBits  fs.FileMode = 0o444
	writeBits fs.FileMode = 0o222
)

// isReadOnly reports whether the user means a file to stay, or may not write it.
// Renaming over it would succeed either way. Root may write any file, but is taken
// to mean that only when editing one in place.
func isReadOnly(path string, info fs.FileInfo, isEdited bool) bool {
	if info.Mode()&writeBits == 0 && !isEdited {
		return true
	}
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err == nil {
		_ = f.Close() // nothing was written
	}
	return errors.Is(err, fs.ErrPermission)
}

// firstMode returns the permissions with which the temporary file is created,
// before the umask. They are never wider than its final ones.
func (r *replacement) firstMode() fs.FileMode {
	if r.old != nil {
		return ownerBits & (readBits | writeBits)
	}
	mode := readBits | writeBits
	if original := regularFile(r.CopyOf, os.Stdin); original != nil {
		// A copy of a read-only file stays writable, so that the command can run again.
		mode = original.Mode().Perm() | ownerBits&writeBits
	}
	return mode & r.allowed()
}

// keepOldMode gives the temporary file the permissions and owner of the file that it replaces.
func (r *replacement) keepOldMode() error {
	if r.old == nil {
		return nil
	}
	mode := r.old.Mode().Perm() & r.allowed()
	if !keepOwner(r.temp, r.old) {
		// Another group gets only what everyone has.
		mode &^= groupBits &^ (mode & otherBits << 3)
	}
	return r.temp.Chmod(mode)
}

// allowed returns the widest permissions that [Output.PartOf] leaves.
func (o Output) allowed() fs.FileMode {
	allowed := fs.ModePerm
	for _, path := range o.PartOf {
		whole := regularFile(path, os.Stdin)
		for _, class := range []fs.FileMode{groupBits, otherBits} {
			if whole != nil && whole.Mode()&class&readBits == 0 {
				allowed &^= class
			}
		}
	}
	return allowed
}
