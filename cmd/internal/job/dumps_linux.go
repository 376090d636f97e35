package job

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/dwarfgen/dwarfgen/internal/lazy"
)

// folders are where one job's dumps and pipes lie.
type folders struct {
	dumps     string // only its owner can enter it
	pipes     string // a pattern of paths
	name      string // starts the name of each dump, and is no other job's
	madeDumps bool
}

const writeAndSearch = 3 // for access(2)

func makeFolders(dumpDir string) (*folders, error) {
	f := &folders{name: time.Now().Format("20060102-150405-") + strings.ToLower(rand.Text()[:6])}
	if err := f.makeDumpFolder(dumpDir); err != nil {
		return nil, fmt.Errorf("making the folder for dumps: %w", err)
	}
	// CUDA does not start if it cannot make its pipe. So that goes to a folder which
	// outlasts the job, and which other machines of a cluster have too.
	temporary, err := filepath.Abs(os.TempDir())
	if err != nil || syscall.Access(temporary, writeAndSearch) != nil {
		temporary = f.dumps
	}
	f.pipes = filepath.Join(temporary, "dwarfgen-"+f.name+"-%h-%p.pipe")
	if strings.Contains(f.dumps+temporary, "%") {
		f.remove()
		return nil, fmt.Errorf("the drivers would expand the %% in %q or %q: choose another folder", f.dumps, temporary)
	}
	return f, nil
}

// makeDumpFolder uses dir itself only if it is private, since a driver gives its dumps the usual permissions.
func (f *folders) makeDumpFolder(dir string) (err error) {
	if dir == "" {
		dir = filepath.Join(os.TempDir(), "dwarfgen-"+f.name)
	}
	// The program may change its working directory.
	if f.dumps, err = filepath.Abs(dir); err != nil {
		return err
	}
	_, missing := os.Stat(f.dumps)
	if err := os.MkdirAll(f.dumps, 0o700); err != nil {
		return err
	}
	info, err := os.Stat(f.dumps)
	if err != nil {
		return err
	}
	if info.Mode().Perm()&0o077 == 0 {
		f.madeDumps = missing != nil && strings.HasSuffix(dir, f.name) // other jobs may share one that the user named
		return os.NewSyscallError(f.dumps, syscall.Access(f.dumps, writeAndSearch))
	}
	f.dumps, f.madeDumps = filepath.Join(f.dumps, f.name), true
	return os.Mkdir(f.dumps, 0o700)
}

// remove leaves behind only a folder that holds something or that the user named.
func (f *folders) remove() {
	for _, pipe := range matching(f.pipes) {
		_ = os.Remove(pipe)
	}
	if f.madeDumps {
		_ = os.Remove(f.dumps)
	}
}

// isFull reports whether the dumps' disk has too little room for the smallest dump.
func (f *folders) isFull() bool {
	const smallestDump = 1 << 20
	var disk syscall.Statfs_t
	return syscall.Statfs(f.dumps, &disk) == nil && disk.Blocks != 0 && disk.Bavail*uint64(disk.Bsize) < smallestDump
}

var (
	globSyntax = lazy.Regexp(`[*?[\\]`)
	specifier  = lazy.Regexp(`%.`)
)

// matching returns the paths that a driver could have made from a pattern such as "core.%h.%p".
// A process's id is a number, so "core.%p" does not match core.py.
func matching(pattern string) []string {
	paths, _ := filepath.Glob(specifier().ReplaceAllString(globSyntax().ReplaceAllString(pattern, `\$0`), "*")) // the pattern is well formed
	exact, err := regexp.Compile("(?s)(?:^|/)" + specifier().ReplaceAllStringFunc(regexp.QuoteMeta(filepath.Base(pattern)), func(s string) string {
		if s == "%p" {
			return `\d+`
		}
		return ".*"
	}) + "$")
	return slices.DeleteFunc(paths, func(path string) bool { return err == nil && !exact.MatchString(path) })
}

// dumpFinder tells a job's dumps from the files that were there before it.
type dumpFinder struct {
	patterns []string
	old      map[string]fs.FileInfo
}

func newDumpFinder(patterns ...string) *dumpFinder {
	d := &dumpFinder{patterns: patterns}
	d.old = d.find()
	return d
}

// find returns the dumps that are new or have changed, by path.
func (d *dumpFinder) find() map[string]fs.FileInfo {
	found := map[string]fs.FileInfo{}
	for _, pattern := range d.patterns {
		// A driver that compresses a dump adds to its name.
		for _, path := range slices.Concat(matching(pattern), matching(pattern+".gz")) {
			if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && !isUnchanged(d.old[path], info) {
				found[path] = info
			}
		}
	}
	return found
}

func isUnchanged(old, now fs.FileInfo) bool {
	return old != nil && old.Size() == now.Size() && old.ModTime().Equal(now.ModTime())
}

// isBeingWritten reports whether any process has one of the files open for writing.
func isBeingWritten(files map[string]fs.FileInfo) bool {
	if len(files) == 0 {
		return false
	}
	names := map[string]fs.FileInfo{}
	for _, info := range files {
		names[info.Name()] = info
	}
	descriptors, _ := filepath.Glob("/proc/[0-9]*/fd/*")
	return slices.ContainsFunc(descriptors, func(descriptor string) bool {
		path, _ := os.Readlink(descriptor)
		want := names[filepath.Base(path)]
		if want == nil {
			return false
		}
		// The link's own permissions say how the file was opened.
		link, linkErr := os.Lstat(descriptor)
		info, err := os.Stat(descriptor)
		return errors.Join(linkErr, err) == nil && os.SameFile(want, info) && link.Mode()&0o200 != 0
	})
}
