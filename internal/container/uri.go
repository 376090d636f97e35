package container

import (
	"fmt"
	"net/url"
	"strconv"
	"strings"
)

// URI is how ROCm's tools name a code object: file://PATH#offset=N&size=N, or
// memory://PID#offset=ADDRESS&size=N for one that was never in a file.
type URI struct {
	Memory bool
	Path   string // or the process's id
	Offset uint64 // in the file, or the address in the process
	Size   uint64 // in bytes; 0 is the rest of the file
}

// IsURI reports whether a name is meant as a URI, not as a path.
func IsURI(name string) bool {
	return strings.HasPrefix(name, "file://") || strings.HasPrefix(name, "memory://")
}

// ParseURI decodes a URI. Numbers are written as in C.
func ParseURI(text string) (URI, error) {
	if !IsURI(text) {
		return URI{}, fmt.Errorf("%q starts with neither file:// nor memory://", text)
	}
	// net/url would take the start of a relative path for a host.
	scheme, path, _ := strings.Cut(text, "://")
	var parameters string
	if i := strings.IndexAny(path, "#?"); i >= 0 {
		path, parameters = path[:i], path[i+1:]
	}
	path, err := url.PathUnescape(path)
	if err != nil {
		return URI{}, fmt.Errorf("%s: %w", text, err)
	}
	uri := URI{Memory: scheme == "memory", Path: path}
	fields := map[string]*uint64{"offset": &uri.Offset, "size": &uri.Size}
	for parameter := range strings.FieldsFuncSeq(parameters, func(r rune) bool { return r == '&' }) {
		key, value, _ := strings.Cut(parameter, "=")
		number, err := strconv.ParseUint(value, 0, 63)
		if fields[key] == nil || err != nil {
			return URI{}, fmt.Errorf("%s: %q is neither offset=N nor size=N", text, parameter)
		}
		*fields[key] = number
	}
	return uri, nil
}
