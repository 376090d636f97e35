package inspect

import (
	"cmp"
	"errors"
	"io"

	"github.com/dwarfgen/dwarfgen/inspect/internal/check"
	"github.com/dwarfgen/dwarfgen/inspect/internal/debugfile"
	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/container"
	"github.com/dwarfgen/dwarfgen/internal/defect"
	"github.com/dwarfgen/dwarfgen/internal/input"
	"github.com/dwarfgen/dwarfgen/internal/parallel"
	"github.com/dwarfgen/dwarfgen/target"
)

// Severity says how bad a finding is.
type Severity string

// The severities.
const (
	// SeverityError marks what makes a tool fail or mislead.
	SeverityError Severity = "error"
	// SeverityWarning marks what loses information, or troubles only some tools.
	SeverityWarning Severity = "warning"
)

// Finding is one thing wrong with a binary.
type Finding struct {
	Severity Severity `json:"severity"`
	// Check names the rule, such as "row-outside-code". Names do not change; wording may.
	Check string `json:"check"`
	// Place is a section or a kernel, usually with an offset; "" for the file as a whole.
	Place       string `json:"place"`
	Message     string `json:"message"`
	Consequence string `json:"consequence"`
	// Image is the [Image.String] of the image that it is in; "" for the file itself.
	Image string `json:"image,omitempty"`
}

// Report is what [Verify] found.
type Report struct {
	Target target.Target `json:"-"` // none if the file is no binary for any
	// Errors and Warnings count every finding, though Findings keeps only the
	// first 50 of each check in each image.
	Errors   int       `json:"errors"`
	Warnings int       `json:"warnings"`
	Findings []Finding `json:"findings"`
	// Allowed counts the findings of allowed checks, which are in none of the above.
	Allowed int `json:"allowed,omitempty"`
	// Coverage is that of the file's own code. It is nil if there is none to
	// check, or damage kept it from loading.
	Coverage *Coverage `json:"coverage,omitempty"`
	// Images are those inside the file that were checked. The totals above include theirs.
	Images []ImageReport `json:"images,omitempty"`
}

// ImageReport sums up one image of a container. Its findings are in the [Report].
type ImageReport struct {
	Image    string    `json:"image"` // as in [Finding]
	Arch     string    `json:"arch"`
	Errors   int       `json:"errors"`
	Warnings int       `json:"warnings"`
	Coverage *Coverage `json:"coverage,omitempty"`
}

// Coverage says how much of the code the debug information describes.
type Coverage struct {
	CodeBytes     uint64             `json:"code_bytes"`
	BytesWithLine uint64             `json:"bytes_with_line"` // line 0 does not count
	Variables     []VariableCoverage `json:"variables"`
}

// VariableCoverage says over how much of its scope a variable has a value. A
// variable of an inlined function has one for each call.
type VariableCoverage struct {
	Name              string `json:"name"`
	Function          string `json:"function"`
	Line              int    `json:"line"` // of its declaration; 0 if not known
	ScopeBytes        uint64 `json:"scope_bytes"`
	BytesWithLocation uint64 `json:"bytes_with_location"`
}

// Checks returns the name of every check, sorted.
func Checks() []string {
	var names []string
	for _, rule := range check.Rules {
		names = append(names, rule.Name)
	}
	for _, t := range target.All() {
		for _, demand := range arch.Ref(t).Spec().Consumers.Demands {
			names = append(names, demand.Check)
		}
	}
	return sortedSet(names)
}

// Verify checks a binary's structure, what its debug information means, and
// the demands of its vendor's tools. It checks every image of a [Container].
// Whatever is wrong with the content is a finding. The error is for input that
// cannot be read, or is too large.
func Verify(r io.Reader) (*Report, error) {
	c, err := ReadContainer(r)
	if err != nil {
		return nil, err
	}
	return VerifyImages(c.Images, VerifyOptions{})
}

// VerifyOptions says how [VerifyImages] checks.
type VerifyOptions struct {
	// Allow names [Checks] whose findings are only counted.
	Allow []string
	// DebugDirs is as in [OpenOptions].
	DebugDirs []string
}

// VerifyImages is [Verify] for some of a container's images. For a stripped
// binary from [OpenContainer], it checks the separate debug file.
//
// It passes over images with no machine code. Beside GPU code, it also passes
// over host code that has no debug information, or is for no target.
func VerifyImages(images []Image, options VerifyOptions) (*Report, error) {
	report := &Report{Findings: []Finding{}}
	checked := false
	for part, err := range parallel.Map(images, options.checkIfNeeded) {
		if err != nil {
			return nil, err
		}
		if part != nil {
			checked = true
			report.add(part)
		}
	}
	switch {
	case checked:
	case len(images) > 0 && images[0].Whole:
		return options.check(images[0])
	default:
		nothing := defect.Whole(defect.NoDebugInfo, "no image has both machine code and debug information")
		return reportOf(check.Failure(nothing, options.Allow), ""), nil
	}
	return report, nil
}

// checkIfNeeded returns nil for an image that is passed over.
func (o VerifyOptions) checkIfNeeded(img Image) (*Report, error) {
	defer container.Hold(img.data)()
	if !img.needsCheck() {
		return nil, nil
	}
	return o.check(img)
}

func (img Image) needsCheck() bool {
	contents, err := img.Contents()
	switch {
	case err != nil:
		return true
	case img.Number == 0:
		return img.Arch != "" && (contents.HasLines || contents.HasVariables)
	}
	return contents.HasCode
}

func (o VerifyOptions) check(img Image) (*Report, error) {
	var result *check.Result
	switch raw, err := img.Bytes(); {
	case errors.Is(err, ErrMalformed):
		result = check.Failure(err, o.Allow)
	case err != nil:
		return nil, err
	case img.Format == string(container.ISA):
		result = check.Failure(defect.Whole(defect.NoDebugInfo, "the binary has no debug data for the kernel"), o.Allow)
	default:
		result = check.Run(raw, o.Allow, debugfile.Finder{Path: img.path, Dirs: o.DebugDirs, ReadFile: input.ReadFile})
	}
	if img.Whole {
		r := reportOf(result, "")
		r.Target, r.Coverage = result.Target, coverageOf(result.Coverage)
		return r, nil
	}
	r := reportOf(result, img.String())
	r.Images = []ImageReport{{img.String(), img.Arch, result.Errors, result.Warnings, coverageOf(result.Coverage)}}
	return r, nil
}

// add takes in the report of one image.
func (r *Report) add(part *Report) {
	r.Errors += part.Errors
	r.Warnings += part.Warnings
	r.Allowed += part.Allowed
	r.Target, r.Coverage = cmp.Or(r.Target, part.Target), cmp.Or(r.Coverage, part.Coverage)
	r.Findings, r.Images = append(r.Findings, part.Findings...), append(r.Images, part.Images...)
}

func reportOf(result *check.Result, image string) *Report {
	r := &Report{Errors: result.Errors, Warnings: result.Warnings, Allowed: result.Allowed, Findings: []Finding{}}
	for _, f := range result.Findings {
		severity := SeverityWarning
		if f.Error {
			severity = SeverityError
		}
		r.Findings = append(r.Findings, Finding{severity, f.Name, f.Place, f.Message, f.Consequence, image})
	}
	return r
}

func coverageOf(c *check.Coverage) *Coverage {
	if c == nil {
		return nil
	}
	coverage := &Coverage{c.CodeBytes, c.BytesWithLine, make([]VariableCoverage, len(c.Variables))}
	for i, v := range c.Variables {
		function := cmp.Or(v.Scope.Frame.Name, v.Scope.Frame.LinkageName)
		coverage.Variables[i] = VariableCoverage{v.Name, function, v.Decl.Line, v.ScopeBytes, v.BytesWithLocation}
	}
	return coverage
}
