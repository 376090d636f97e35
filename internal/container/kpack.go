package container

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tinylib/msgp/msgp"

	"github.com/dwarfgen/dwarfgen/internal/cursor"
	"github.com/dwarfgen/dwarfgen/internal/filetype"
	"github.com/dwarfgen/dwarfgen/internal/limit"
)

// ROCm's packages move the code objects of many host files into one kpack archive
// for each processor. A host file keeps a section that names itself and the archives.
const (
	kpackReferenceSection = ".rocm_kpack_ref"
	kpackHeaderSize       = 16
	maxMessagePackBytes   = 64 << 20

	// anyProcessor stands for a processor's name in the name of an archive.
	anyProcessor = "@GFXARCH@"
)

// kpackTable lies at the end of an archive.
type kpackTable struct {
	Scheme     string      `json:"compression_scheme"`
	Blobs      []kpackBlob `json:"blobs"` // by ordinal; listed only where nothing is compressed
	ZstdOffset uint64      `json:"zstd_offset"`
	// Contents has the code objects by host file, as in "lib/libfoo.so#0", and then by processor.
	Contents map[string]map[string]struct {
		Ordinal uint64 `json:"ordinal"`
		Size    uint64 `json:"original_size"`
	} `json:"toc"`
}

type kpackBlob struct {
	Offset uint64 `json:"offset"`
	Size   uint64 `json:"size"`
}

// decodeMessagePack decodes the one value that lies in p at an offset, as if it were JSON.
func (p part) decodeMessagePack(offset uint64, into any) error {
	if offset <= p.size() && p.size()-offset > maxMessagePackBytes {
		return fmt.Errorf("%w: a table of kpack's is larger than %d MiB", limit.Err, maxMessagePackBytes>>20)
	}
	data, err := p.read(offset, p.size()-offset)
	if err != nil {
		return err
	}
	padding, err := msgp.Skip(data)
	if err != nil {
		return err
	}
	var text bytes.Buffer
	if _, err := msgp.UnmarshalAsJSON(&text, data[:len(data)-len(padding)]); err != nil {
		return err
	}
	return json.Unmarshal(text.Bytes(), into)
}

// readKpack visits the code objects of one host file, or for "" of all.
func (f *finder) readKpack(archive part, host string) error {
	table, err := readKpackTable(archive)
	if err != nil {
		return fmt.Errorf("the kpack archive's table: %w", err)
	}
	for _, key := range slices.Sorted(maps.Keys(table.Contents)) {
		if host != "" && key != host && !strings.HasPrefix(key, host+"#") {
			continue
		}
		for _, processor := range slices.Sorted(maps.Keys(table.Contents[key])) {
			entry := table.Contents[key][processor]
			if entry.Ordinal >= uint64(len(table.Blobs)) {
				return fmt.Errorf("the kpack archive has no code object %d", entry.Ordinal)
			}
			blob := table.Blobs[entry.Ordinal]
			image, err := archive.slice(blob.Offset, blob.Size)
			if err == nil && table.Scheme != "none" {
				image, err = f.expanded(image, entry.Size, expandZstd)
			}
			if err != nil {
				return fmt.Errorf("the kpack archive's code object %d: %w", entry.Ordinal, err)
			}
			image.Arch, image.Choice = processor, archive.Name+"\x00"+key
			if err := f.visit(image.named(key)); err != nil {
				return err
			}
		}
	}
	return nil
}

func readKpackTable(archive part) (table kpackTable, err error) {
	header, err := archive.header(filetype.Kpack, kpackHeaderSize)
	if err != nil {
		return table, err
	}
	c := cursor.At(header, 4)
	if version := c.U32(); version != 1 {
		return table, fmt.Errorf("version %d is not known", version)
	}
	if err := archive.decodeMessagePack(c.U64(), &table); err != nil {
		return table, err
	}
	switch table.Scheme {
	case "none":
	case "zstd-per-kernel":
		table.Blobs, err = zstdFrames(archive, table.ZstdOffset)
	default:
		err = fmt.Errorf("the compression %.40q is not known", table.Scheme)
	}
	return table, err
}

// zstdFrames reads a count, and then that many frames, each after its size.
func zstdFrames(archive part, offset uint64) ([]kpackBlob, error) {
	const wordSize = 4
	word, err := archive.read(offset, wordSize)
	count := cursor.Uint(word)
	if count > maxParts {
		return nil, errTooManyParts
	}
	var frames []kpackBlob
	for offset += wordSize; err == nil && uint64(len(frames)) < count; offset += wordSize + cursor.Uint(word) {
		word, err = archive.read(offset, wordSize)
		frames = append(frames, kpackBlob{offset + wordSize, cursor.Uint(word)})
	}
	return frames, err
}

// followKpack visits a host file's code objects in the archives that its section names.
func (f *finder) followKpack(section part) error {
	const mostPaths = 256
	var reference struct {
		Host  string   `json:"kernel_name"`
		Paths []string `json:"kpack_search_paths"`
	}
	err := section.decodeMessagePack(0, &reference)
	if err == nil && (reference.Host == "" || len(reference.Paths) == 0 || len(reference.Paths) > mostPaths) {
		err = errors.New("it does not name a host file and a few archives")
	}
	if err != nil {
		return fmt.Errorf("section %q: %w", kpackReferenceSection, err)
	}
	before, opened := len(f.images), 0
	for _, pattern := range reference.Paths {
		if f.beside == nil {
			break
		}
		for path, data := range f.beside(pattern) {
			opened++
			f.bytesLeft += maxExpansion * uint64(data.Size())
			if err := f.readKpack(part{Image{Name: section.Name, Data: data}, section.depth}, reference.Host); err != nil {
				return fmt.Errorf("%s: %w", path, err)
			}
		}
	}
	names := strings.Join(reference.Paths, " or ")
	switch {
	case len(f.images) > before:
		return nil
	case opened == 0:
		return fmt.Errorf("its GPU code was moved to the kpack archive %.1000s, which is not found beside it; name the archive itself", names)
	}
	return fmt.Errorf("its GPU code was moved to the kpack archive %.1000s, which has none for %.1000s", names, reference.Host)
}

// Beside opens the files that [ArchivePaths] gives for the file being read.
// Each file must stay open while its images are used.
type Beside func(path string) iter.Seq2[string, *io.SectionReader]

// ArchivePaths returns the files that a host file may mean by a path in its kpack reference.
func ArchivePaths(host, pattern string) (paths []string) {
	if resolved, err := filepath.EvalSymlinks(host); err == nil {
		host = resolved
	}
	if !filepath.IsAbs(pattern) {
		pattern = filepath.Join(filepath.Dir(host), pattern)
	}
	directory := filepath.Dir(pattern)
	prefix, suffix, isPattern := strings.Cut(filepath.Base(pattern), anyProcessor)
	if !isPattern {
		return []string{pattern}
	}
	entries, _ := os.ReadDir(directory) // the caller says that none was found
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), prefix+"gfx") && strings.HasSuffix(entry.Name(), suffix) {
			paths = append(paths, filepath.Join(directory, entry.Name()))
		}
	}
	return paths
}
