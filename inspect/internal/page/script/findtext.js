// Finds text in the files, the sources and the code, since the browser's own search sees only the rows that are drawn.
// See find.js for the form of a group.
import { declarationOf } from "view/liveness.js";
import { kernelsOn, linesWithCode, locations, rowAt, sources } from "view/program.js";
import { currentFirst, currentLine, select, selection, selectLine } from "view/selection.js";
import { baseName, spellCalls, spellLine, spellOffset } from "view/text.js";

// Starts a list after the last item that is behind, and wraps around, as a search in an editor does.
function onwards(found, isBehind) {
  const start = found.findLastIndex(isBehind) + 1;
  return [...found.slice(start), ...found.slice(0, start)];
}

// Returns a test for text that has the query as a whole word. A register is also found in "v[4:7]" and "r48 to r51".
function wordMatcher(query) {
  const word = new RegExp(`(?<!\\w)${query.replace(/[^\w ]/g, "\\$&")}(?!\\w)`, "i");
  const [, file, number] = query.match(/^([a-z]+)(\d+)$/) ?? [];
  if (!file) return (text) => word.test(text);
  const runs = new RegExp(`\\b${file}(?:\\[(\\d+):|(\\d+) to ${file})(\\d+)`, "gi");
  const holds = ([, first, orFirst, last]) =>
    Number(first ?? orFirst) <= Number(number) && Number(number) <= Number(last);
  return (text) => word.test(text) || [...text.matchAll(runs)].some(holds);
}

export function findFiles(query) {
  const found = [...sources.keys()].filter((source) => sources[source].path.toLowerCase().includes(query));
  const describe = (source) => {
    const lines = linesWithCode(source);
    const line = lines.find((n) => kernelsOn({ source, line: n }).has(selection.kernel)) ?? lines[0] ?? 1;
    return { label: baseName(source), context: sources[source].path, go: () => selectLine({ source, line }) };
  };
  return { kind: "file", found, describe };
}

export function findSourceText(query) {
  const found = sources.flatMap((file, source) => {
    file.searchable ??= file.lines.map((text) => text.toLowerCase().replace(/\s+/g, " "));
    return file.searchable.flatMap((text, i) => (text.includes(query) ? [{ source, line: i + 1 }] : []));
  });
  const here = currentLine() ?? {};
  const isBehind = ({ source, line }) => source < here.source || (source === here.source && line <= here.line);
  const describe = (line) => ({
    label: spellLine(line),
    context: sources[line.source].lines[line.line - 1].trim(),
    go: () => selectLine(line),
  });
  return { kind: "source", found: onwards(found, isBehind), describe };
}

// Finds the instructions that have the query as a whole word, or else those that only contain it.
export function findInstructions(query, asWord) {
  const hasWord = wordMatcher(query);
  const matches = asWord ? hasWord : (text) => text.toLowerCase().includes(query) && !hasWord(text);
  const found = currentFirst().flatMap((kernel) => {
    const rows = [];
    kernel.rows.forEach(({ text }, row) => {
      if (text && matches(text)) rows.push({ kernel, row });
    });
    return onwards(rows, ({ row }) => kernel === selection.kernel && row <= selection.row);
  });
  const describe = ({ kernel, row }) => ({
    label: kernel.rows[row].text,
    context: `at ${spellOffset(kernel, kernel.rows[row].from)}, ${spellLine(kernel.rows[row])}`,
    go: () => select({ kernel, row, variable: kernel === selection.kernel ? selection.variable : undefined }),
  });
  return { kind: "code", found, describe };
}

// Finds the variables that live in a register, by the first range in which each does. Those at the cursor come first.
export function findUsersOfRegister(query) {
  const hasWord = wordMatcher(query);
  const isRegister = /^%?[a-z]+\d+$/.test(query);
  const isNamedAt = locations.map(({ words }) => isRegister && hasWord(words));
  const here = selection.kernel.rows[selection.row].from;
  const found = [];
  for (const kernel of isNamedAt.includes(true) ? currentFirst() : []) {
    const isShown = kernel === selection.kernel;
    for (const scope of kernel.scopes.filter((s) => s.firstRow !== undefined)) {
      const start = kernel.rows[scope.firstRow].from;
      const end = kernel.rows[scope.lastRow].to;
      for (const [index, ranges] of Object.entries(scope.live ?? {})) {
        const named = ranges.filter(([from, to, location]) => isNamedAt[location] && from < end && start < to);
        const range = named.find(([, to]) => isShown && here < to) ?? named[0];
        if (!range) continue;
        const offset = Math.min(Math.max(isShown ? here : 0, range[0], start), range[1] - 1, end - 1);
        const distance = isShown ? Math.abs(offset - here) : Number.MAX_SAFE_INTEGER;
        found.push({ variable: { scope, index: Number(index) }, location: locations[range[2]], offset, distance });
      }
    }
  }
  const describe = ({ variable, location, offset }) => {
    const { kernel, frame } = variable.scope;
    const row = rowAt(kernel, offset);
    return {
      label: `${declarationOf(variable).name}: ${location.words}`,
      context: `at ${spellOffset(kernel, kernel.rows[row].from)}, in ${spellCalls(frame)}`,
      go: () => select({ kernel, variable, row }),
    };
  };
  return { kind: "register", found: found.sort((a, b) => a.distance - b.distance), describe };
}
