package main

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dwarfgen/dwarfgen/cmd/internal/flags"
	"github.com/dwarfgen/dwarfgen/description"
	"github.com/dwarfgen/dwarfgen/elfpack"
	"github.com/dwarfgen/dwarfgen/internal/input"
	"github.com/dwarfgen/dwarfgen/internal/limit"
	"github.com/dwarfgen/dwarfgen/internal/outfile"
	"github.com/dwarfgen/dwarfgen/target"
)

func init() { commands = append(commands, newPackCommand) }

type packCommand struct {
	flags.Layout
	output, kernel, machine, split, codeMap string
	debug                                   []string
	keep, strip                             bool
}

func newPackCommand() *cobra.Command {
	var p packCommand
	cmd := &cobra.Command{
		Use:   "pack IN -o OUT",
		Short: "Repackage an ELF file, or attach debug information to it",
		Long: "Pack renames an ELF file's code section, gives it program headers and load addresses,\n" +
			"attaches the debug information of other files, or splits off or strips its own. IN may be OUT.",
		Example: "  dwarfgen pack debug.o -o saxpy.elf --kernel saxpy\n" +
			"  dwarfgen pack module.zebin -o loaded.elf --type exec --base saxpy=0x800000010000\n" +
			"  dwarfgen pack saxpy.cubin -o saxpy.cubin --debug saxpy.elf\n" +
			"  dwarfgen pack new.cubin -o new.cubin --debug old.cubin --map moves.json\n" +
			"  dwarfgen pack blur.hsaco -o blur.hsaco --build-id --split-debug blur.debug",
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return p.run(cmd, args[0]) },
	}
	set := cmd.Flags()
	set.StringVarP(&p.output, "output", "o", "", "write the result to `OUT`; - is standard output")
	set.StringVar(&p.kernel, "kernel", "", "rename .text to .text.`NAME`")
	set.StringVar(&p.machine, "machine", "", "set e_machine to `M`, a target's name or a number; relocation types follow")
	set.StringArrayVar(&p.debug, "debug", nil, "attach the debug sections of `FILE`, in place of those in IN; may be repeated")
	set.StringVar(&p.codeMap, "map", "", "with --debug, IN is that file with its code rewritten as `MAP.json` says")
	set.BoolVar(&p.keep, "keep", false, "with --debug, keep what IN says of the other functions")
	set.StringVar(&p.split, "split-debug", "", "move the debug sections to `FILE`, and link to it")
	set.BoolVar(&p.strip, "strip-debug", false, "take out all debug information")
	p.Register(set, "that of IN")
	cobra.CheckErr(cmd.MarkFlagRequired("output"))
	return cmd
}

func (p *packCommand) run(cmd *cobra.Command, path string) error {
	options, err := p.packOptions(path)
	if err != nil {
		return err
	}
	in, err := openPackable(path, cmd.InOrStdin())
	if err != nil {
		return err
	}
	defer in.close()
	if err := p.attach(cmd, in); err != nil {
		return err
	}
	err = in.Pack(options)
	if err == nil && p.strip {
		err = in.StripDebug()
	}
	if err != nil {
		return fmt.Errorf("%s: %w", in.name, err)
	}
	if err := p.write(cmd, in, path); err != nil {
		return err
	}
	for _, warning := range in.Warnings() {
		fmt.Fprintf(cmd.ErrOrStderr(), "dwarfgen: warning: %s: %v\n", in.name, warning)
	}
	return nil
}

// write lets only OUT replace an input, and only IN.
func (p *packCommand) write(cmd *cobra.Command, in packable, path string) error {
	writer := outfile.Writer{Stdout: cmd.OutOrStdout(), Inputs: append(p.otherThan(path), path)}
	binary := outfile.Output{Path: p.output, CopyOf: path, Fill: func(w io.Writer) error {
		defer in.close() // Windows cannot replace an open file
		_, err := in.WriteTo(w)
		return err
	}}
	if p.split == "" {
		return writer.Write(binary)
	}
	debug := outfile.Output{Path: p.split, PartOf: append([]string{path, p.output}, p.debug...), Fill: func(w io.Writer) error {
		if err := in.SplitDebug(w, filepath.Base(p.split)); err != nil {
			return fmt.Errorf("%s: %w", in.name, err)
		}
		return nil
	}}
	return writer.Write(debug, binary)
}

// otherThan returns the inputs that are not IN.
func (p *packCommand) otherThan(path string) []string {
	others := slices.DeleteFunc(slices.Clone(p.debug), func(debug string) bool { return outfile.Same(debug, path) })
	if p.codeMap != "" {
		others = append(others, p.codeMap)
	}
	return others
}

func (p *packCommand) attach(cmd *cobra.Command, in packable) error {
	if len(p.debug) == 0 {
		return nil
	}
	var files []*elfpack.File
	var names []string
	for _, path := range p.debug {
		debug, err := openPackable(path, cmd.InOrStdin())
		if err != nil {
			return err
		}
		defer debug.close()
		files, names = append(files, debug.File), append(names, debug.name)
	}
	if p.keep {
		in.Keep()
	}
	var err error
	if p.codeMap == "" {
		err = in.AttachFromAll(files)
	} else {
		err = p.attachRewritten(cmd.InOrStdin(), in.File, files[0])
	}
	if err != nil {
		return fmt.Errorf("attaching %s to %s: %w", strings.Join(names, ", "), in.name, err)
	}
	return nil
}

func (p *packCommand) attachRewritten(text io.Reader, rewritten, old *elfpack.File) error {
	name := "the map"
	if p.codeMap != "-" {
		file, err := os.Open(p.codeMap)
		if err != nil {
			return err
		}
		defer func() { _ = file.Close() }() // it is only read
		text, name = file, p.codeMap
	}
	m, err := description.ReadMap(text)
	if err == nil {
		err = m.Attach(rewritten, old)
	}
	if _, isInMap := errors.AsType[*description.Error](err); isInMap || m == nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return err
}

func (p *packCommand) packOptions(path string) (elfpack.Options, error) {
	o, err := p.Options()
	if err != nil {
		return o, err
	}
	inputs := append([]string{path, p.codeMap}, p.debug...)
	switch piped := slices.Index(inputs, "-"); {
	case p.split != "" && outfile.Same(p.split, p.output):
		return o, wrongCallf("--split-debug and --output name the same file")
	case piped >= 0 && slices.Contains(inputs[piped+1:], "-"):
		return o, wrongCallf("IN and --debug cannot both be standard input, nor can --map and either of them")
	case p.codeMap != "" && len(p.debug) != 1:
		return o, wrongCallf("--map needs one --debug, the binary that IN was rewritten from")
	case p.keep && len(p.debug) == 0:
		return o, wrongCallf("--keep needs --debug")
	case p.strip && (p.split != "" || len(p.debug) > 0):
		return o, wrongCallf("--strip-debug discards the debug information, so it cannot go with --debug or --split-debug")
	case p.split == "-":
		return o, wrongCallf("--split-debug needs a file, since the output links to it by name")
	}
	// Attaching, splitting, stripping and an id leave a binary as its driver expects it.
	if len(p.debug) > 0 || p.split != "" || p.strip || o.BuildID {
		p.KeepProgramHeader(&o)
	}
	o.Kernel, o.KeepLoadable = p.kernel, replaces(p.output, path)
	if p.machine != "" {
		o.Machine, err = parseMachine(p.machine)
	}
	return o, err
}

// replaces reports whether an output takes the place of an input file.
func replaces(output, input string) bool {
	return output != "-" && input != "-" && outfile.Same(output, input)
}

func parseMachine(name string) (elf.Machine, error) {
	if number, err := strconv.ParseUint(name, 0, 16); err == nil && number != 0 {
		return elf.Machine(number), nil
	}
	t, err := target.Parse(name)
	if err != nil {
		return 0, wrongCallf("--machine: %v, or a number from 1 to 65535", err)
	}
	return t.Machine(), nil
}

// maxPipedELF bounds an ELF file that cannot be read at an offset, and so must
// be held in memory.
const maxPipedELF = 1 << 30

// packable is an ELF file that is open for elfpack to stream from.
type packable struct {
	*elfpack.File
	name  string
	close func()
}

func openPackable(path string, stdin io.Reader) (packable, error) {
	p := packable{name: "standard input", close: func() {}}
	var err error
	if path == "-" {
		p.File, err = readPipedELF(stdin)
	} else {
		file, openErr := os.Open(path)
		if openErr != nil {
			return p, openErr
		}
		p.name, p.close = path, func() { _ = file.Close() } // it was only read
		if data := input.InPlace(file); data != nil {
			p.File, err = elfpack.Read(file, data.Size())
		} else {
			p.File, err = readPipedELF(file)
		}
	}
	if err != nil {
		p.close()
		return p, fmt.Errorf("%s: %w", p.name, err)
	}
	return p, nil
}

func readPipedELF(r io.Reader) (*elfpack.File, error) {
	data, err := limit.ReadAll(r, maxPipedELF)
	if errors.Is(err, limit.Err) {
		err = fmt.Errorf("%w for piped input; name a file instead", err)
	}
	if err != nil {
		return nil, err
	}
	return elfpack.Read(bytes.NewReader(data), int64(len(data)))
}
