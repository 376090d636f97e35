package target

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
)

// RecordShape gives what a context-save record does not say about itself. The
// queue's control stack holds these numbers.
type RecordShape struct {
	Lanes       int // 32 or 64; 0 means 64 on gfx9
	VGPRs       int
	AGPRs       int // gfx908, gfx90a and gfx942
	SharedVGPRs int // gfx10 and later
	SGPRs       int // slots, VCC included; 0 means the 128 of gfx10 and later
	LDSBytes    int // 0 unless this is the first wave of its workgroup
}

// Record is the content of a context-save record. It shares memory with the
// bytes that it was read from.
type Record struct {
	Lanes     int
	Registers map[string][]byte // by lower-case name; in a vector register, lane i is at byte 4i
	LDS       []byte
}

// recordLayout is what differs between generations' records.
type recordLayout struct {
	hardware map[string]int // the 32-bit registers of the hardware block, by word
	scratch  string         // the name of the 64-bit register at scratchWord; "" where SGPRs hold it
	sgprs    int            // slots; 0 means as many as were allocated
	aliases  int            // how many of the last slots are other registers too
	// noVGPRs is the bit of STATUS that says that the wave has freed its VGPRs.
	// Their place in the record then holds old bytes.
	noVGPRs uint32
}

var (
	// On gfx9 the last six SGPRs may be flat_scratch, xnack_mask and VCC.
	gfx9Record  = recordLayout{aliases: 6, hardware: map[string]int{"m0": 0, "status": 5, "trapsts": 6, "mode": 9}}
	gfx10Record = recordLayout{
		aliases: 2, sgprs: 128, scratch: "flat_scratch",
		hardware: map[string]int{"m0": 0, "status": 5, "trapsts": 6, "mode": 8},
	}
	gfx11Record = recordLayout{aliases: 2, sgprs: 128, scratch: "flat_scratch", noVGPRs: 1 << 24, hardware: gfx10Record.hardware}
	gfx12Record = recordLayout{
		aliases: 2, sgprs: 128, scratch: "scratch_base", noVGPRs: 1 << 24,
		hardware: map[string]int{
			"m0": 0, "state_priv": 5, "excp_flag_priv": 6, "mode": 8, "excp_flag_user": 11, "trap_ctrl": 12, "status": 13,
		},
	}
)

const (
	wordBytes        = 4
	blockBytes       = 0x40 // of the hardware registers, of the ttmps, and of the gap that gfx9 leaves above a record
	sharedVGPRBytes  = 128
	addressableSGPRs = 108
)

// Where the 64-bit registers start in the hardware block.
const (
	pcWord      = 1
	execWord    = 3
	xnackWord   = 7
	scratchWord = 9
)

// savedTemporaries are the ttmps that belong to the wave; the rest belong to
// the code that saved it.
var savedTemporaries = [...]int{4, 5, 6, 7, 8, 9, 10, 11, 13}

// ParseRecord splits one wave's context-save record, from its first VGPR to its
// end. The record's length must be what the shape implies.
func (t Traps) ParseRecord(data []byte, shape RecordShape) (Record, error) {
	layout := t.generation.record
	if layout == nil {
		return Record{}, errors.New("the layout of this processor's context-save record is not known")
	}
	if err := layout.complete(&shape); err != nil {
		return Record{}, fmt.Errorf("context-save record: %w", err)
	}
	vectorBytes := shape.Lanes * wordBytes
	size := (shape.VGPRs+shape.AGPRs)*vectorBytes + shape.SharedVGPRs*sharedVGPRBytes +
		shape.SGPRs*wordBytes + 2*blockBytes + shape.LDSBytes
	if hasGap := layout == &gfx9Record && len(data) == size+blockBytes; len(data) != size && !hasGap {
		return Record{}, fmt.Errorf("the context-save record has %d bytes, but its register counts imply %d", len(data), size)
	}
	r := Record{Lanes: shape.Lanes, Registers: map[string][]byte{}}
	take := func(n int) []byte {
		taken := data[:n:n]
		data = data[n:]
		return taken
	}
	vgprs := take(shape.VGPRs * vectorBytes)
	r.split("a", take(shape.AGPRs*vectorBytes), vectorBytes)
	take(shape.SharedVGPRs * sharedVGPRBytes) // DWARF has no numbers for them
	sgprs := take(shape.SGPRs * wordBytes)
	hardware := take(blockBytes)
	r.scalars(sgprs, hardware, layout)
	r.hardware(hardware, take(blockBytes), layout)
	if binary.LittleEndian.Uint32(r.Registers["status"])&layout.noVGPRs == 0 {
		r.split("v", vgprs, vectorBytes)
	}
	r.LDS = take(shape.LDSBytes)
	return r, nil
}

func (l *recordLayout) complete(s *RecordShape) error {
	const maxVGPRs, maxSGPRs, maxLDS = 256, 128, 1 << 20
	isGFX9 := l == &gfx9Record
	s.SGPRs = cmp.Or(s.SGPRs, l.sgprs)
	if isGFX9 {
		s.Lanes = cmp.Or(s.Lanes, 64)
	}
	switch {
	case s.Lanes != 64 && (s.Lanes != 32 || isGFX9):
		return fmt.Errorf("this processor has no waves of %d lanes", s.Lanes)
	case min(s.VGPRs, s.AGPRs, s.SharedVGPRs) < 0 || max(s.VGPRs, s.AGPRs, s.SharedVGPRs) > maxVGPRs:
		return fmt.Errorf("a wave has 0 to %d vector registers of each kind", maxVGPRs)
	case isGFX9 && s.SharedVGPRs != 0, !isGFX9 && s.AGPRs != 0:
		return errors.New("only gfx9 has AGPRs, and only later processors have shared VGPRs")
	case isGFX9 && (s.SGPRs < l.aliases || s.SGPRs > maxSGPRs):
		return fmt.Errorf("a wave has %d to %d SGPRs, not %d", l.aliases, maxSGPRs, s.SGPRs)
	case !isGFX9 && s.SGPRs != l.sgprs:
		return fmt.Errorf("this processor always saves %d SGPRs, not %d", l.sgprs, s.SGPRs)
	case s.LDSBytes < 0 || s.LDSBytes > maxLDS:
		return fmt.Errorf("a workgroup has 0 to %d bytes of LDS", maxLDS)
	}
	return nil
}

func (r Record) split(prefix string, data []byte, size int) {
	for i := range len(data) / size {
		r.Registers[prefix+strconv.Itoa(i)] = words(data, i*size/wordBytes, size/wordBytes)
	}
}

func words(data []byte, first, count int) []byte {
	end := (first + count) * wordBytes
	return data[first*wordBytes : end : end]
}

func (r Record) scalars(slots, hardware []byte, layout *recordLayout) {
	end := min(len(slots)/wordBytes, addressableSGPRs)
	// A kernel that does not need the aliases uses their slots as SGPRs.
	count := min(end, addressableSGPRs-layout.aliases)
	r.split("s", words(slots, 0, count), wordBytes)
	r.Registers["vcc"] = words(slots, end-2, r.Lanes/32)
	if layout.scratch != "" {
		r.Registers[layout.scratch] = words(hardware, scratchWord, 2)
		return
	}
	r.Registers["flat_scratch"] = words(slots, end-6, 2)
	r.Registers["xnack_mask"] = words(hardware, xnackWord, 2)
	// The two SGPRs that xnack_mask aliases are saved with it, and their slots hold other values.
	for i := range 2 {
		if n := end - 4 + i; n < count {
			r.Registers["s"+strconv.Itoa(n)] = words(hardware, xnackWord+i, 1)
		}
	}
}

func (r Record) hardware(block, temporaries []byte, layout *recordLayout) {
	r.Registers["pc"] = words(block, pcWord, 2)
	r.Registers["exec"] = words(block, execWord, r.Lanes/32)
	for name, word := range layout.hardware {
		r.Registers[name] = words(block, word, 1)
	}
	for _, n := range savedTemporaries {
		r.Registers["ttmp"+strconv.Itoa(n)] = words(temporaries, n, 1)
	}
}
