// Package limit holds the one error that every package exports as ErrLimit, so
// that a caller need not know which of them met the limit, and reads input of
// bounded size.
package limit

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
)

// Err is wrapped by the error for input or output past a documented limit.
var Err = errors.New("limit exceeded")

type exceeded string

func (e exceeded) Error() string { return string(e) }
func (exceeded) Unwrap() error   { return Err }

// Errorf returns an error that wraps [Err] and has only the text given.
func Errorf(format string, args ...any) error { return exceeded(fmt.Sprintf(format, args...)) }

// ReadAll reads r to its end, or refuses it once it has more than most bytes. It
// reads into blocks that are joined only at the end, so refusing an endless
// stream takes no more memory than the limit.
func ReadAll(r io.Reader, most int) ([]byte, error) { return ReadRest(nil, r, most) }

// ReadRest is [ReadAll] for a reader whose first bytes, head, have been read.
func ReadRest(head []byte, r io.Reader, most int) ([]byte, error) {
	const largestBlock = 4 << 20
	tooLarge := func() error { return Errorf("the file's size is over the limit of %d MiB", most>>20) }
	expected := sizeOf(r)
	if expected > int64(most) || len(head) > most {
		return nil, tooLarge()
	}
	var blocks [][]byte
	total := 0
	for size := len(head) + int(expected) + bytes.MinRead; ; size = min(total, largestBlock) {
		block, err := Fill(r, append(make([]byte, 0, min(size, most-total+1)), head...))
		head = nil
		blocks = append(blocks, block)
		total += len(block)
		switch {
		case total > most:
			return nil, tooLarge()
		case err == nil:
		case err != io.EOF: //nolint:errorlint // a reader ends with this very value
			return nil, err
		case len(blocks) == 1:
			return block, nil
		default:
			return bytes.Join(blocks, nil), nil
		}
	}
}

// Fill reads into the spare capacity of block. Unlike [io.ReadFull] it passes on the
// reader's own error, which tells the end of a stream from a decompressor's
// [io.ErrUnexpectedEOF].
func Fill(r io.Reader, block []byte) (filled []byte, err error) {
	n := len(block)
	for n < cap(block) && err == nil {
		var read int
		read, err = r.Read(block[n:cap(block)])
		n += read
	}
	return block[:n], err
}

// sizeOf returns the size of a regular file or of a reader of memory, or else 0.
func sizeOf(r io.Reader) int64 {
	switch r := r.(type) {
	case fs.File:
		if info, err := r.Stat(); err == nil && info.Mode().IsRegular() {
			return info.Size()
		}
	case interface{ Len() int }:
		return int64(r.Len())
	}
	return 0
}
