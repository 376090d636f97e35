// Package page draws a binary's source beside its code as one HTML file. The
// content travels as JSON, and the script puts it on the page only as text.
package page

import (
	"bytes"
	"cmp"
	"embed"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"html/template"
	"io"
	"strings"

	"github.com/dwarfgen/dwarfgen/inspect/internal/model"
	"github.com/dwarfgen/dwarfgen/inspect/internal/source"
	"github.com/dwarfgen/dwarfgen/inspect/internal/wave"
	"github.com/dwarfgen/dwarfgen/internal/defect"
	"github.com/dwarfgen/dwarfgen/internal/limit"
)

var (
	//go:embed page.html
	layout string
	//go:embed page.css
	style template.CSS
	//go:embed script
	modules embed.FS
)

// Options is inspect.ViewOptions, with no function nil.
type Options struct {
	Title, Listing      string
	SourceDirs, Summary []string
	Stop                *Stop
	Warn                func(error)
	Copied              func(path string)
}

// Stop is the instruction that a wave stopped at, and the position of the frame to show there.
type Stop struct {
	PC       uint64
	Position model.Position
}

type stop struct {
	Kernel int    `json:"kernel"`
	Offset uint64 `json:"offset"`
	position
}

// content is what the script draws. Its parts refer to each other by index,
// with -1 for none. What many scopes have in common stands once, so that the
// page grows only as the DWARF does.
type content struct {
	Kernels       []kernel      `json:"kernels"`
	Sources       []sourceFile  `json:"sources"`
	Functions     []function    `json:"functions"`
	Declarations  []declaration `json:"declarations"`
	VariableLists [][]int       `json:"variableLists"` // of declarations
	Locations     []location    `json:"locations"`
	Stop          *stop         `json:"stop,omitempty"`
}

// position is a place in the source.
type position struct {
	Source int `json:"source"`
	Line   int `json:"line"`
	Column int `json:"column,omitempty"`
}

// builder gathers what the kernels share.
type builder struct {
	program   *model.Program
	evaluator *wave.Prober
	budget    *limit.Budget
	err       error // set once the budget is overdrawn
	listing   listing
	options   Options
	finder    source.Finder

	sources       table[*model.File, sourceFile]
	lastLines     []int // for each source, the highest line that is referred to
	functions     table[function, function]
	declarations  table[declaration, declaration]
	variableLists table[string, []int]
	locations     table[location, location]
}

// Write writes the page. It writes nothing if the content cannot be gathered.
func Write(w io.Writer, binary *wave.Binary, o Options) error {
	p := binary.Program
	if faults := p.LoadVariables(); len(faults) > 0 {
		return faults[0]
	}
	o.checkSourceDirs()
	b := &builder{
		program: p, evaluator: wave.NewProber(binary), options: o, finder: source.Finder{Program: p, Dirs: o.SourceDirs},
		budget: defect.NewBudget(p.Image.Size + int64(len(o.Listing))),
	}
	if o.Listing != "" {
		var err error
		if b.listing, err = readListing(p, o.Listing); err != nil {
			return err
		}
	}
	for _, note := range b.listing.notes {
		o.Warn(errors.New(note))
	}
	kernels := make([]kernel, len(p.Kernels))
	var stopped *stop
	for i, k := range p.Kernels {
		if o.Stop != nil && p.KernelAt(o.Stop.PC) == k {
			stopped = &stop{i, o.Stop.PC - k.Low, b.positionOf(o.Stop.Position)}
		}
		kernels[i] = b.kernelOf(k)
		if b.err != nil {
			return b.err
		}
	}
	b.noteShortSources(o.Warn)
	imports, err := importMap()
	if err != nil {
		return err
	}
	return template.Must(template.New("page").Parse(layout)).Execute(w, map[string]any{
		"Title":        cmp.Or(o.Title, "dwarfgen view"),
		"Target":       targetOf(p),
		"ListingNotes": b.listing.notes,
		"Summary":      o.Summary,
		"Style":        style,
		"ImportMap":    imports,
		"Content":      content{kernels, b.sources.all(), b.functions.all(), b.declarations.all(), b.variableLists.all(), b.locations.all(), stopped},
	})
}

// targetOf names the code's instruction set. SPIR-V has no ELF machine of its own, so it borrows another's.
func targetOf(p *model.Program) string {
	if len(p.Kernels) > 0 {
		code := p.Code(p.Kernels[0].Low)
		if bytes.HasPrefix(code, []byte(spirvMagic)) || bytes.HasPrefix(code, []byte(spirvMagicBigEndian)) {
			return "SPIR-V"
		}
	}
	return strings.TrimSpace(p.Target.String() + " " + p.Target.Processor())
}

// noteShortSources notes each source that ends before a line that the binary refers to.
func (b *builder) noteShortSources(warn func(error)) {
	for i, last := range b.lastLines {
		s := &b.sources.values[i]
		lines := strings.Count(strings.TrimSuffix(lineEnds.Replace(s.Text), "\n"), "\n") + 1
		if s.Text != "" && lines < last {
			note := fmt.Sprintf("it ends at line %d and the binary refers to line %d, so it is not the source of this build", lines, last)
			warn(fmt.Errorf("source %q: %s", s.Path, note))
			s.Note = strings.TrimPrefix(s.Note+"; "+note, "; ")
		}
	}
}

// spend takes a cost in bytes from the budget, and reports whether work may go on.
func (b *builder) spend(cost int) bool {
	b.err = cmp.Or(b.err, b.budget.Spend(cost))
	return b.err == nil
}

func (b *builder) positionOf(pos model.Position) position {
	if pos.File == nil {
		return position{-1, pos.Line, pos.Column}
	}
	index := b.sources.add(pos.File, func() sourceFile {
		b.lastLines = append(b.lastLines, 0)
		return b.sourceOf(pos.File)
	})
	b.lastLines[index] = max(b.lastLines[index], pos.Line)
	return position{index, pos.Line, pos.Column}
}

// importMap puts each of the script's modules into the page as a data URL, so
// that they import each other with no bundler and no second file.
func importMap() (template.HTML, error) {
	files, err := modules.ReadDir("script")
	if err != nil {
		return "", err
	}
	imports := map[string]string{}
	for _, f := range files {
		text, err := modules.ReadFile("script/" + f.Name())
		if err != nil {
			return "", err
		}
		imports["view/"+f.Name()] = "data:text/javascript;base64," + base64.StdEncoding.EncodeToString(text)
	}
	text, err := json.Marshal(map[string]any{"imports": imports})
	return template.HTML(`<script type="importmap">` + string(text) + `</script>`), err
}

// table is a list with one value for each key. Its zero value is empty.
type table[K comparable, V any] struct {
	indexes map[K]int
	values  []V
}

// add returns the index of a key's value, which it builds the first time.
func (t *table[K, V]) add(key K, build func() V) int {
	index, ok := t.indexes[key]
	if !ok {
		if t.indexes == nil {
			t.indexes = map[K]int{}
		}
		index = len(t.values)
		t.indexes[key] = index
		t.values = append(t.values, build())
	}
	return index
}

// all never returns nil, which JSON would spell as null.
func (t *table[K, V]) all() []V { return append([]V{}, t.values...) }
