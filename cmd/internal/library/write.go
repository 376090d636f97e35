package library

import (
	"bytes"
	"cmp"
	"fmt"
	"io"

	"github.com/spf13/pflag"

	"github.com/dwarfgen/dwarfgen/cmd/internal/flags"
	"github.com/dwarfgen/dwarfgen/description"
	"github.com/dwarfgen/dwarfgen/internal/jsonin"
)

// emit takes the inputs "description", or "marshalled" from Python, and, if there is something to attach to, "attach".
func (q *request) emit() error {
	attach, isAttaching := q.inputs["attach"]
	options, err := q.emitOptions(isAttaching)
	if err != nil {
		return err
	}
	var given io.Reader = bytes.NewReader(q.inputs["description"])
	if data, isMarshalled := q.inputs["marshalled"]; isMarshalled {
		marshalled := &jsonin.Marshalled{Data: data}
		defer marshalled.Release()
		given = marshalled
	}
	d, err := description.Read(given)
	if err != nil {
		return err
	}
	if isAttaching {
		if options.Attach, err = description.NewBinary(attach); err != nil {
			return fmt.Errorf("attach: %w", err)
		}
	}
	options.Warn = q.warn
	return d.Emit(&q.out, options)
}

func (q *request) emitOptions(isAttaching bool) (description.Options, error) {
	var emit flags.Emit
	var olds, news []string
	dir := "."
	if len(q.arguments) > 0 { // declaring the flags would be a good part of a small call
		set, err := q.parse(func(set *pflag.FlagSet) {
			emit.Register(set)
			set.Func("files-in", "what the description's paths are relative to", func(value string) error {
				dir = cmp.Or(value, ".")
				return nil
			})
			set.StringArrayVar(&olds, "prefix-old", nil, "with --prefix-new, a prefix map whose directories need no splitting")
			set.Func("prefix-new", "", func(value string) error {
				news = append(news, value)
				return nil
			})
		})
		switch {
		case err != nil:
			return description.Options{}, err
		case set.NArg() > 0:
			return description.Options{}, fmt.Errorf("option %q is not a flag", set.Arg(0))
		case len(olds) != len(news):
			return description.Options{}, flags.WrongCallf("each --prefix-old needs one --prefix-new")
		}
	}
	options, err := emit.Options(isAttaching)
	for i, old := range olds {
		options.Prefixes = append(options.Prefixes, description.Prefix{Old: old, New: news[i]})
	}
	options.ReadFile = description.FilesIn(dir)
	return options, err
}

func (q *request) pack() error {
	var p flags.Pack
	set, err := q.parse(p.Register)
	if err != nil {
		return err
	}
	if set.NArg() != 1 {
		return flags.WrongCallf("pack takes one IN, and not %d", set.NArg())
	}
	in, err := p.Open(set.Arg(0), q.streams())
	if err != nil {
		return err
	}
	defer in.Close()
	for _, warning := range in.Warnings() {
		q.warn(fmt.Errorf("%s: %w", in.Name, warning))
	}
	_, err = in.WriteTo(&q.out)
	return err
}
