package explain

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/dump"
	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/crash"
	"github.com/dwarfgen/dwarfgen/target"
)

// findingsJSON is what a dump shows beyond frames. Addresses are strings, since JSON's numbers may not hold them.
type findingsJSON struct {
	OwnFrame  int            `json:"own_frame,omitempty"`
	Launch    *launchJSON    `json:"launch,omitempty"`
	Access    *accessJSON    `json:"access,omitempty"`
	Assertion *assertionJSON `json:"assertion,omitempty"`
	Overflow  bool           `json:"stack_overflow,omitempty"`
	Detail    string         `json:"detail,omitempty"`
	Blocks    []blocksJSON   `json:"blocks,omitempty"`
	Errors    int            `json:"errors,omitempty"`
	Dump      string         `json:"dump,omitempty"`
	Dumps     []string       `json:"dumps,omitempty"`
	Processes []string       `json:"processes,omitempty"`
}

type launchJSON struct {
	Kernel    string         `json:"kernel"`
	Demangled string         `json:"demangled"`
	Grid      dump.Index     `json:"grid,omitzero"`
	Block     dump.Index     `json:"block,omitzero"`
	Cluster   dump.Index     `json:"cluster,omitzero"`
	Arguments []argumentJSON `json:"arguments"`
}

type argumentJSON struct {
	Offset int    `json:"offset"`
	Size   int    `json:"size"`
	Hex    string `json:"hex"`
	Text   string `json:"text"`
	Name   string `json:"name,omitempty"`
	Type   string `json:"type,omitempty"`
}

type accessJSON struct {
	Kind        string        `json:"kind,omitempty"`
	Space       string        `json:"space"`
	Size        int           `json:"size,omitempty"`
	Instruction string        `json:"instruction,omitempty"`
	Addresses   []addressJSON `json:"addresses"`
	Suspects    []int         `json:"suspects"`
	Unknown     string        `json:"unknown,omitempty"`
	Page        string        `json:"page,omitempty"`
	Pointers    []addressJSON `json:"pointers,omitempty"`
}

type addressJSON struct {
	Lane      *int   `json:"lane"`
	Address   string `json:"address"`
	Registers string `json:"registers,omitempty"`
}

type assertionJSON struct {
	Text     string `json:"text,omitempty"`
	File     string `json:"file,omitempty"`
	Function string `json:"function,omitempty"`
	Line     int    `json:"line,omitempty"`
}

type waitingJSON struct {
	Kind      string        `json:"kind"`
	Barrier   *int          `json:"barrier,omitempty"`
	Arrived   int           `json:"arrived,omitempty"`
	Expected  int           `json:"expected,omitempty"`
	Space     string        `json:"space,omitempty"`
	Size      int           `json:"size,omitempty"`
	Address   string        `json:"address,omitempty"`
	Value     *uint64       `json:"value,omitempty"`
	Elsewhere []threadsJSON `json:"elsewhere,omitempty"`
	Exited    int           `json:"exited,omitempty"`
}

type threadsJSON struct {
	Place   string `json:"place"`
	Threads int    `json:"threads,omitempty"`
	Waves   []int  `json:"wave_numbers"`
}

type blocksJSON struct {
	Count  int           `json:"count"`
	First  []string      `json:"first"`
	Places []threadsJSON `json:"places"`
}

func hexOf(n uint64) string { return fmt.Sprintf("%#x", n) }

func addressOf(a crash.Address) addressJSON {
	if a.Lane < 0 {
		return addressJSON{Address: hexOf(a.Address)}
	}
	return addressJSON{Lane: &a.Lane, Address: hexOf(a.Address)}
}

func (r *Report) findingsJSON() findingsJSON {
	out := findingsJSON{OwnFrame: crash.OwnFrame(details(r.Frames)), Dump: r.path, Dumps: r.paths, Processes: r.processes()}
	if l := r.launch; l != nil {
		out.Launch = &launchJSON{Kernel: l.Kernel, Demangled: inspect.Demangle(l.Kernel), Grid: l.Grid, Block: l.Block, Cluster: l.Cluster}
		if l.Arguments != nil {
			out.Launch.Arguments = []argumentJSON{}
		}
		for _, a := range l.Arguments {
			out.Launch.Arguments = append(out.Launch.Arguments, argumentJSON{a.Offset, len(a.Bytes), hex.EncodeToString(a.Bytes), a.Text, a.Name, a.Type})
		}
	}
	if f := r.fault; f != nil {
		out.Access, out.Assertion, out.Overflow = r.accessJSON(f), (*assertionJSON)(f.Assertion), f.StackOverflow
	}
	if r.reported != nil {
		e := r.reported.Errors[0]
		out.Access, out.Detail, out.Errors = accessOf(e), strings.Join(e.Details, " "), r.count
	}
	if r.group != nil {
		out.Detail = r.group[0].Detail
	}
	for _, b := range r.blocks {
		own := blocksJSON{Count: b.Count, First: b.Names}
		for _, s := range b.Places {
			own.Places = append(own.Places, threadsJSON{Place: s.Headline, Waves: s.Waves})
		}
		out.Blocks = append(out.Blocks, own)
	}
	return out
}

func (r *Report) accessJSON(f *crash.Fault) *accessJSON {
	out := &accessJSON{Addresses: []addressJSON{}, Suspects: []int{}}
	switch a := f.Access; {
	case a != nil:
		out.Kind, out.Space, out.Size, out.Instruction, out.Unknown = a.Kind, spaceName(r.Target, a.Space), a.Size, a.Mnemonic, a.Unknown
		out.Suspects = append(out.Suspects, a.Suspects...)
		for _, address := range a.Addresses {
			out.Addresses = append(out.Addresses, addressOf(address))
		}
	case f.Page != nil:
		out.Space, out.Page = target.Global.String(), hexOf(f.Page.Address)
		out.Unknown = "The wave ran on after the access, so no address is proved. The suspects are the lanes whose registers point into the page."
		for _, p := range f.Page.Pointers {
			for _, address := range p.Addresses {
				pointer := addressOf(address)
				pointer.Registers = p.Registers
				out.Pointers = append(out.Pointers, pointer)
				if address.Lane >= 0 {
					out.Suspects = append(out.Suspects, address.Lane)
				}
			}
		}
		slices.Sort(out.Suspects)
		out.Suspects = slices.Compact(out.Suspects)
	default:
		return nil
	}
	return out
}

func (r *Report) waitingJSON(w *waiting) *waitingJSON {
	if w == nil {
		return nil
	}
	out := &waitingJSON{Kind: w.Kind, Arrived: w.Arrived, Expected: w.Expected, Exited: w.Exited}
	if w.Kind == crash.Barrier && w.Number >= 0 {
		out.Barrier = &w.Number
	}
	if w.ReadsMemory() {
		out.Space, out.Size = spaceName(r.Target, w.Space), w.Size
	}
	if p := w.Polled; p != nil {
		out.Space, out.Address = spaceName(r.Target, p.Space), hexOf(p.Address)
		if p.HasValue {
			out.Value = &p.Value
		}
	}
	for _, t := range w.Elsewhere {
		out.Elsewhere = append(out.Elsewhere, threadsJSON{t.Headline, t.Count, t.Waves})
	}
	return out
}
