// Package flags holds the flags that several commands share. The C library
// takes those of emit, so a flag added to [Emit] reaches both.
package flags

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// WrongCall is an error in the flags themselves, and not in an input.
type WrongCall struct{ error }

// WrongCallf formats a [WrongCall].
func WrongCallf(format string, args ...any) error { return WrongCall{fmt.Errorf(format, args...)} }

// Word is the value of a flag that takes one of a few words.
type Word struct {
	value   *string
	Choices []string
}

func (w Word) String() string { return *w.value }

// Type shows the choices in the help.
func (w Word) Type() string { return strings.Join(w.Choices, "|") }

// Set leaves the check to [ParseWord].
func (w Word) Set(value string) error {
	*w.value = value
	return nil
}

// AddWord adds a flag whose value is one of the keys of words.
func AddWord[T any](set *pflag.FlagSet, value *string, name string, words map[string]T, usage string) {
	set.Var(Word{value, slices.Sorted(maps.Keys(words))}, name, usage)
}

// ParseWord returns the meaning of a [Word], or zero if it is empty.
func ParseWord[T any](name, value string, words map[string]T) (T, error) {
	meaning, ok := words[strings.ToLower(value)]
	if !ok && value != "" {
		return meaning, WrongCallf("--%s %q: want one of %s", name, value, strings.Join(slices.Sorted(maps.Keys(words)), ", "))
	}
	return meaning, nil
}

// CheckNotEmpty refuses a flag that was given an empty value, as by a shell
// variable that is not set. Its command would take that for no flag at all.
func CheckNotEmpty(set *pflag.FlagSet) (err error) {
	set.Visit(func(flag *pflag.Flag) {
		isEmpty := flag.Value.Type() != "func" && flag.Value.String() == ""
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			isEmpty = slices.Contains(list.GetSlice(), "")
		}
		if isEmpty && err == nil {
			err = WrongCallf("--%s is empty", flag.Name)
		}
	})
	return err
}
