package snapshot

import (
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/inspect/internal/wave"
	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/jsonin"
	"github.com/dwarfgen/dwarfgen/internal/limit"
	"github.com/dwarfgen/dwarfgen/target"
)

const snapshotVersion = 1

// Err is wrapped by the error for a snapshot that cannot be read, or
// does not fit the file that it is explained with.
var Err = errors.New("invalid snapshot")

//nolint:staticcheck // the tags are jsonin's
type snapshotText struct {
	jsonin.Place
	Version   uint32                  `json:"version,required"`
	LoadBias  uint64                  `json:"load_bias"`
	Kernel    string                  `json:"kernel"`
	Lanes     uint32                  `json:"lanes"`
	Registers map[string]registerText `json:"registers,required"`
	Memory    []regionText            `json:"memory"`
}

//nolint:staticcheck // the tags are jsonin's
type regionText struct {
	jsonin.Place
	Space   string             `json:"space"`
	Lane    jsonin.Opt[uint32] `json:"lane"`
	Address uint64             `json:"address,required"`
	Hex     hexText            `json:"hex,required"`
}

type hexText []byte

// UnmarshalText allows white space, as in the output of xxd -p.
func (h *hexText) UnmarshalText(text []byte) (err error) {
	if *h, err = hex.DecodeString(strings.Join(strings.Fields(string(text)), "")); err != nil {
		return errors.New(`expected two hexadecimal digits for each byte, such as "0000803f"`)
	}
	return nil
}

// registerText is one number, or a list of 32-bit words.
type registerText struct {
	number jsonin.Number
	words  []wordText
}

func (r *registerText) DecodeJSON(d *jsonin.Decoder) error {
	if d.Peek() == jsonin.List {
		return d.Decode(&r.words)
	}
	return d.Decode(&r.number)
}

type wordText uint32

func (w *wordText) DecodeJSON(d *jsonin.Decoder) error {
	var n jsonin.Number
	if err := d.Decode(&n); err != nil {
		return err
	}
	raw, err := rawBits(n, 8*wave.WordBytes)
	*w = wordText(raw)
	return err
}

// rawBits takes a negative number as its two's complement.
func rawBits(n jsonin.Number, bits int) (uint64, error) {
	if strings.HasPrefix(string(n), "-") {
		signed, err := n.Int(bits)
		return uint64(signed), err
	}
	return n.Uint(bits)
}

// Read reads the JSON form of a snapshot of one of t's waves. An error
// in the text gives its line and column.
func Read(r io.Reader, t target.Target) (*Snapshot, error) {
	if t == (target.Target{}) {
		return nil, fmt.Errorf("%w: no target was given", Err)
	}
	var text snapshotText
	doc, err := jsonin.Read(r, &text)
	var s *Snapshot
	if err == nil {
		s, err = text.snapshot(doc, t)
	}
	switch {
	case errors.Is(err, limit.Err):
		return nil, fmt.Errorf("%w: %w", limit.Err, err)
	case errors.As(err, new(*jsonin.Error)):
		return nil, fmt.Errorf("%w: %w", Err, err)
	}
	return s, err
}

func (text *snapshotText) snapshot(doc jsonin.Document, t target.Target) (*Snapshot, error) {
	if text.Version != snapshotVersion {
		return nil, doc.ErrorAt(text.Place, "version", fmt.Errorf("version %d is not known: this program reads version %d", text.Version, snapshotVersion))
	}
	if text.Lanes > wave.MaxLanes {
		return nil, doc.ErrorAt(text.Place, "lanes", fmt.Errorf("a wave has at most %d lanes", wave.MaxLanes))
	}
	s := &Snapshot{Target: t, LoadBias: text.LoadBias, Kernel: text.Kernel, Lanes: int(text.Lanes), Registers: map[string][]byte{}}
	for _, spelling := range slices.Sorted(maps.Keys(text.Registers)) {
		if err := s.addRegister(spelling, text.Registers[spelling]); err != nil {
			return nil, doc.ErrorAt(doc.Within(text.Place, "registers"), spelling, err)
		}
	}
	for _, from := range text.Memory {
		region, key, err := from.region(t)
		if err != nil {
			return nil, doc.ErrorAt(from.Place, key, err)
		}
		s.Memory = append(s.Memory, region)
	}
	return s, nil
}

// region returns, with an error, the key that it is about.
func (text regionText) region(t target.Target) (r Region, key string, err error) {
	r = Region{Lane: EveryLane, Address: text.Address, Data: text.Hex}
	if r.Space, err = t.ParseSpace(cmp.Or(text.Space, target.DefaultSpace.String())); err != nil {
		return r, "space", err
	}
	switch {
	case r.wraps():
		return r, "address", errors.New("the bytes run past the highest address")
	case !text.Lane.Set:
	case text.Lane.Value >= wave.MaxLanes:
		return r, "lane", fmt.Errorf("a wave has at most %d lanes", wave.MaxLanes)
	case text.Space != "" && arch.Ref(t).Spec().MemoryOf(arch.Space(r.Space)) != arch.SpacePrivate:
		return r, "lane", fmt.Errorf("on %s all lanes address the same %s memory", t, r.Space)
	default:
		r.Lane = int(text.Lane.Value)
	}
	return r, "", nil
}

func (s *Snapshot) addRegister(spelling string, text registerText) error {
	shape, err := wave.RegisterNamed(s.Target, spelling)
	if err != nil {
		return err
	}
	if _, repeated := s.Registers[shape.Name]; repeated {
		return fmt.Errorf("register %s is given twice", shape.Name)
	}
	s.Registers[shape.Name], err = text.bytes(shape)
	return err
}

func (r registerText) bytes(shape wave.RegisterShape) ([]byte, error) {
	if r.words == nil {
		size := min(shape.Bytes, 8)
		raw, err := rawBits(r.number, 8*size)
		return slices.Repeat(binary.LittleEndian.AppendUint64(nil, raw)[:size], shape.Copies), err
	}
	if most := shape.Bytes * shape.Copies / wave.WordBytes; len(r.words) > most {
		return nil, fmt.Errorf("%s holds at most %d 32-bit words, and the list has %d", shape.Name, most, len(r.words))
	}
	data := make([]byte, 0, wave.WordBytes*len(r.words))
	for _, w := range r.words {
		data = binary.LittleEndian.AppendUint32(data, uint32(w))
	}
	return data, nil
}
