package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/target"
	"github.com/dwarfgen/dwarfgen/visamap"
)

var (
	ptxArithmetic = map[opcode]string{opAdd: "add", opSubtract: "sub", opMultiply: "mul.lo"}
	ptxCondition  = map[opcode]string{opLess: "lt", opGreater: "gt"}
	// ptxSpaces are the state spaces of arrays outside functions, by kind of declaration.
	ptxSpaces = map[string]struct {
		name  string
		space target.Space
	}{"global": {"global", target.Global}, "shared": {"shared", target.Shared}, "constant": {"const", target.Constant}}
)

// printer prints virtual instructions as plain PTX, with no debug directive.
// It never learns a machine offset: the indexes that it records are line numbers.
// The names that it makes up hold a $, which those of the source cannot.
type printer struct {
	*program
	text      []byte
	lines     int
	function  *function
	constants map[*register]int64
}

func printPTX(source *program) []byte {
	p := printer{program: source, constants: map[*register]int64{}}
	p.printf(".version 8.0")
	p.printf(".target sm_80")
	p.printf(".address_size 64")
	for _, a := range p.arrays {
		p.array(a)
	}
	for _, f := range p.functions[1:] {
		p.printf("%s;", p.signature(f))
	}
	for _, f := range p.functions {
		p.routine(f)
	}
	return p.text
}

// printf prints one line.
func (p *printer) printf(format string, args ...any) {
	p.text = append(fmt.Appendf(p.text, format, args...), '\n')
	p.lines++
}

func (p *printer) nextLine() visamap.Index { return visamap.Index(p.lines + 1) }

func (p *printer) array(a *variable) {
	var values []string
	for _, n := range a.memory.array.operands {
		values = append(values, strconv.FormatInt(n.value, 10))
	}
	initializer := ""
	if values != nil {
		initializer = " = {" + strings.Join(values, ", ") + "}"
	}
	in := ptxSpaces[a.memory.array.kind]
	p.printf(".%s .s64 %s[%d]%s;", in.name, a.name, a.memory.words, initializer)
	a.debug.Always(dwarfgen.SymbolIn(in.space, a.name, 0))
}

func (p *printer) isKernel(f *function) bool { return f == p.functions[0] }

func parameterSymbol(f *function, position int) string { return fmt.Sprintf("%s$%d", f.name, position) }

// signature gives a kernel one more parameter: an array for each thread's result.
func (p *printer) signature(f *function) string {
	var parameters []string
	for i := range f.parameters {
		parameters = append(parameters, ".param .s64 "+parameterSymbol(f, i))
	}
	if p.isKernel(f) {
		return fmt.Sprintf(".visible .entry %s(%s)", f.name, strings.Join(append(parameters, ".param .u64 $results"), ", "))
	}
	return fmt.Sprintf(".func (.param .s64 $result) %s(%s)", f.name, strings.Join(parameters, ", "))
}

func (p *printer) routine(f *function) {
	p.function = f
	code := p.code[f.first:f.end]
	for i, in := range code {
		if in.dst != nil {
			in.dst.name = fmt.Sprintf("%%r%d", i)
		}
	}
	p.printf("%s", p.signature(f))
	p.printf("{")
	p.printf("\t.reg .s64 %%r<%d>, %%w<%d>, %%a, %%b;", len(code), f.words+1)
	p.printf("\t.reg .pred %%p;")
	if f.words > 0 {
		p.printf("\t.local .s64 %s$frame[%d];", f.name, f.words)
	}
	var starts []visamap.Index // the first line of each instruction
	for _, in := range code {
		first := p.nextLine()
		p.instruction(in)
		in.record(first, p.nextLine())
		starts = append(starts, first)
	}
	starts = append(starts, p.nextLine())
	p.printf("}")
	p.placeVariables(func(i visamap.Index) visamap.Index { return starts[i-f.first] })
}

// placeVariables says where the function's variables live, given the line of each instruction.
func (p *printer) placeVariables(line func(visamap.Index) visamap.Index) {
	f := p.function
	for _, l := range f.lifetimes {
		// A kernel's parameter can be read where the driver put it, unless it changes.
		if i := slices.Index(f.parameters, l.variable); i >= 0 && p.isKernel(f) && !l.variable.assigned {
			l.variable.debug.Always(dwarfgen.SymbolIn(target.Param, parameterSymbol(f, i), 0))
		} else {
			l.variable.debug.LiveIndexes(line(l.first), line(l.end), dwarfgen.PerLane(target.Virtual(l.register.name)))
		}
	}
	for _, a := range f.aggregates {
		if !a.memory.isStruct {
			a.debug.Always(dwarfgen.SymbolIn(target.Private, f.name+"$frame", uint64(a.memory.first*wordSize)))
			continue
		}
		for i := range a.memory.words {
			piece := dwarfgen.PerLane(target.Virtual(fieldRegister(a.memory, i))).Piece(i*wordSize, wordSize)
			a.debug.LiveIndexes(line(a.cleared), line(f.end), piece)
		}
	}
}

// fieldRegister names the register of a field. A struct needs no memory, since
// its fields are chosen by constants.
func fieldRegister(m memory, field int) string { return fmt.Sprintf("%%w%d", m.first+field) }

func (p *printer) instruction(in instruction) {
	var dst string
	if in.dst != nil {
		dst = in.dst.name
	}
	source := func(i int) string { return in.sources[i].name }
	switch in.op {
	case opEnter: // ptxas sets up the frame
	case opLeave:
		p.leave(source(0))
	case opArgument:
		p.printf("\tld.param.s64 %s, [%s];", dst, parameterSymbol(p.function, int(in.n)))
	case opConstant:
		p.printf("\tmov.s64 %s, %d;", dst, in.n)
		p.constants[in.dst] = in.n
	case opThread:
		p.printf("\tcvt.s64.u32 %s, %%tid.x;", dst)
	case opMove:
		p.printf("\tmov.s64 %s, %s;", dst, source(0))
	case opAdd, opSubtract, opMultiply:
		p.printf("\t%s.s64 %s, %s, %s;", ptxArithmetic[in.op], dst, source(0), source(1))
	case opLess, opGreater:
		p.printf("\tsetp.%s.s64 %%p, %s, %s;", ptxCondition[in.op], source(0), source(1))
		p.printf("\tselp.s64 %s, 1, 0, %%p;", dst)
	case opLoad:
		if in.memory.isStruct {
			p.printf("\tmov.s64 %s, %s;", dst, fieldRegister(in.memory, int(p.constants[in.sources[0]])))
		} else {
			p.printf("\tld.%s.s64 %s, [%%a];", p.address(in.memory, source(0)), dst)
		}
	case opStore:
		if in.memory.isStruct {
			p.printf("\tmov.s64 %s, %s;", fieldRegister(in.memory, int(p.constants[in.sources[0]])), source(1))
		} else {
			p.printf("\tst.%s.s64 [%%a], %s;", p.address(in.memory, source(0)), source(1))
		}
	case opClear:
		p.clear(in.memory)
	case opCall:
		p.call(in)
	case opLabel:
		p.printf("$L%d:", in.label.index)
	case opJump:
		p.printf("\tbra $L%d;", in.label.index)
	case opJumpIfZero:
		p.printf("\tsetp.eq.s64 %%p, %s, 0;", source(0))
		p.printf("\t@%%p bra $L%d;", in.label.index)
	}
}

// address puts the address of an element in %a, and returns its state space.
func (p *printer) address(m memory, index string) (space string) {
	space, symbol := "local", p.function.name+"$frame"
	if m.array != nil {
		space, symbol = ptxSpaces[m.array.kind].name, m.array.name
	}
	p.printf("\tmov.u64 %%a, %s+%d;", symbol, m.first*wordSize)
	p.printf("\tmad.lo.s64 %%a, %s, %d, %%a;", index, wordSize)
	return space
}

func (p *printer) clear(m memory) {
	if m.isStruct {
		for i := range m.words {
			p.printf("\tmov.s64 %s, 0;", fieldRegister(m, i))
		}
		return
	}
	loop := fmt.Sprint("$clear", p.lines)
	p.printf("\tmov.s64 %%b, %d;", m.words)
	p.printf("%s:", loop)
	p.printf("\tsub.s64 %%b, %%b, 1;")
	p.printf("\tst.%s.s64 [%%a], 0;", p.address(m, "%b"))
	p.printf("\tsetp.ne.s64 %%p, %%b, 0;")
	p.printf("\t@%%p bra %s;", loop)
}

func (p *printer) call(in instruction) {
	var arguments []string
	p.printf("\t{")
	for i, source := range in.sources {
		arguments = append(arguments, fmt.Sprint("$argument", i))
		p.printf("\t.param .s64 %s;", arguments[i])
		p.printf("\tst.param.s64 [%s], %s;", arguments[i], source.name)
	}
	p.printf("\t.param .s64 $returned;")
	p.printf("\tcall ($returned), %s, (%s);", in.callee.name, strings.Join(arguments, ", "))
	p.printf("\tld.param.s64 %s, [$returned];", in.dst.name)
	p.printf("\t}")
}

func (p *printer) leave(result string) {
	if p.isKernel(p.function) {
		p.printf("\tld.param.u64 %%a, [$results];")
		p.printf("\tcvt.s64.u32 %%b, %%tid.x;")
		p.printf("\tmad.lo.s64 %%a, %%b, %d, %%a;", wordSize)
		p.printf("\tst.s64 [%%a], %s;", result)
	} else {
		p.printf("\tst.param.s64 [$result], %s;", result)
	}
	p.printf("\tret;")
}
