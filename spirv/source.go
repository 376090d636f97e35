package spirv

import (
	"encoding/hex"
	"fmt"
	"math"
	"strings"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
)

// readSources records the files that OpSource and DebugSource name.
func (im *Importer) readSources() {
	var (
		file    dwarfgen.File // whose text is being gathered
		text    strings.Builder
		total   int // bytes of text; one string can be named many times
		hasText = map[dwarfgen.File]bool{}
	)
	start := func(next dwarfgen.File) {
		if text.Len() > 0 && file != (dwarfgen.File{}) && !hasText[file] {
			hasText[file] = true
			im.m.File(im.fileNames[file], withoutPreamble(text.String()))
		}
		text.Reset()
		file = next
	}
	add := func(in *instruction, piece string) {
		if total += len(piece); total > MaxSize {
			im.fail(in, dwarfgen.ErrLimit, "the source text is past the limit of %d MiB", MaxSize>>20)
			return
		}
		text.WriteString(piece)
	}
	// A unit whose kernels have no file goes by the first file that is recorded.
	if main := im.p.peek(im.p.mainUnit(), 2); main.op == debugSource {
		im.namedFile(main, 0)
	}
	im.each(func(in *instruction) {
		switch in.op {
		case opSource:
			start(im.namedFile(in, 2))
			add(in, in.text(3))
		case opSourceContinued:
			add(in, in.text(0))
		case debugSource:
			start(im.namedFile(in, 0))
			im.files[in.id] = file
			add(in, im.sourceText(in, file))
		case debugSourceContinued:
			add(in, im.text(in, 0))
		}
	})
	start(dwarfgen.File{})
}

// sourceText returns a DebugSource's text, or records the checksum in its place.
func (im *Importer) sourceText(in *instruction, file dwarfgen.File) string {
	if in.dialect == translator200 && len(in.args) > 2 {
		const md5Kind = 0
		if im.operand(in, 1) != none && im.integer(in, 1) == md5Kind {
			setMD5(file, im.text(in, 2))
		}
		return im.text(in, 3)
	}
	text := im.text(in, 1)
	if checksum, ok := strings.CutPrefix(text, "//__CSK_"); ok && !strings.Contains(text, "\n") {
		if digits, ok := strings.CutPrefix(checksum, "MD5:"); ok {
			setMD5(file, digits)
		}
		return ""
	}
	return text
}

func setMD5(file dwarfgen.File, digits string) {
	if sum, err := hex.DecodeString(digits); err == nil && len(sum) == 16 {
		file.SetMD5([16]byte(sum))
	}
}

// withoutPreamble cuts what glslang puts before the text for SPIR-V 1.0, which
// would shift every line.
func withoutPreamble(text string) string {
	if strings.HasPrefix(text, "// OpModuleProcessed ") {
		if _, rest, found := strings.Cut(text, "\n#line 1\n"); found {
			return rest
		}
	}
	return text
}

// namedFile returns the file whose name is operand i. One with no name, as of a
// shader compiled from memory, is given one if it has code, and is else the zero File.
func (im *Importer) namedFile(in *instruction, i int) dwarfgen.File {
	key, name := im.operandOf(in, i, "a string", opString).id, im.text(in, i)
	if name == "" && in.op == debugSource && im.hasLines(in.id) {
		key = in.id // several may share the empty name
	}
	file, known := im.files[key]
	if known {
		return file
	}
	if name == "" && key != 0 && im.hasLines(key) {
		name = fmt.Sprintf("<unnamed %d>", key)
		im.warnf(in, "a file with no name is called %s", name)
	}
	if name != "" {
		file = im.m.File(name, "")
		im.fileNames[file] = name
	}
	im.files[key] = file
	return file
}

// hasLines reports whether an OpLine or a DebugLine names a string or a source.
func (im *Importer) hasLines(id ID) bool {
	if im.withLines == nil {
		im.withLines = map[ID]bool{}
		im.each(func(in *instruction) {
			if in.op == opLine || in.op == debugLine {
				im.withLines[ID(in.arg(0))] = true
			}
		})
	}
	return im.withLines[id]
}

// fileOf returns the file of a Source operand.
func (im *Importer) fileOf(in *instruction, i int) dwarfgen.File {
	source := im.operandOf(in, i, "a source", debugSource, opString)
	if source.op == opString {
		return im.namedFile(in, i)
	}
	return im.files[source.id]
}

// position reads the Source, Line and Column operands that start at i.
func (im *Importer) position(in *instruction, i int) dwarfgen.Pos {
	return im.pos(in, im.fileOf(in, i), im.number(in, i+1), im.number(in, i+2))
}

func (im *Importer) pos(at *instruction, file dwarfgen.File, line, column uint32) dwarfgen.Pos {
	switch {
	case file == dwarfgen.File{}:
		if line != 0 {
			im.warnf(at, "a line in a file with no name is left out")
		}
		return dwarfgen.Pos{}
	case line > math.MaxInt32:
		im.warnf(at, "a line number past %d is left out", math.MaxInt32)
		return file.Pos(0, 0)
	case column > math.MaxInt32: // some producers write -1 for none
		column = 0
	}
	return file.Pos(int(line), int(column))
}
