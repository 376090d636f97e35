package inspect

import (
	"io"

	"github.com/dwarfgen/dwarfgen/inspect/internal/page"
)

// ViewOptions says what [File.WriteHTML] puts on the page besides the binary.
type ViewOptions struct {
	Title string
	// Listing is the output of llvm-objdump -d, nvdisasm, iga -d -Xprint-pc or
	// spirv-dis --offsets. One whose encodings differ from the code is refused.
	// Without one the page shows the code's bytes.
	Listing string
	// SourceDirs are searched for a source that is neither in the binary nor at
	// its own path, by ever shorter tails of that path. A file under them is shown
	// even if it does not look like source code.
	SourceDirs []string

	// Stop, if its Binary is this file, is where a wave stopped. The page opens
	// at that frame, and marks its instruction.
	Stop FrameDetail
	// Summary is lines to show above the code, such as why the wave stopped.
	Summary []string

	// Warn, if not nil, is told what the page lacks or may show wrongly.
	Warn func(error)
	// Copied, if not nil, is told of each file on disk that the page holds a copy of.
	Copied func(path string)
}

// WriteHTML writes one self-contained page that shows source beside code, with
// inlined calls and the live ranges of variables. It copies into the page the
// sources that the binary names, but no file that is not plausibly source code.
func (f *File) WriteHTML(w io.Writer, options ViewOptions) error {
	if options.Warn == nil {
		options.Warn = func(error) {}
	}
	if options.Copied == nil {
		options.Copied = func(string) {}
	}
	o := page.Options{
		Title: options.Title, Listing: options.Listing, SourceDirs: options.SourceDirs,
		Summary: options.Summary, Warn: options.Warn, Copied: options.Copied,
	}
	if stop := options.Stop; stop.Binary == f && stop.Place.hasPC {
		o.Stop = &page.Stop{PC: stop.Place.pc, Position: stop.frame.Position}
	}
	return page.Write(w, f.binary, o)
}
