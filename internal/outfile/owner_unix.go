//go:build unix

package outfile

import (
	"io/fs"
	"os"
	"syscall"
)

// keepOwner gives f the group of old, and its owner too where the system allows
// that. It reports whether f has the group.
func keepOwner(f *os.File, old fs.FileInfo) bool {
	owner, ok := old.Sys().(*syscall.Stat_t)
	return ok && (f.Chown(int(owner.Uid), int(owner.Gid)) == nil || f.Chown(-1, int(owner.Gid)) == nil)
}
