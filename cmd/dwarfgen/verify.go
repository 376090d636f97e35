package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/dwarfgen/dwarfgen/cmd/internal/flags"
	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/spell"
	"github.com/dwarfgen/dwarfgen/query"
)

// variablesInSummary is how many variables the text names; JSON has them all.
const variablesInSummary = 12

func init() { commands = append(commands, verifyCommand) }

func verifyCommand() *cobra.Command {
	var asJSON, strict bool
	var allow flags.Allowed
	cmd := &cobra.Command{
		Use:   "verify FILE...",
		Short: "Check a GPU debug binary",
		Long: `Check the structure of each binary, what its debug information means, and the
demands of its vendor's tools. Errors exit 1. Warnings do only with --strict.
Every GPU image in a fat binary, a bundle, an archive or a host file is checked.`,
		Example: "  dwarfgen verify saxpy.elf\n  dwarfgen verify --strict --json build/*.hsaco\n" +
			"  dwarfgen verify libkernels.so --arch sm_90 --allow frame-base",
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, paths []string) error {
			if err := allow.Check(); err != nil {
				return err
			}
			var outcome error
			out := bufio.NewWriter(cmd.OutOrStdout())
			for _, path := range paths {
				report, err := verifyPath(cmd, path, allow)
				if err != nil {
					fmt.Fprintf(cmd.ErrOrStderr(), "dwarfgen: %v\n", err)
					outcome = errReported
					continue
				}
				if asJSON {
					report.File = path
					err = json.NewEncoder(out).Encode(report)
				} else {
					printReport(out, path, report.Report)
				}
				if err := cmp.Or(err, out.Flush()); err != nil {
					return err
				}
				if report.Errors > 0 || strict && report.Warnings > 0 {
					fmt.Fprintf(cmd.ErrOrStderr(), "dwarfgen: %s failed verification\n", path)
					outcome = errReported
				}
			}
			return outcome
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one line of JSON for each file")
	cmd.Flags().BoolVar(&strict, "strict", false, "fail on warnings too")
	allow.Register(cmd.Flags())
	return cmd
}

func verifyPath(cmd *cobra.Command, path string, allow []string) (*query.Report, error) {
	b, err := openBinary(cmd, path, nil)
	if err != nil {
		return nil, err
	}
	defer b.Close() //nolint:errcheck // only read
	return b.Verify(allow...)
}

func printReport(w io.Writer, path string, report *inspect.Report) {
	for _, f := range report.Findings {
		place := path
		for _, within := range []string{f.Image, f.Place} {
			if within != "" {
				place += ": " + spell.Printable(within)
			}
		}
		fmt.Fprintf(w, "%s: %s: %s [%s]\n    so %s\n", place, f.Severity, spell.Printable(f.Message), f.Check, f.Consequence)
	}
	fmt.Fprintf(w, "%s: %s, %s", path, spell.Counted(report.Errors, "error"), spell.Counted(report.Warnings, "warning"))
	if report.Allowed > 0 {
		fmt.Fprintf(w, ", %d allowed", report.Allowed)
	}
	if left := report.Errors + report.Warnings - len(report.Findings); left > 0 {
		fmt.Fprintf(w, " (%d more of the same kinds are not shown)", left)
	}
	fmt.Fprintln(w)
	printCoverage(w, report.Coverage)
	for _, img := range report.Images {
		fmt.Fprintf(w, "%s: %s: %s, %s\n", path, spell.Printable(img.Image), spell.Counted(img.Errors, "error"), spell.Counted(img.Warnings, "warning"))
		printCoverage(w, img.Coverage)
	}
}

func printCoverage(w io.Writer, c *inspect.Coverage) {
	if c != nil {
		fmt.Fprintf(w, "  lines:     %s of %d code bytes\n", percentOf(c.BytesWithLine, c.CodeBytes), c.CodeBytes)
		printVariableCoverage(w, c.Variables)
	}
}

func printVariableCoverage(w io.Writer, variables []inspect.VariableCoverage) {
	if len(variables) == 0 {
		fmt.Fprintln(w, "  variables: none")
		return
	}
	var located, scope uint64
	for _, v := range variables {
		located, scope = located+v.BytesWithLocation, scope+v.ScopeBytes
	}
	fmt.Fprintf(w, "  variables: %s of the scope bytes of %s\n", percentOf(located, scope), spell.Counted(len(variables), "variable"))
	share := func(v inspect.VariableCoverage) float64 {
		return float64(v.BytesWithLocation) / float64(max(v.ScopeBytes, 1))
	}
	slices.SortStableFunc(variables, func(a, b inspect.VariableCoverage) int { return cmp.Compare(share(a), share(b)) })
	for _, v := range variables[:min(len(variables), variablesInSummary)] {
		fmt.Fprintf(w, "    %6s  %s in %s\n", percentOf(v.BytesWithLocation, v.ScopeBytes), spell.Printable(cmp.Or(v.Name, "??")), spell.Printable(v.Function))
	}
	if left := len(variables) - variablesInSummary; left > 0 {
		fmt.Fprintf(w, "            and %d with as much or more, which --json lists\n", left)
	}
}

// percentOf rounds down, so that 100% means all.
func percentOf(part, whole uint64) string {
	return fmt.Sprintf("%.1f%%", float64(int(1000*float64(part)/float64(max(whole, 1))))/10)
}
