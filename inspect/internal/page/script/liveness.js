// Works out where variables live. A variable is a scope and an index in its list.
import { declarations, liesIn, locations, variableLists } from "view/program.js";

const lost = { words: "optimised out", state: "lost" };
const absent = { words: "not in scope", state: "absent" };
for (const location of locations) location.state = location.caveat ? "doubtful" : "live";

export const variablesOf = (scope) => variableLists[scope.variables].map((_, index) => ({ scope, index }));

export const declarationOf = ({ scope, index }) => declarations[variableLists[scope.variables][index]];

export const sameVariable = (a, b) => a?.scope === b.scope && a.index === b.index;

export const spellLocation = ({ words, caveat }) => (caveat ? `${words} (unavailable: ${caveat})` : words);

// Lists the variables at a row, from the innermost scope out.
export function variablesAt(row) {
  const lists = [];
  for (let scope = row.scope; scope; scope = scope.parent) lists.push(variablesOf(scope));
  return lists.flat();
}

const liveRanges = ({ scope, index }) => scope.live?.[index] ?? [];

// A location never changes within a row.
export function locationAt(variable, row) {
  if (!liesIn(row, variable.scope)) return absent;
  const range = liveRanges(variable).find(([from, to]) => from <= row.from && row.from < to);
  return range ? locations[range[2]] : lost;
}

// Returns the ranges of a scope's code, which are worked out on first use.
export function codeOf(kernel, scope) {
  if (!scope.code) {
    scope.code = [];
    for (const row of kernel.rows) {
      if (!liesIn(row, scope)) continue;
      const last = scope.code.at(-1);
      if (last?.to === row.from) last.to = row.to;
      else scope.code.push({ from: row.from, to: row.to });
    }
  }
  return scope.code;
}

// Cuts a variable's scope into stretches of code, each with one location.
export function stretchesOf(kernel, variable) {
  const ranges = liveRanges(variable);
  const stretches = [];
  let next = 0;
  for (const code of codeOf(kernel, variable.scope)) {
    for (let from = code.from; from < code.to; from = stretches.at(-1).to) {
      while (ranges[next]?.[1] <= from) next++;
      const [start, end, location] = ranges[next] ?? [Infinity];
      if (start <= from) stretches.push({ from, to: Math.min(end, code.to), location: locations[location] });
      else stretches.push({ from, to: Math.min(start, code.to), location: lost });
    }
  }
  return stretches;
}
