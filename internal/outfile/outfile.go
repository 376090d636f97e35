// Package outfile writes a command's output whole or not at all.
package outfile

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
)

// maxLinks bounds a chain of symbolic links, as operating systems do.
const maxLinks = 40

// Write gives fill a temporary file beside path and renames it to path once
// fill has succeeded. After an error, an interrupt, a hang-up or SIGTERM the
// old file is untouched and the temporary one is gone.
//
// The path "-" is stdout. Symbolic links are followed. Devices and pipes are
// written in place, and /dev/stdout or /dev/fd/N through the open descriptor.
// A mode of 0 keeps an existing file's permissions, and
// gives a new file 0666 less the umask.
//
// The writer is not buffered, so that copies between files can stay in the kernel.
func Write(path string, stdout io.Writer, mode fs.FileMode, fill func(io.Writer) error) error {
	if path == "-" {
		return fill(stdout)
	}
	dest, err := followLinks(path)
	if err != nil {
		return err
	}
	old, err := os.Stat(path)
	switch descriptor, isOpen := descriptorOf(dest); {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case isOpen:
		return writeToDescriptor(descriptor, path, stdout, fill)
	case !old.Mode().IsRegular():
		return writeInPlace(path, fill)
	case mode == 0:
		mode = old.Mode()
	}
	return replace(dest, mode.Perm(), fill)
}

// descriptorOf returns the number of the open file that a path such as /dev/fd/3 names.
func descriptorOf(path string) (descriptor uint64, ok bool) {
	dir, number := filepath.Split(path)
	descriptor, err := strconv.ParseUint(number, 10, 31)
	return descriptor, err == nil && sameDirectory(dir, "/dev/fd/")
}

// writeToDescriptor goes on from where the caller left an open file. Opening
// its path again would start at the file's first byte.
func writeToDescriptor(descriptor uint64, path string, stdout io.Writer, fill func(io.Writer) error) error {
	switch descriptor {
	case 1:
		return fill(stdout)
	case 2:
		return fill(os.Stderr)
	}
	f := os.NewFile(uintptr(descriptor), path)
	return errors.Join(fill(f), f.Close())
}

// ModeOfCopy returns the mode for Write when path is a changed copy of the file
// original. As with cp, a new file gets the original's and an old one keeps its own.
func ModeOfCopy(path, original string) fs.FileMode {
	info, err := os.Stat(original)
	if _, outErr := os.Stat(path); err != nil || outErr == nil || original == "-" || !info.Mode().IsRegular() {
		return 0
	}
	return info.Mode()
}

func writeInPlace(path string, fill func(io.Writer) error) error {
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(fill(f), f.Close())
}

// followLinks differs from filepath.EvalSymlinks in that the last link may
// name a file that does not exist yet, and in that it stops at a descriptor.
func followLinks(path string) (string, error) {
	for range maxLinks {
		_, isOpen := descriptorOf(path)
		if info, err := os.Lstat(path); err != nil || isOpen || info.Mode()&fs.ModeSymlink == 0 {
			return path, nil //nolint:nilerr // creating the file reports what is wrong with the path
		}
		next, err := os.Readlink(path)
		if err != nil {
			return "", err
		}
		if !filepath.IsAbs(next) {
			dir, _ := filepath.Split(path) // not Join: ".." after a linked directory must stay
			next = dir + next
		}
		path = next
	}
	return "", fmt.Errorf("%s: too many levels of symbolic links", path)
}

func replace(dest string, perm fs.FileMode, fill func(io.Writer) error) (err error) {
	dir, _ := filepath.Split(dest)
	temp := dir + ".dwarfgen-" + rand.Text()[:12] + ".tmp"
	defer func() { err = renameInError(err, temp, dest) }()

	var f *os.File
	guard := guardAgainstSignals()
	defer guard.release()
	err = guard.create(func() error {
		f, err = os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		return err
	}, func() {
		_ = f.Close()       // Windows cannot remove an open file
		_ = os.Remove(temp) // already gone after the rename
	})
	if err != nil {
		return err
	}
	if perm != 0 {
		if err := f.Chmod(perm); err != nil {
			return err
		}
	}
	if err := fill(f); err != nil {
		return err
	}
	if err := f.Close(); err != nil {
		return err
	}
	return os.Rename(temp, dest)
}

// renameInError makes an error about the temporary file name the output,
// which is the file that the user knows.
func renameInError(err error, temp, dest string) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok && e.Path == temp {
		e.Path = dest
	}
	return err
}
