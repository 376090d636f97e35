package testtool

import (
	"debug/dwarf"
	"errors"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// Row is a line row as a reader that we did not write decodes it.
type Row struct {
	Address       uint64
	File          string // with its directory
	Line, Column  int
	Discriminator int
	IsStmt        bool
	PrologueEnd   bool
	EpilogueBegin bool
	EndSequence   bool
}

// GoRows returns the rows of every unit, as debug/dwarf reads them.
func GoRows(t testing.TB, data *dwarf.Data) []Row {
	t.Helper()
	var rows []Row
	for units := data.Reader(); ; units.SkipChildren() {
		unit, err := units.Next()
		must(t, err)
		if unit == nil {
			return rows
		}
		lines, err := data.LineReader(unit)
		must(t, err)
		for {
			var e dwarf.LineEntry
			if err = lines.Next(&e); errors.Is(err, io.EOF) {
				break
			}
			must(t, err)
			rows = append(rows, Row{
				e.Address, e.File.Name, e.Line, e.Column, e.Discriminator, e.IsStmt, e.PrologueEnd, e.EpilogueBegin, e.EndSequence,
			})
		}
	}
}

// LLVMRows returns the rows of a file, as llvm-dwarfdump prints them. Relative
// names are joined to directory, which version 4 keeps outside the table.
func LLVMRows(t testing.TB, file, directory string) []Row {
	t.Helper()
	var rows []Row
	var dirs, files map[int]string
	var fileNumber int
	for line := range strings.Lines(Run(t, "llvm-dwarfdump", "--debug-line", file)) {
		line = strings.TrimSpace(line)
		key, value, _ := strings.Cut(line, ": ")
		switch fields := strings.Fields(line); {
		case strings.HasPrefix(line, "debug_line["):
			dirs, files = map[int]string{0: directory}, map[int]string{}
		case strings.HasPrefix(line, "include_directories["):
			_, name, _ := strings.Cut(line, "= ")
			dirs[bracketed(t, line)] = unquote(t, name)
		case strings.HasPrefix(line, "file_names["):
			fileNumber = bracketed(t, line)
		case key == "name":
			files[fileNumber] = unquote(t, value)
		case key == "dir_index":
			if dir := dirs[number(t, value)]; !path.IsAbs(files[fileNumber]) {
				files[fileNumber] = path.Join(dir, files[fileNumber])
			}
		case strings.HasPrefix(line, "0x"):
			address, err := strconv.ParseUint(fields[0], 0, 64)
			must(t, err)
			has := func(flag string) bool { return slices.Contains(fields[7:], flag) }
			rows = append(rows, Row{
				address, files[number(t, fields[3])], number(t, fields[1]), number(t, fields[2]), number(t, fields[5]),
				has("is_stmt"), has("prologue_end"), has("epilogue_begin"), has("end_sequence"),
			})
		}
	}
	return rows
}

// ReadelfRows returns what readelf prints of a file's rows: the address, the
// file's base name, the line and the statement flag. It leaves out the ends of
// sequences.
func ReadelfRows(t testing.TB, file string) []Row {
	t.Helper()
	var rows []Row
	for line := range strings.Lines(Run(t, "readelf", "--wide", "--debug-dump=decodedline", file)) {
		fields := strings.Fields(line)
		if len(fields) < 3 {
			continue
		}
		lineNumber, errLine := strconv.Atoi(fields[1])
		address, errAddress := strconv.ParseUint(fields[2], 0, 64)
		if errLine == nil && errAddress == nil {
			rows = append(rows, Row{Address: address, File: path.Base(fields[0]), Line: lineNumber, IsStmt: fields[len(fields)-1] == "x"})
		}
	}
	return rows
}

func bracketed(t testing.TB, line string) int {
	return number(t, line[strings.Index(line, "[")+1:strings.Index(line, "]")])
}

func number(t testing.TB, s string) int {
	n, err := strconv.Atoi(strings.TrimSpace(s))
	must(t, err)
	return n
}

func unquote(t testing.TB, s string) string {
	text, err := strconv.Unquote(strings.TrimSpace(s))
	must(t, err)
	return text
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
