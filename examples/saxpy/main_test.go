package main

import (
	"bytes"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/internal/description"
)

// The command's tests compare saxpy.json's rows with igc-rows.tsv.
func TestProgramAndDescriptionGiveTheSameBytes(t *testing.T) {
	text, err := os.ReadFile("saxpy.json")
	require.NoError(t, err)
	desc, err := description.Read(bytes.NewReader(text))
	require.NoError(t, err)
	m, err := desc.Module(description.Options{ReadFile: description.FilesIn(".")})
	require.NoError(t, err)

	var fromJSON, fromGo bytes.Buffer
	require.NoError(t, m.WriteELF(&fromJSON))
	require.NoError(t, write(&fromGo))
	require.Equal(t, fromJSON.Bytes(), fromGo.Bytes())
	require.Empty(t, m.Warnings())
}
