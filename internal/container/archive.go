package container

import (
	"fmt"
	"strconv"
	"strings"
)

const archiveMagicSize, memberHeaderSize = 8, 60

// readArchive reads a static library, or a fat binary from ocloc.
func (f *finder) readArchive(archive part) error {
	var longNames *part
	for offset := uint64(archiveMagicSize); offset < archive.size(); {
		name, member, err := readMember(archive, offset)
		if err != nil {
			return fmt.Errorf("the archive's member at %#x: %w", offset, err)
		}
		offset += memberHeaderSize + member.size() + member.size()%2
		switch {
		case name == "//":
			longNames = &member
		case name == "/", name == "/SYM64/", oclocPadding().MatchString(name):
		default:
			if name, member, err = fullName(name, member, longNames); err != nil {
				return fmt.Errorf("the name of the archive's member %q: %w", name, err)
			}
			if strings.HasPrefix(name, "__.SYMDEF") {
				continue
			}
			member.Arch = oclocArch(name)
			if err := f.visit(member.named(name)); err != nil {
				return err
			}
		}
	}
	return nil
}

func readMember(archive part, offset uint64) (name string, member part, err error) {
	header, err := archive.read(offset, memberHeaderSize)
	if err != nil {
		return "", part{}, err
	}
	size, err := strconv.ParseUint(strings.TrimSpace(string(header[48:58])), 10, 64)
	if err != nil || string(header[58:]) != "`\n" {
		return "", part{}, errMagic
	}
	member, err = archive.slice(offset+memberHeaderSize, size)
	return strings.TrimSpace(string(header[:16])), member, err
}

// fullName follows a name that does not fit in the header. GNU's "/N" is an
// offset into the member named "//". BSD's "#1/N" is the member's first N bytes.
func fullName(short string, member part, longNames *part) (name string, contents part, err error) {
	prefix, digits, _ := strings.Cut(short, "/")
	n, notNumber := strconv.ParseUint(digits, 10, 64)
	switch {
	case notNumber == nil && prefix == "" && longNames != nil:
		if name, err = longNames.text(n, min(maxNameBytes, longNames.size()-n)); err != nil {
			return short, member, err
		}
		name, _, _ = strings.Cut(name, "/\n")
		return name, member, nil
	case notNumber == nil && prefix == "#1":
		if name, err = member.text(0, n); err != nil {
			return short, member, err
		}
		contents, err = member.slice(n, member.size()-n)
		return name, contents, err
	}
	return strings.TrimSuffix(short, "/"), member, nil
}
