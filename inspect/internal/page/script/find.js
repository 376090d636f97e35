// Finds what a query names. A result has a kind, a label, a context, and a function that goes there.

import { declarations, kernels, kernelsOn, linesWithCode, rowAt, sources, variableLists } from "view/program.js";
import { goToVariable, select, selection, selectKernel, selectMarked } from "view/selection.js";
import { hex, spellCall, spellLine } from "view/text.js";

// An inlined function may have thousands of calls, which must not crowd out the other kinds.
const maxOfAKind = 50;

const currentFirst = () => [selection.kernel, ...kernels.filter((kernel) => kernel !== selection.kernel)];

function* offsetIn(kernel, offset) {
  const row = rowAt(kernel, offset);
  if (row < 0) return;
  const go = () => select({ kernel, row });
  yield { kind: "address", label: `${kernel.name}+${hex(offset)}`, context: spellLine(kernel.rows[row]), go };
}

// A bare number is an address in the file, or else an offset in the kernel that is shown.
function* addresses(query) {
  const [, name, number] = query.match(/^(?:(.*)\+)?(0x[\da-f]+|\d+)$/) ?? [];
  if (!number) return;
  for (const kernel of currentFirst()) {
    if (name === undefined) yield* offsetIn(kernel, Number(BigInt(number) - BigInt(kernel.address)));
    else if (name === "" ? kernel === selection.kernel : anyName(kernel, (text) => text.includes(name)))
      yield* offsetIn(kernel, Number(number));
  }
  if (name === undefined && BigInt(selection.kernel.address) > 0) yield* offsetIn(selection.kernel, Number(number));
}

// A line without code moves on to the next that has some, as a breakpoint does.
function* lines(query) {
  const [, file = "", number] = query.match(/^(?:(.*?):)?(\d+)(?::\d+)?$/) ?? [];
  if (!number) return;
  for (const [source, { path }] of sources.entries()) {
    if (!path.toLowerCase().includes(file)) continue;
    const line = { source, line: linesWithCode(source).find((n) => n >= Number(number)) };
    for (const kernel of currentFirst().filter((k) => kernelsOn(line).has(k))) {
      const go = () => selectMarked(kernel, { line });
      yield { kind: "line", label: spellLine(line), context: `in ${kernel.name}`, go };
    }
  }
}

const anyName = ({ name, symbol }, matches) => matches(name.toLowerCase()) || (symbol && matches(symbol.toLowerCase()));

function* functions(matches) {
  for (const kernel of kernels.filter((k) => anyName(k, matches))) {
    yield { kind: "function", label: kernel.name, context: `at ${kernel.address}`, go: () => selectKernel(kernel) };
  }
}

// Besides inlined calls, these are the subroutines that lie within a kernel's code.
function* calls(matches) {
  for (const kernel of currentFirst()) {
    for (const call of kernel.scopes) {
      if (call.block || !anyName(call, matches) || (!call.parent && anyName(kernel, matches))) continue;
      const go = () => selectMarked(kernel, { call });
      yield { kind: call.parent ? "inlined" : "function", label: spellCall(call), context: `in ${kernel.name}`, go };
    }
  }
}

function* variables(matches) {
  for (const kernel of currentFirst()) {
    for (const scope of kernel.scopes) {
      for (const [index, declaration] of variableLists[scope.variables].entries()) {
        if (!anyName(declarations[declaration], matches)) continue;
        const go = () => goToVariable(kernel, { scope, index });
        yield { kind: "variable", label: declarations[declaration].name, context: `in ${spellCall(scope.frame)}`, go };
      }
    }
  }
}

function firstOf(results) {
  const first = [];
  for (const result of results) {
    if (first.push(result) === maxOfAKind) break;
  }
  return first;
}

// Whole names come before names that only contain the query. Letter case does not matter.
export function find(text) {
  const query = text.trim().toLowerCase();
  if (query === "") return [];
  const byName = [(name) => name === query, (name) => name !== query && name.includes(query)];
  const named = byName.flatMap((matches) => [functions(matches), calls(matches), variables(matches)]);
  return [lines(query), addresses(query), ...named].flatMap(firstOf);
}
