// Package srcpath handles the paths of source files. They are those of the machine that
// compiled, which may be of another kind than this one, so it goes by their spelling alone.
package srcpath

import "strings"

// IsWindows reports whether a path starts with a drive or a backslash.
func IsWindows(name string) bool {
	return strings.HasPrefix(name, `\`) || len(name) > 1 && name[1] == ':'
}

// IsAbsolute reports whether a path does not depend on a directory.
func IsAbsolute(name string) bool { return strings.HasPrefix(name, "/") || IsWindows(name) }

// Join returns the path of a name that may be relative to a directory. It cleans neither.
func Join(directory, name string) string {
	if directory == "" || IsAbsolute(name) {
		return name
	}
	return strings.TrimSuffix(directory, "/") + "/" + name
}

// Slashed spells a path with forward slashes.
func Slashed(name string) string { return strings.ReplaceAll(name, `\`, "/") }

// Base returns what follows a path's last separator.
func Base(name string) string { return name[strings.LastIndexAny(name, `/\`)+1:] }
