package amdcode

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"encoding/json"
	"strings"

	"github.com/tinylib/msgp/msgp"

	"github.com/dwarfgen/dwarfgen/internal/crash"
	"github.com/dwarfgen/dwarfgen/internal/elffile"
)

const (
	noteOwner    = "AMDGPU"
	metadataType = 32 // NT_AMDGPU_METADATA
)

// SetArguments gives a bound wave's launch its kernel's symbol and its arguments. Notes are those
// of the code object as the dump has them, or nil. Size is that of all the arguments, the
// runtime's hidden ones among them, and read returns the first bytes of those, or nil.
func SetArguments(launch *crash.Launch, w *crash.Wave, notes []byte, size int, read func(size int) []byte) {
	entry := w.Kernel.Address
	if file, bias, err := w.Code(entry); err == nil {
		if at, err := file.At(entry - bias); err == nil && at.Kernel != "" {
			launch.Kernel = at.Kernel
		}
		if own := file.Section(".note"); own != nil {
			notes = own
		}
	}
	slots := parameterSlots(notes, launch.Kernel)
	if slots == nil {
		slots = crash.NaturalSlots(launch.Kernel)
	}
	if slots != nil {
		size = 0
	}
	for _, s := range slots {
		size = max(size, s.Offset+s.Size)
	}
	if size <= crash.MaxArgumentBytes {
		launch.SetArguments(read(size), slots, w.Code, entry)
	}
}

var littleEndian64 = elffile.Encoding{Class: elf.ELFCLASS64, Order: binary.LittleEndian}

// parameterSlots reads where a kernel's own parameters lie from a code object's
// notes. It returns nil if they do not say.
func parameterSlots(notes []byte, kernel string) []crash.Slot {
	var metadata struct {
		Kernels []struct {
			Symbol    string `json:".symbol"`
			Arguments []struct {
				Name     string `json:".name"`
				TypeName string `json:".type_name"`
				Kind     string `json:".value_kind"`
				Offset   int32  `json:".offset"`
				Size     int32  `json:".size"`
			} `json:".args"`
		} `json:"amdhsa.kernels"`
	}
	// Linking joins the notes of several objects.
	for note := range littleEndian64.Notes(notes, 4) {
		var text bytes.Buffer
		if note.Owner != noteOwner || note.Type != metadataType {
			continue
		}
		if _, err := msgp.UnmarshalAsJSON(&text, note.Data); err != nil || json.Unmarshal(text.Bytes(), &metadata) != nil {
			continue
		}
		for _, k := range metadata.Kernels {
			if k.Symbol != kernel+".kd" {
				continue
			}
			slots := []crash.Slot{}
			for _, a := range k.Arguments {
				if a.TypeName == "" && a.Kind == "global_buffer" {
					a.TypeName = "void*"
				}
				if !strings.HasPrefix(a.Kind, "hidden_") {
					slots = append(slots, crash.Slot{Offset: int(a.Offset), Size: int(a.Size), Name: a.Name, Type: a.TypeName})
				}
			}
			return slots
		}
		metadata.Kernels = nil
	}
	return nil
}
