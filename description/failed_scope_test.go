package description_test

import (
	"io"
	"strings"
	"testing"

	"github.com/dwarfgen/dwarfgen/description"
	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/target"
)

func TestABadDescriptionLeavesOtherModulesAlone(t *testing.T) {
	for _, keys := range []string{
		`"lines": [{"offset": 0, "line": 1, "scope": "none"}]`,
		`"scopes": {"a": {"parent": "none"}}`,
		`"scopes": {"a": {"parent": "a"}}, "variables": [{"name": "v", "scope": "a"}]`,
	} {
		other := dwarfgen.New(target.X86_64)
		other.Kernel("k", other.File("k.c", "").Pos(1, 1), []byte{0xc3})
		d, err := description.Read(strings.NewReader(`{"version": 1, "target": "x86-64", "kernels": [{"name": "k", "code": {"hex": "c3"}, ` + keys + `}]}`))
		if err != nil {
			t.Fatal(err)
		}
		if d.Emit(io.Discard, description.Options{}) == nil {
			t.Errorf("%s: no error", keys)
		}
		if err := other.WriteELF(io.Discard); err != nil || len(other.Warnings()) > 0 {
			t.Errorf("%s: another module got %v and %v", keys, err, other.Warnings())
		}
	}
}
