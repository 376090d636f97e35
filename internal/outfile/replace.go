package outfile

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// replacements are the regular files among a command's outputs.
type replacements struct {
	list  []*replacement
	guard *guard
}

// A replacement is a temporary file that will be renamed to dest.
type replacement struct {
	Output
	dest string
	old  fs.FileInfo // of the file at dest, or nil
	temp *os.File    // nil until it is created
	// backup is a second name of the old file, kept until the later outputs are in place.
	backup string
}

// add returns the step that creates and fills the temporary file for dest.
func (all *replacements) add(o Output, dest string, old fs.FileInfo) func() error {
	r := &replacement{Output: o, dest: dest, old: old}
	all.list = append(all.list, r)
	return func() error {
		name := temporaryName(dest)
		err := all.guard.do(func() (err error) {
			r.temp, err = os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, r.firstMode())
			return err
		})
		if err == nil {
			err = r.fill()
		}
		return renameInError(err, name, dest)
	}
}

func temporaryName(beside string) string {
	dir, _ := filepath.Split(beside)
	return dir + ".dwarfgen-" + rand.Text()[:12] + ".tmp"
}

func (r *replacement) fill() error {
	if err := r.keepOldMode(); err != nil {
		return err
	}
	if err := r.Fill(r.temp); err != nil {
		return err
	}
	return r.temp.Close()
}

// commit puts every file in place, or else puts back those that it has replaced.
func (all *replacements) commit() error {
	for i, r := range all.list {
		isLast := i == len(all.list)-1
		err := r.commit(!isLast)
		if err == nil {
			continue
		}
		for _, done := range slices.Backward(all.list[:i+1]) {
			err = errors.Join(err, done.putBack(done != r))
		}
		return err
	}
	return nil
}

func (r *replacement) commit(mayBeUndone bool) error {
	if r.Exclusive {
		return r.commitExclusive()
	}
	if mayBeUndone && r.old != nil {
		backup := temporaryName(r.dest)
		if err := linkOrRename(r.dest, backup); err != nil {
			return err
		}
		r.backup = backup
	}
	return os.Rename(r.temp.Name(), r.dest)
}

// linkOrRename gives a file a name that nothing has yet. The file loses its old
// name only on a file system that has no hard links.
func linkOrRename(from, to string) error {
	err := os.Link(from, to)
	if err == nil || errors.Is(err, fs.ErrExist) {
		return err
	}
	return os.Rename(from, to)
}

func (r *replacement) commitExclusive() error {
	there, err := os.Lstat(r.dest)
	if err != nil {
		return linkOrRename(r.temp.Name(), r.dest)
	}
	ours, err := os.ReadFile(r.temp.Name())
	if err != nil {
		return err
	}
	if there.Mode().IsRegular() && there.Size() == int64(len(ours)) {
		theirs, err := os.ReadFile(r.dest)
		if err != nil || bytes.Equal(ours, theirs) {
			return err
		}
	}
	return fmt.Errorf("%q exists and is not replaced, since it holds something else: remove it, or choose another directory", r.dest)
}

// putBack undoes commit, which may have failed.
func (r *replacement) putBack(committed bool) error {
	switch {
	case r.backup != "":
		err := os.Rename(r.backup, r.dest)
		if err != nil {
			r.backup = "" // it is the only copy now, and the error names it
		}
		return err
	case committed && r.old == nil && !r.Exclusive:
		return os.Remove(r.dest)
	}
	return nil
}

// discard removes the temporary files that still exist.
func (all *replacements) discard() {
	for _, r := range all.list {
		if r.temp != nil {
			_ = r.temp.Close() // Windows cannot remove an open file
			_ = os.Remove(r.temp.Name())
		}
		if r.backup != "" {
			_ = os.Remove(r.backup)
		}
	}
}

// renameInError makes an error about the temporary file name the output,
// which is the file that the user knows.
func renameInError(err error, temp, dest string) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok && e.Path == temp {
		e.Path = dest
	}
	return err
}
