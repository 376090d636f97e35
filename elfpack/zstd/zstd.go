// Package zstd lets package elfpack write zstd-compressed debug sections. It
// stands apart so that only the programs that ask for it link an encoder.
package zstd

import (
	"debug/elf"

	"github.com/klauspost/compress/zstd"

	"github.com/dwarfgen/dwarfgen/elfpack"
)

// Compression is a value for [elfpack.Options.Compression].
var Compression elfpack.Compression = form{}

type form struct{}

func (form) Type() elf.CompressionType { return elf.COMPRESS_ZSTD }

func (form) Append(dst, data []byte) ([]byte, error) {
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1))
	if err != nil {
		return nil, err
	}
	return encoder.EncodeAll(data, dst), encoder.Close()
}
