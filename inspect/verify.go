package inspect

import (
	"cmp"
	"io"

	"github.com/dwarfgen/dwarfgen/inspect/internal/check"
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
}

// Report is what [Verify] found.
type Report struct {
	Target target.Target `json:"-"` // none if the file is no binary for any
	// Errors and Warnings count every finding, though Findings keeps only the
	// first 50 of each check.
	Errors   int       `json:"errors"`
	Warnings int       `json:"warnings"`
	Findings []Finding `json:"findings"`
	// Coverage is nil if damage kept the file from loading.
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

// Verify checks a binary's structure, what its debug information means, and
// the demands of its vendor's tools. Whatever is wrong with the content is a
// finding. The error is for input that cannot be read, or is too large.
func Verify(r io.Reader) (*Report, error) {
	raw, err := readAll(r)
	if err != nil {
		return nil, err
	}
	result := check.Run(raw)
	report := &Report{Target: result.Target, Errors: result.Errors, Warnings: result.Warnings, Findings: []Finding{}}
	for _, f := range result.Findings {
		severity := SeverityWarning
		if f.Error {
			severity = SeverityError
		}
		report.Findings = append(report.Findings, Finding{severity, f.Name, f.Place, f.Message, f.Consequence})
	}
	if c := result.Coverage; c != nil {
		report.Coverage = &Coverage{c.CodeBytes, c.BytesWithLine, make([]VariableCoverage, len(c.Variables))}
		for i, v := range c.Variables {
			function := cmp.Or(v.Scope.Frame.Name, v.Scope.Frame.LinkageName)
			report.Coverage.Variables[i] = VariableCoverage{v.Name, function, v.Decl.Line, v.ScopeBytes, v.BytesWithLocation}
		}
	}
	return report, nil
}
