package inspect_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/testtool"
)

func TestRelocationsThatCannotBeReadRefuseTheFile(t *testing.T) {
	source := testtool.WriteTemp(t, "v.c", []byte("int g(int);\nint a(int x){return g(x)+1;}\n"))
	object := beside(source, "v.o")
	testtool.Run(t, "clang", "-O1", "-g", "-c", "-Wa,--crel,--allow-experimental-crel", source, "-o", object)
	_, err := inspect.Open(object)
	require.ErrorContains(t, err, "SHT_CREL")
	assert.NotEmpty(t, errorsIn(t, object))
}
