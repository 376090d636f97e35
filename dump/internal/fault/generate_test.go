package fault_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
)

// This file writes random kernels that each have one access which can be made to
// fault. Every statement is made twice over: as CUDA, and as a Go function that
// does the same. Running those functions for each thread gives the truth.

const (
	inputWords  = 4096 // of the buffer "in", which no kernel writes to
	mostThreads = 128
	tableTurns  = 61 // the buffer "table" has a row for each turn, modulo this
	// parameters are those that every function takes.
	parameters = "const unsigned *in, char *out, const long *table, long far, unsigned victim, unsigned when"
	arguments  = "in, out, table, far, victim, when"
)

// frame is a call in progress.
type frame struct {
	Function string
	Line     int
	Values   map[string]uint32
	cells    [8]uint32 // an array in local memory
}

// visit is one run of the planted access by one thread.
type visit struct {
	turn   uint32  // tells a thread's visits apart
	offset int64   // from the start of the buffer, unless the visit is planted
	stack  []frame // innermost first
}

// thread is the state of one thread that is being run in Go.
type thread struct {
	input  []uint32
	stack  []frame // outermost first
	visits []visit
}

func (t *thread) values() map[string]uint32 { return t.stack[len(t.stack)-1].Values }

type (
	expression struct {
		text string
		run  func(*thread) uint32
	}
	// statement reports whether the function returned.
	statement func(*thread) bool
	function  struct {
		name   string
		callee string // its name, or that of a pointer to it
		body   statement
	}
)

// The ways in which an address is made bad.
const (
	byCondition  = iota // one thread adds "far" to its index
	byWarp              // all of one warp do
	byIndex             // a table of 64-bit indexes has a bad one
	byShortIndex        // or of 32-bit indexes
	byPointer           // a table of pointers has a bad one
	byWalking           // one thread starts a loop with a bad pointer
	byOddBytes          // one thread's address is misaligned
	ways
)

// program is a generated kernel, with the fault that is planted in it.
type program struct {
	random *rand.Rand
	debug  bool // it is to be built with -G
	lines  []string
	indent int
	loops  int      // how many have been written
	scope  []string // the variables that the next statement can read
	turn   expression
	// callable are the functions that have been written, and holder is the
	// outermost of them that leads to the planted access.
	callable []function
	holder   *function

	kind, buffer string // of the planted access
	way, size    int
	input        []uint32
	blocks, each int // the launch
	visits       [][]visit
	victim       int
	planted      visit
}

func (p *program) line(format string, args ...any) int {
	text := fmt.Sprintf(format, args...)
	if strings.HasPrefix(text, "}") {
		p.indent--
	}
	p.lines = append(p.lines, strings.Repeat("  ", p.indent)+text)
	if strings.HasSuffix(text, "{") {
		p.indent++
	}
	return len(p.lines)
}

func pick[T any](p *program, choices ...T) T { return choices[p.random.IntN(len(choices))] }

func variable(name string) expression {
	return expression{name, func(t *thread) uint32 { return t.values()[name] }}
}

func constant(v uint32) expression {
	return expression{fmt.Sprintf("%du", v), func(*thread) uint32 { return v }}
}

func combine(format string, a, b expression, f func(a, b uint32) uint32) expression {
	return expression{fmt.Sprintf(format, a.text, b.text), func(t *thread) uint32 { return f(a.run(t), b.run(t)) }}
}

func masked(a expression, mask uint32) expression {
	return combine("(%s & %s)", a, constant(mask), func(a, b uint32) uint32 { return a & b })
}

func (p *program) expression(depth int) expression {
	if depth == 0 {
		return variable(pick(p, p.scope...))
	}
	a, b, small := p.expression(depth-1), p.expression(p.random.IntN(depth)), constant(1+p.random.Uint32N(13))
	switch p.random.IntN(11) {
	case 0, 1:
		return combine("(%s + %s)", a, b, func(a, b uint32) uint32 { return a + b })
	case 2:
		return combine("(%s - %s)", a, small, func(a, b uint32) uint32 { return a - b })
	case 3:
		return combine("(%s * %s)", a, pick(p, b, small), func(a, b uint32) uint32 { return a * b })
	case 4:
		return combine("(%s ^ %s)", a, b, func(a, b uint32) uint32 { return a ^ b })
	case 5:
		return combine("(%s >> %s)", a, small, func(a, b uint32) uint32 { return a >> b })
	case 6:
		return combine("min(%s, %s)", a, b, func(a, b uint32) uint32 { return min(a, b) })
	case 7:
		return combine("(%s / %s)", a, small, func(a, b uint32) uint32 { return a / b })
	case 8:
		return combine("(unsigned)((int)%s >> (%s & 7))", a, b, func(a, b uint32) uint32 { return uint32(int32(a) >> (b & 7)) })
	case 9:
		return combine("(%s %% (%s | 1))", a, b, func(a, b uint32) uint32 { return a % (b | 1) })
	}
	c := p.condition()
	return expression{fmt.Sprintf("(%s ? %s : %s)", c.text, a.text, b.text), func(t *thread) uint32 {
		if c.run(t) != 0 {
			return a.run(t)
		}
		return b.run(t)
	}}
}

// uniformOr returns either "b", which the lanes of a warp share, or any variable.
func (p *program) uniformOr() expression {
	return pick(p, variable("b"), p.expression(0), p.expression(0))
}

func (p *program) condition() expression {
	return combine("%s > %s", masked(p.uniformOr(), 7), constant(p.random.Uint32N(5)), func(a, b uint32) uint32 {
		return map[bool]uint32{true: 1}[a > b]
	})
}

func (p *program) assign(name string, e expression) statement {
	// nvcc leaves an assignment whose value is never used out of the debug
	// information, even with -G. No reader can then know that a value is stale.
	if p.debug {
		p.line("%s = %s; sink += %[1]s;", name, e.text)
	} else {
		p.line("%s = %s;", name, e.text)
	}
	return func(t *thread) bool {
		t.values()[name] = e.run(t)
		return false
	}
}

// noise writes a statement that changes nothing which an address or a branch depends on.
func (p *program) noise(format string, args ...any) statement {
	p.line(format, args...)
	return func(*thread) bool { return false }
}

func sequence(statements ...statement) statement {
	return func(t *thread) bool {
		return slices.ContainsFunc(statements, func(s statement) bool { return s(t) })
	}
}

// block writes some statements. If plant is set, one of them leads to the planted access.
func (p *program) block(depth int, plant bool) statement {
	count := 1 + p.random.IntN(4)
	statements, planted := make([]statement, count), p.random.IntN(count)
	for i := range statements {
		statements[i] = p.statement(depth, plant && i == planted)
	}
	return sequence(statements...)
}

func (p *program) statement(depth int, plant bool) statement {
	switch choice := p.random.IntN(9); {
	case depth > 0 && choice == 8 && p.random.IntN(2) == 0:
		return p.cases(plant)
	case depth > 0 && choice < 2:
		return p.branch(depth-1, plant)
	case depth > 0 && choice < 4:
		return p.loop(depth-1, plant)
	case plant && p.holder != nil:
		return p.calls(*p.holder, 1+p.random.IntN(2))
	case plant:
		return p.access()
	}
	target, e := pick(p, "x", "y", "z"), p.expression(p.random.IntN(3))
	switch p.random.IntN(14) {
	case 0, 1, 2:
		index := masked(e, inputWords-1)
		return p.assign(target, expression{fmt.Sprintf(pick(p, "in[%s]", "in[%s]", "__ldg(in + %s)"), index.text), func(t *thread) uint32 { return t.input[index.run(t)] }})
	case 3:
		return p.noise("((unsigned *)out)[%s] = sink;", masked(e, 1023).text)
	case 4:
		return p.noise(pick(p, "", "sink += ")+"atomicAdd((unsigned *)out + %s, 1u);", masked(e, 1023).text)
	case 5:
		return p.noise(pick(p, "sink += (unsigned)(1e6f / (%s + 1.0f));", "sink += far / (long)(%s | 1);", "tile[t] += %s;"), e.text)
	case 6:
		if len(p.callable) > 0 {
			return p.calls(pick(p, p.callable...), 1)
		}
	case 8:
		from := masked(p.expression(0), 7)
		p.line("cells[%s] = %s;", masked(e, 7).text, target)
		return sequence(func(t *thread) bool {
			t.stack[len(t.stack)-1].cells[e.run(t)&7] = t.values()[target]
			return false
		}, p.assign(target, expression{"cells[" + from.text + "]", func(t *thread) uint32 { return t.stack[len(t.stack)-1].cells[from.run(t)] }}))
	case 7:
		if p.random.IntN(3) == 0 {
			p.line("if (%s == 5) return sink;", masked(e, 15).text)
			return func(t *thread) bool { return e.run(t)&15 == 5 }
		}
	}
	return p.assign(target, p.expression(2))
}

func (p *program) branch(depth int, plant bool) statement {
	c, inFirst := p.condition(), p.random.IntN(3) > 0
	p.line("if (%s) {", c.text)
	first, second := p.block(depth, plant && inFirst), sequence()
	if plant && !inFirst || p.random.IntN(2) == 0 {
		p.line("} else {")
		second = p.block(depth, plant && !inFirst)
	}
	p.line("}")
	return func(t *thread) bool {
		if c.run(t) != 0 {
			return first(t)
		}
		return second(t)
	}
}

// cases writes a switch that is large enough to become an indirect branch.
func (p *program) cases(plant bool) statement {
	choice, cases := masked(p.uniformOr(), 7), make([]statement, 8)
	planted := p.random.IntN(len(cases))
	p.line("switch (%s) {", choice.text)
	for i := range cases {
		p.line("case %d:", i)
		cases[i] = p.statement(0, plant && i == planted)
		p.line("break;")
	}
	p.line("}")
	return func(t *thread) bool { return cases[choice.run(t)](t) }
}

// nextTurn numbers a turn of a loop or a call, within the turn that is going on.
func (p *program) nextTurn(step expression) expression {
	return combine("(%s * 37 + %s)", p.turn, step, func(a, b uint32) uint32 { return a*37 + b })
}

func (p *program) loop(depth int, plant bool) statement {
	p.loops++
	counter, bound, limit := fmt.Sprint("i", p.loops), fmt.Sprint("n", p.loops), masked(p.uniformOr(), 7)
	outerScope, outerTurn := p.scope, p.turn
	p.scope, p.turn = append(slices.Clone(p.scope), counter), p.nextTurn(variable(counter))
	if p.random.IntN(3) == 0 {
		p.line("#pragma unroll 1")
	}
	p.line("for (unsigned %s = 0, %s = %s; %[1]s <= %[2]s; %[1]s++) {", counter, bound, limit.text)
	body := p.block(depth, plant)
	p.line("}")
	p.scope, p.turn = outerScope, outerTurn
	return func(t *thread) bool {
		v := t.values()
		defer delete(v, counter)
		defer delete(v, bound)
		for v[counter], v[bound] = 0, limit.run(t); v[counter] <= v[bound]; v[counter]++ {
			if body(t) {
				return true
			}
		}
		return false
	}
}

func (p *program) calls(callee function, count int) statement {
	statements := make([]statement, count)
	for i := range statements {
		a, turn := p.expression(1), p.nextTurn(constant(8+uint32(len(p.lines))%29))
		line := p.line("sink += %s(%s, t, %s, b + 3, %s);", callee.callee, arguments, a.text, turn.text)
		statements[i] = func(t *thread) bool {
			t.stack[len(t.stack)-1].Line = line
			t.call(callee, t.values()["t"], a.run(t), t.values()["b"]+3, turn.run(t))
			return false
		}
	}
	return sequence(statements...)
}

func (t *thread) call(f function, number, a, b, turn uint32) {
	t.stack = append(t.stack, frame{Function: f.name, Values: map[string]uint32{"t": number, "a": a, "b": b, "turn": turn}})
	f.body(t)
	t.stack = t.stack[:len(t.stack)-1]
}

// tableSlot is where a thread finds its index or pointer for a turn, and
// tableIndex is what the table has there, unless the fault is planted in it.
func tableSlot(turn uint32, thread int) int { return int(turn%tableTurns)*mostThreads + thread }
func tableIndex(slot int) int64             { return int64(slot * 7 % 251) }

// access writes the planted access.
func (p *program) access() statement {
	typ := map[int]string{1: "unsigned char", 2: "unsigned short", 4: "unsigned", 8: "unsigned long", 16: "uint4"}[p.size]
	base, turn := fmt.Sprintf("(%s *)%s", typ, p.buffer), p.turn
	index, step := masked(p.expression(p.random.IntN(3)), 127), masked(variable("b"), 3)
	hit, slot := fmt.Sprintf("t == victim && %s == when", turn.text), fmt.Sprintf("%s %% %d * %d + t", turn.text, tableTurns, mostThreads)
	element := func(t *thread) int64 { return int64(index.run(t)) }
	fromTable := func(t *thread) int64 { return tableIndex(tableSlot(turn.run(t), int(t.values()["t"]))) }
	p.line("{")
	if p.kind == "copy" {
		p.line("unsigned shared = __cvta_generic_to_shared(tile);")
	}
	switch p.way {
	case byCondition, byWalking:
		p.line("%s *p = %s + %s + (%s ? far : 0);", typ, base, index.text, hit)
	case byWarp:
		p.line("%s *p = %s + %s + (t / 32 == victim / 32 && %s == when ? far : 0);", typ, base, index.text, turn.text)
	case byIndex:
		p.line("%s *p = %s + table[%s];", typ, base, slot)
		element = fromTable
	case byShortIndex:
		p.line("%s *p = %s + ((const int *)table)[2 * (%s)];", typ, base, slot)
		element = fromTable
	case byPointer:
		p.line("%s *p = (%[1]s *)table[%s] + %s;", typ, slot, index.text)
		element = func(t *thread) int64 { return fromTable(t) + int64(index.run(t)) }
	case byOddBytes:
		p.line("%s *p = (%[1]s *)((char *)(%s + %s) + (%s ? far : 0));", typ, base, index.text, hit)
	}
	if p.way == byWalking {
		// In an unrolled loop a later step may be loaded first, and it would not be known which faults.
		p.line(`_Pragma("unroll 1") for (unsigned left = 1 + (b & 7); left > 0; left--, p += 1 + %s)`, step.text)
	}
	line := p.line("%s", p.use())
	p.line("}")
	return func(t *thread) bool {
		t.stack[len(t.stack)-1].Line = line
		v := visit{turn: turn.run(t), offset: element(t) * int64(p.size)}
		for _, f := range slices.Backward(t.stack) {
			v.stack = append(v.stack, frame{Function: f.Function, Line: f.Line, Values: maps.Clone(f.Values)})
		}
		t.visits = append(t.visits, v) // of a walk, only the first step: that is the one that faults
		return false
	}
}

func (p *program) use() string {
	switch {
	case p.kind == "load" && p.size == 16:
		return "{ uint4 v = *p; sink += v.x + v.y + v.z + v.w; }"
	case p.kind == "load" && p.size == 8:
		return "sink += *p * 0x9e3779b97f4a7c15ul >> 32;"
	case p.kind == "load":
		return "sink += *p;"
	case p.kind == "copy":
		return fmt.Sprintf(`asm volatile("cp.async.ca.shared.global [%%0], [%%1], %d%s;" ::"r"(shared + t * 16), "l"(p), "r"(2 + 2 * (t & 1)) : "memory");`,
			p.size, pick(p, "", "", map[bool]string{true: "", false: ", %2"}[p.way == byOddBytes]))
	case p.kind == "store" && p.size == 16:
		return "*p = uint4{sink, x, y, z};"
	case p.kind == "store":
		return "*p = sink + x;"
	}
	return pick(p, "atomicAdd(p, x);", "sink += atomicAdd(p, x);", "sink += atomicMax(p, y);", "sink += atomicCAS(p, x, y);")
}

func (p *program) function(name string, plant bool) function {
	inlining := pick(p, "__noinline__", "__noinline__", "__forceinline__")
	if name == "body" {
		inlining = "__forceinline__"
	}
	p.line("__device__ %s unsigned %s(%s, unsigned t, unsigned a, unsigned b, unsigned turn) {", inlining, name, parameters)
	p.line("unsigned sink = 0, x, y, z, cells[8] = {};")
	p.scope, p.turn = []string{"t", "a", "b"}, variable("turn")
	start := sequence(p.assign("x", p.expression(1)), p.assign("y", p.expression(1)), p.assign("z", variable("a")))
	p.scope = append(p.scope, "x", "y", "z", "x", "y", "z")
	body := sequence(start, p.block(2, plant), p.block(1, false))
	p.line("return sink + x + y + z;")
	p.line("}")
	if inlining == "__noinline__" && p.random.IntN(5) == 0 {
		p.line("__device__ decltype(&%s) volatile to_%[1]s = %[1]s;", name)
		return function{name, "to_" + name, body}
	}
	return function{name, name, body}
}

// generate returns the program of a seed.
func generate(seed uint64, debug bool) *program {
	random := rand.New(rand.NewPCG(seed, 26))
	for {
		if p := (&program{random: random, debug: debug}); p.write() {
			return p
		}
	}
}

// write is false if the fault could not be planted, as when no thread comes to the access.
func (p *program) write() bool {
	p.kind, p.way, p.size = pick(p, "load", "load", "load", "load", "store", "atomic", "copy"), p.random.IntN(ways), pick(p, 1, 2, 4, 4, 4, 8, 16)
	if p.kind == "atomic" || p.size < 4 && (p.kind == "copy" || p.way == byShortIndex || p.way == byOddBytes) {
		p.size = 4
	}
	p.buffer = map[string]string{"load": "in", "copy": "in", "store": "out", "atomic": "out"}[p.kind]
	if p.kind != "copy" && p.way != byPointer && p.way != byShortIndex && p.random.IntN(7) == 0 {
		p.buffer = "tile"
	}
	p.line("__shared__ __align__(16) unsigned tile[1024];")
	if p.random.IntN(2) == 0 {
		p.callable = append(p.callable, p.function("helper", false))
	}
	for _, name := range []string{"inner", "outer"}[:p.random.IntN(3)] {
		p.holder = new(p.function(name, true))
	}
	body := p.function("body", true)
	p.line(`extern "C" __global__ void planted(%s, unsigned b) {`, parameters)
	p.line("unsigned t = blockIdx.x * blockDim.x + threadIdx.x;")
	p.line("((unsigned *)out)[4096] = __cvta_generic_to_shared(tile);")
	line := p.line("unsigned sink = body(%s, t, in[t], b, 1);", arguments)
	p.line("%s", pick(p, "", "__syncthreads();", "__syncwarp();"))
	p.line("((unsigned *)out)[2048 + t] = sink + tile[t ^ 1];")
	p.line("}")

	p.blocks, p.each = 1+p.random.IntN(2), pick(p, 32, 64, 64)
	for range inputWords {
		p.input = append(p.input, p.random.Uint32())
	}
	for number := range uint32(p.blocks * p.each) {
		t := &thread{input: p.input, stack: []frame{{Function: "planted", Line: line, Values: map[string]uint32{"t": number, "b": p.b()}}}}
		t.call(body, number, p.input[number], p.b(), 1)
		p.visits = append(p.visits, t.visits)
	}
	p.victim = p.random.IntN(len(p.visits))
	own := p.visits[p.victim]
	if len(own) == 0 {
		return false
	}
	p.planted = pick(p, own...)
	return len(slices.DeleteFunc(slices.Clone(own), func(v visit) bool { return v.turn%tableTurns != p.planted.turn%tableTurns })) == 1
}

func (p *program) b() uint32 { return p.input[0] >> 8 }

// far is what makes the address bad: a count of elements, or for byOddBytes of bytes.
func (p *program) far() int64 {
	switch {
	case p.way == byOddBytes:
		return 1
	case p.buffer == "tile":
		return 300000 / int64(p.size)
	case p.way == byShortIndex:
		return 0x70000000
	}
	return 1 << 38 / int64(p.size)
}

// isBad reports whether the fault is planted in a visit of a thread of the victim's warp.
func (p *program) isBad(thread int, v visit) bool {
	return v.turn == p.planted.turn && (thread == p.victim || p.way == byWarp)
}

// offset returns where in its buffer such a visit goes.
func (p *program) offset(thread int, v visit) int64 {
	switch {
	case !p.isBad(thread, v):
		return v.offset
	case p.way == byOddBytes:
		return v.offset + p.far()
	}
	return v.offset + p.far()*int64(p.size)
}

// reaches reports whether a visit goes to an offset. Of a walk that faults, only the first step counts.
func (p *program) reaches(thread int, v visit, offset int64) bool {
	past, b := offset-p.offset(thread, v), int64(v.stack[0].Values["b"])
	if stride := (1 + b&3) * int64(p.size); p.way == byWalking && !p.isBad(thread, v) {
		return past >= 0 && past%stride == 0 && past/stride <= b&7
	}
	return past == 0
}
