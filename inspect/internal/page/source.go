package page

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/dwarfgen/dwarfgen/inspect/internal/model"
)

// sourceFile is a file on the page.
type sourceFile struct {
	Path string `json:"path"`
	Text string `json:"text"`
	Note string `json:"note,omitempty"` // why the text is missing or doubtful

	// CopiedFrom is the file on disk that the text is from.
	CopiedFrom string `json:"-"`
}

func (o Options) checkSourceDirs() {
	for _, dir := range o.SourceDirs {
		if info, err := os.Stat(dir); err != nil {
			o.Warn(fmt.Errorf("source directory %s: %w", dir, errors.Unwrap(err)))
		} else if !info.IsDir() {
			o.Warn(fmt.Errorf("source directory %s: not a directory", dir))
		}
	}
}

func (b *builder) sourceOf(f *model.File) sourceFile {
	found := b.finder.Find(f)
	file := sourceFile{Path: f.Path, Text: found.Text, Note: found.Doubt}
	if !utf8.ValidString(file.Text) {
		file.Note = strings.TrimPrefix(file.Note+"; it is not UTF-8, so some characters are wrong", "; ")
	}
	if file.Note != "" {
		b.options.Warn(fmt.Errorf("source %q: %s", f.Path, file.Note))
	}
	if found.Path != "" && len(f.Source) == 0 {
		file.CopiedFrom = found.Path
		b.options.Copied(found.Path)
	}
	return file
}
