package main

import (
	"bytes"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/description"
)

func TestDescriptionGivesTheProgramsBytes(t *testing.T) {
	var want bytes.Buffer
	require.NoError(t, write(&want))

	text, err := os.ReadFile("scale.json")
	require.NoError(t, err)
	desc, err := description.Read(bytes.NewReader(text))
	require.NoError(t, err)
	options := description.Options{ReadFile: description.FilesIn("."), Warn: func(err error) { t.Error(err) }}
	var got bytes.Buffer
	require.NoError(t, desc.Emit(&got, options))
	require.Equal(t, want.Bytes(), got.Bytes())
}
