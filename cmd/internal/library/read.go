package library

import (
	"cmp"
	"encoding/json"

	"github.com/spf13/pflag"

	"github.com/dwarfgen/dwarfgen/cmd/internal/flags"
	"github.com/dwarfgen/dwarfgen/query"
)

func (q *request) explain() error {
	var x flags.Explain
	set, err := q.parse(func(set *pflag.FlagSet) {
		x.Register(set)
		flags.AddImages(set)
	})
	if err != nil {
		return err
	}
	crash, err := x.OpenArguments(set.Args(), q.streams(), q.warn)
	if err != nil {
		return err
	}
	defer crash.Close()
	return crash.WriteJSON(&q.out, x.Choice)
}

// open parses the arguments of a command that takes one FILE, and opens that. The caller closes it.
func (q *request) open(register func(*pflag.FlagSet)) (b *query.Binary, path string, err error) {
	set, err := q.parse(register)
	if err != nil {
		return nil, "", err
	}
	if set.NArg() != 1 {
		return nil, "", flags.WrongCallf("%s takes one FILE, and not %d", q.command, set.NArg())
	}
	b, err = flags.OpenBinary(set, set.Arg(0), q.streams(), query.Options{Warn: q.warn})
	return b, set.Arg(0), err
}

// list warns of each image that is damaged, and fails only if no other is left.
func (q *request) list() error {
	b, _, err := q.open(flags.AddChoice)
	if err != nil {
		return err
	}
	defer b.Close() //nolint:errcheck // only read
	var first error
	for entry, err := range b.List() {
		if err == nil {
			err = json.NewEncoder(&q.out).Encode(entry)
		}
		if err != nil {
			q.warn(err)
			first = cmp.Or(first, err)
		}
	}
	if q.out.Len() == 0 {
		return first
	}
	return nil
}

// verify succeeds for a file with faults: they are in its report.
func (q *request) verify() error {
	var allowed flags.Allowed
	b, path, err := q.open(allowed.Register)
	if err != nil {
		return err
	}
	defer b.Close() //nolint:errcheck // only read
	if err := allowed.Check(); err != nil {
		return err
	}
	report, err := b.Verify(allowed...)
	if err != nil {
		return err
	}
	report.File = path
	return json.NewEncoder(&q.out).Encode(report)
}
