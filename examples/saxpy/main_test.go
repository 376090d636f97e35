package main

import (
	"bytes"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/description"
)

// The command's tests compare saxpy.json's rows with igc-rows.tsv.
func TestProgramAndDescriptionGiveTheSameBytes(t *testing.T) {
	text, err := os.ReadFile("saxpy.json")
	require.NoError(t, err)
	desc, err := description.Read(bytes.NewReader(text))
	require.NoError(t, err)
	options := description.Options{ReadFile: description.FilesIn("."), Warn: func(err error) { t.Error(err) }}

	var fromJSON, fromGo bytes.Buffer
	require.NoError(t, desc.Emit(&fromJSON, options))
	require.NoError(t, write(&fromGo))
	require.Equal(t, fromJSON.Bytes(), fromGo.Bytes())
}
