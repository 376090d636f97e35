package fault

import (
	"debug/elf"
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/cursor"
	"github.com/dwarfgen/dwarfgen/internal/elffile"
	"github.com/dwarfgen/dwarfgen/internal/isa/sass"
)

// The limits of the analysis. Past one, its result is "not known".
const (
	maxSectionBytes = 16 << 20 // of a kernel's code, or of a table that is read
	maxProgramBytes = 1 << 28  // of all the sections that are read from a dump
	maxProgramSteps = 1 << 25  // instructions and blocks that are visited, for all of a dump's warps
	maxCallDepth    = 64
)

// Program is the code that was loaded on one GPU. It keeps what it has decoded,
// so the warps of a dump should share one. It is for one goroutine at a time.
type Program struct {
	sm       int
	moduleAt func(pc uint64) *elffile.File

	modules      map[*elffile.File]*module
	recent       *section
	kernels      map[uint64]*kernel // by entry
	effects      map[step]*effects
	waits        map[uint64]*waitSite
	bytes, steps int // used so far
}

// NewProgram takes the processor's number, such as 90 for sm_90, and a function
// that returns the loaded cubin that holds an address, or nil. It must return
// the same pointer for all the addresses of a module.
func NewProgram(sm int, moduleAt func(pc uint64) *elffile.File) *Program {
	return &Program{
		sm: sm, moduleAt: moduleAt,
		modules: map[*elffile.File]*module{}, kernels: map[uint64]*kernel{}, effects: map[step]*effects{}, waits: map[uint64]*waitSite{},
	}
}

// spend counts work, and is false once there has been too much. What is worked
// out from then on may be incomplete, so it must not be given to a caller.
func (p *Program) spend(steps int) bool {
	p.steps += steps
	return p.steps <= maxProgramSteps
}

// module is a loaded cubin. Its sections and symbols have their load addresses.
type module struct {
	program  *Program
	file     *elffile.File
	loaded   []*section
	symbols  []elffile.Symbol
	contents map[int][]byte // by section
}

func (p *Program) module(pc uint64) *module {
	file := p.moduleAt(pc)
	if file == nil || p.modules[file] != nil {
		return p.modules[file]
	}
	m := &module{program: p, file: file, contents: map[int][]byte{}}
	for i, s := range file.Sections {
		if s.Has(elf.SHF_EXECINSTR) && s.Addr != 0 {
			m.loaded = append(m.loaded, &section{module: m, index: i, start: s.Addr, size: s.Size})
		}
	}
	if table := file.IndexOfType(elf.SHT_SYMTAB); table > 0 {
		m.symbols, _ = file.Symbols(table) // without them, functions are found from their calls
	}
	p.modules[file] = m
	return m
}

// read returns a section's contents, or nil if it is damaged or too large.
func (m *module) read(index int) []byte {
	data, known := m.contents[index]
	if s := &m.file.Sections[index]; !known && s.Size <= maxSectionBytes && m.program.bytes < maxProgramBytes {
		data, _ = m.file.Contents(s)
		m.program.bytes += len(data)
		m.contents[index] = data
	}
	return data
}

// relocations visits those of some sections, with their symbols.
func (m *module) relocations(of func(*elffile.Section) bool, visit func(in *elffile.Section, r elffile.Relocation, to *elffile.Symbol)) {
	m.program.spend(len(m.file.Sections))
	for i := range m.file.Sections {
		table := &m.file.Sections[i]
		if table.Type != elf.SHT_RELA && table.Type != elf.SHT_REL || int64(table.Info) >= int64(len(m.file.Sections)) {
			continue
		}
		in := &m.file.Sections[table.Info]
		if !of(in) {
			continue
		}
		list, _ := m.file.Relocations(table, m.read(i))
		m.program.spend(len(list))
		for _, r := range list {
			if r.Offset >= in.Addr { // a loaded image may count from address 0, or from the section's start
				r.Offset -= in.Addr
			}
			if int64(r.Symbol) < int64(len(m.symbols)) {
				visit(in, r, &m.symbols[r.Symbol])
			}
		}
	}
}

// section is a section of code: a kernel with the functions that were placed
// inside it, or one function of a separately compiled or -G build.
type section struct {
	module      *module
	index       int
	start, size uint64
	code        []byte
	graph       *graph
}

// sectionAt returns the section that has an instruction at an address, or nil.
func (p *Program) sectionAt(pc uint64) *section {
	holds := func(s *section) bool { return pc-s.start < s.size }
	if p.recent == nil || !holds(p.recent) {
		m := p.module(pc)
		if m == nil || !sass.Known(p.sm) || !p.spend(len(m.loaded)) {
			return nil
		}
		at := slices.IndexFunc(m.loaded, holds)
		if at < 0 {
			return nil
		}
		p.recent = m.loaded[at]
		if p.recent.code == nil {
			p.recent.load()
		}
	}
	if s := p.recent; (pc-s.start)%sass.Size == 0 && elffile.Within(pc-s.start, sass.Size, uint64(len(s.code))) {
		return s
	}
	return nil
}

// load reads the code, and relocates it. The driver leaves some of the addresses
// out of the image in a dump, and writes others to the wrong bits.
func (s *section) load() {
	m := s.module
	s.code = append([]byte{}, m.read(s.index)...)
	isOwn := func(in *elffile.Section) bool { return in == &m.file.Sections[s.index] }
	m.relocations(isOwn, func(_ *elffile.Section, r elffile.Relocation, to *elffile.Symbol) {
		if r.Offset%sass.Size != 0 || r.Offset >= uint64(len(s.code)) {
			return
		}
		var address uint64
		if isLoaded(to) {
			address = to.Value + r.Addend
		}
		sass.Relocate(s.code[r.Offset:], r.Type, address)
	})
}

// isLoaded reports whether the driver has given a symbol its address.
func isLoaded(s *elffile.Symbol) bool { return s.Value >= 1<<32 }

func (s *section) decode(pc uint64) sass.Instruction {
	return sass.Decode(s.module.program.sm, s.code[pc-s.start:], pc)
}

// decode returns the instruction at an address. It is declined if the dump has no code there.
func (p *Program) decode(pc uint64) sass.Instruction {
	if s := p.sectionAt(pc); s != nil {
		return s.decode(pc)
	}
	return sass.Decode(p.sm, nil, pc)
}

// FollowsCall is false for an address that is shown to be no return address.
func (p *Program) FollowsCall(pc uint64) bool {
	if !sass.Known(p.sm) {
		return true
	}
	in := p.decode(pc - sass.Size)
	return in.Op == sass.Call || in.Op == sass.DeclinedJump && p.sectionAt(pc-sass.Size) != nil
}

// branchTargets returns the places to which each indirect branch of a section
// can go. The compiler lists them in the section's .nv.info.
func (s *section) branchTargets() map[uint64][]uint64 {
	const infoSection, withBody, indirectBranchTargets = elf.SHT_LOPROC, 4, 0x34
	targets := map[uint64][]uint64{}
	s.module.program.spend(len(s.module.file.Sections))
	for i, info := range s.module.file.Sections {
		if info.Type != infoSection || int64(info.Info) != int64(s.index) {
			continue
		}
		for c := cursor.New(s.module.read(i)); c.Left() >= 4; {
			format, attribute, size := c.U8(), c.U8(), c.U16()
			if format != withBody {
				continue
			}
			body := cursor.New(c.Bytes(uint64(size)))
			for attribute == indirectBranchTargets && body.Left() >= 12 {
				branch, _, count := s.start+uint64(body.U32()), body.U32(), body.U32()
				for ; count > 0 && body.Left() >= 4; count-- {
					targets[branch] = append(targets[branch], s.start+uint64(body.U32()))
				}
			}
		}
	}
	return targets
}

// kernel is the code that a kernel can reach.
type kernel struct {
	entry *block
	// calls are the direct calls of each function, by its first block.
	calls map[*block][]*block
	// pointedTo are the functions that may be called through a pointer too.
	pointedTo map[*block]bool
}

// kernelAt finds the calls that a kernel can make. It returns nil if some of its
// code cannot be followed.
func (p *Program) kernelAt(entry uint64) *kernel {
	k, known := p.kernels[entry]
	if !known {
		k = p.findCalls(entry)
		p.kernels[entry] = k
	}
	return k
}

func (p *Program) findCalls(entry uint64) *kernel {
	k := &kernel{entry: p.functionAt(entry), calls: map[*block][]*block{}, pointedTo: map[*block]bool{}}
	if k.entry == nil {
		return nil
	}
	functions, seen, indirect := []*block{k.entry}, map[*block]bool{k.entry: true}, false
	reach := func(f *block) {
		if !seen[f] {
			functions, seen[f] = append(functions, f), true
		}
	}
	for i := 0; i < len(functions); i++ {
		for _, call := range functions[i].calls {
			if callee := call.callee(); callee != nil {
				k.calls[callee] = append(k.calls[callee], call)
				reach(callee)
			} else if p.sectionAt(call.target) != nil {
				return nil
			} else if !indirect {
				indirect = true
				for _, f := range k.entry.graph.section.pointedTo() {
					k.pointedTo[f] = true
					reach(f)
				}
			}
		}
	}
	return k
}

// pointedTo returns the functions whose address a kernel's section may hold.
func (s *section) pointedTo() (functions []*block) {
	p := s.module.program
	isUsed := func(in *elffile.Section) bool {
		return in.Has(elf.SHF_ALLOC) && (in.Addr != 0 || !in.Has(elf.SHF_EXECINSTR))
	}
	s.module.relocations(isUsed, func(in *elffile.Section, r elffile.Relocation, to *elffile.Symbol) {
		if to.Type() != elf.STT_FUNC || in.Has(elf.SHF_EXECINSTR) && p.decode(in.Addr+r.Offset).Op == sass.Call {
			return
		}
		if f := p.functionAt(to.Value + r.Addend); f != nil {
			functions = append(functions, f)
		}
	})
	// A pointer to a function inside the kernel is only an offset, and has no
	// relocation. Calls through one are relative, unlike those into the driver.
	for _, b := range s.graph.blocks {
		if b.op == sass.Call && b.target == 0 && s.decode(b.start).Modifiers&sass.Relative != 0 {
			return append(functions, s.graph.functions...)
		}
	}
	return functions
}
