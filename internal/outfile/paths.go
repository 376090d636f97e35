package outfile

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
)

// maxLinks bounds a chain of symbolic links, as operating systems do.
const maxLinks = 40

// Same reports whether two paths lead to one file, which need not exist yet.
func Same(a, b string) bool {
	if infoA, infoB := regularFile(a, os.Stdout), regularFile(b, os.Stdout); infoA != nil && infoB != nil {
		return os.SameFile(infoA, infoB)
	}
	a, errA := followLinks(a)
	b, errB := followLinks(b)
	dirA, nameA := filepath.Split(a)
	dirB, nameB := filepath.Split(b)
	return errA == nil && errB == nil && nameA == nameB && sameDirectory(dirA, dirB)
}

// sameDirectory compares two directories as filepath.Split gives them.
func sameDirectory(a, b string) bool {
	infoA, errA := os.Stat(a + ".")
	infoB, errB := os.Stat(b + ".")
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// regularFile describes the file at path, or the stream for "-". It returns nil
// if that is no regular file.
func regularFile(path string, stream *os.File) fs.FileInfo {
	info, err := os.Stat(path)
	if path == "-" {
		info, err = stream.Stat()
	}
	if err != nil || !info.Mode().IsRegular() {
		return nil
	}
	return info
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

// descriptorOf returns the number of the open file that a path such as /dev/fd/3 names.
func descriptorOf(path string) (descriptor uint64, ok bool) {
	dir, number := filepath.Split(path)
	descriptor, err := strconv.ParseUint(number, 10, 31)
	return descriptor, err == nil && sameDirectory(dir, "/dev/fd/")
}
