package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/dwarfgen/dwarfgen/cmd/internal/flags"
	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/internal/limit"
	"github.com/dwarfgen/dwarfgen/internal/outfile"
	"github.com/dwarfgen/dwarfgen/spirv"
	"github.com/dwarfgen/dwarfgen/target"
)

func init() { commands = append(commands, newSPIRVCommand) }

// listingSymbol names the code of the output, which is the whole module.
const listingSymbol = "spirv_module"

type spirvFlags struct {
	flags.Layout
	prefixes              flags.Prefixes
	output, target, dwarf string
}

func newSPIRVCommand() *cobra.Command {
	var f spirvFlags
	cmd := &cobra.Command{
		Use:   "spirv MODULE -o OUT",
		Short: "Turn a SPIR-V module's debug information into DWARF",
		Long: `Spirv writes a debug ELF whose code is the module itself: the address of an
instruction is its offset in bytes, as "spirv-dis --offsets" prints it.`,
		Example: `  dwarfgen spirv shader.spv -o shader.elf
  dwarfgen lookup shader.elf 0x1a40`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return f.run(cmd, args[0]) },
	}
	cmd.Flags().StringVarP(&f.output, "output", "o", "", "write to the file `OUT`, or - for standard output")
	cmd.Flags().StringVar(&f.target, "target", target.X86_64.String(),
		"the `NAME` of the target whose ELF machine and address spaces are used; every tool reads the default")
	flags.AddWord(cmd.Flags(), &f.dwarf, "dwarf", flags.DWARFVersions, "the DWARF version; only 5 embeds source text (default: 4 for Intel and NVIDIA, else 5)")
	f.prefixes.Register(cmd.Flags())
	f.Register(cmd.Flags(), "exec")
	cobra.CheckErr(cmd.MarkFlagRequired("output"))
	return cmd
}

func (f *spirvFlags) run(cmd *cobra.Command, path string) error {
	t, err := target.Parse(f.target)
	if err != nil {
		return wrongCallf("--target: %w", err)
	}
	version, err := flags.ParseWord("dwarf", f.dwarf, flags.DWARFVersions)
	if err != nil {
		return err
	}
	layout, err := f.Options()
	if err != nil {
		return err
	}
	data, err := readSPIRV(path, cmd.InOrStdin())
	if err != nil {
		return err
	}
	m, warnings, err := f.list(data, t, version)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	writer := outfile.Writer{Stdout: cmd.OutOrStdout(), Inputs: []string{path}}
	err = writer.Write(outfile.Output{Path: f.output, Fill: func(w io.Writer) error { return m.WriteELF(w, layout) }})
	if err != nil {
		return err
	}
	for _, warning := range append(warnings, m.Warnings()...) {
		fmt.Fprintf(cmd.ErrOrStderr(), "dwarfgen: warning: %s: %v\n", path, warning)
	}
	return nil
}

func readSPIRV(path string, stdin io.Reader) ([]byte, error) {
	r, done, err := openInput(path, stdin)
	if err != nil {
		return nil, err
	}
	defer done()
	data, err := limit.ReadAll(r, spirv.MaxSize)
	if errors.Is(err, limit.Err) {
		err = faultIn(path, err)
	}
	return data, err
}

func (f *spirvFlags) list(data []byte, t target.Target, version int) (m *dwarfgen.Module, warnings []error, err error) {
	module, err := spirv.Parse(data)
	if err != nil {
		return nil, nil, err
	}
	options := module.Options()
	if version != 0 {
		options = append(options, dwarfgen.Version(version))
	}
	for _, p := range f.prefixes {
		options = append(options, dwarfgen.PrefixMap(p.Old, p.New))
	}
	m = dwarfgen.New(t, options...)
	im, err := module.Import(m)
	if err != nil {
		return nil, nil, err
	}
	im.Listing(listingSymbol)
	err = im.Finish()
	return m, im.Warnings(), err
}
