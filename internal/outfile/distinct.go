package outfile

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// Distinct fails if the output is one of the inputs, under any name: through a
// link, an open descriptor, or "-" for a standard stream that is redirected.
func Distinct(output string, inputs ...string) error {
	out := regularFile(output, os.Stdout)
	for _, input := range inputs {
		if in := regularFile(input, os.Stdin); out != nil && in != nil && os.SameFile(in, out) {
			return fmt.Errorf("the output %q is the input %q, which would be lost: write to another file", output, input)
		}
	}
	return nil
}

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
