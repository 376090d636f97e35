// Answers questions about the binary, from the content that page.go writes.
import { byId } from "view/dom.js";

const content = JSON.parse(byId("content").textContent);
export const { kernels, sources, declarations, variableLists, locations, stop } = content;

// For each source, the kernels that have code on each of its lines.
const lineUsers = sources.map(() => new Map());

for (const source of sources) {
  source.lines = source.text ? source.text.replace(/(\r\n?|\n)$/, "").split(/\r\n?|\n/) : [];
}

for (const kernel of kernels) {
  for (const scope of kernel.scopes) {
    Object.assign(scope, content.functions[scope.function]);
    scope.parent = kernel.scopes[scope.parent];
    scope.kernel = kernel;
    scope.depth = (scope.parent?.depth ?? 0) + 1;
    scope.frame = scope.block ? scope.parent.frame : scope;
    noteUse(scope, kernel);
  }
  kernel.rows.forEach((row, i) => {
    row.to = kernel.rows[i + 1]?.from ?? kernel.size;
    row.scope = kernel.scopes[row.scope];
    noteUse(row, kernel);
    for (let scope = row.scope; scope; scope = scope.parent) {
      scope.firstRow ??= i;
      scope.lastRow = i;
    }
  });
}

function noteUse(position, kernel) {
  if (!hasLine(position)) return;
  const users = lineUsers[position.source];
  if (!users.has(position.line)) users.set(position.line, new Set());
  users.get(position.line).add(kernel);
}

export function hasLine(position) {
  return position.source >= 0 && position.line > 0;
}

// Returns the names of a function or a variable, in lower case.
export const namesOf = ({ name, symbol }) => (symbol ? [name, symbol] : [name]).map((text) => text.toLowerCase());

export const sameLine = (a, b) => a.source === b.source && a.line === b.line;

export const linesWithCode = (source) => [...lineUsers[source].keys()].sort((a, b) => a - b);

export const kernelsOn = ({ source, line }) => lineUsers[source]?.get(line) ?? new Set();

// Returns a row's inline stack, innermost frame first. Each frame has the
// scope of its call, and its own position.
export function framesOf(row) {
  const frames = [];
  let position = row;
  for (let call = row.scope?.frame; call; call = call.parent?.frame) {
    frames.push({ call, source: position.source, line: position.line });
    position = call;
  }
  return frames;
}

export function liesIn(row, scope) {
  let inner = row.scope;
  while (inner && inner !== scope) inner = inner.parent;
  return inner !== undefined;
}

// Returns the index of the row that holds an offset, or -1.
export const rowAt = (kernel, offset) => kernel.rows.findIndex((row) => row.from <= offset && offset < row.to);

export const entryRow = (kernel) =>
  Math.max(
    kernel.rows.findIndex((row) => row.prologue),
    0,
  );
