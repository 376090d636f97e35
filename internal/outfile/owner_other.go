//go:build !unix

package outfile

import (
	"io/fs"
	"os"
)

// keepOwner has nothing to do where files have no groups.
func keepOwner(*os.File, fs.FileInfo) bool { return true }
