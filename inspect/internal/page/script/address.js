// Keeps the selection in the page's address, for reloading, sharing and Back.
import { declarationOf } from "view/liveness.js";
import { entryRow, kernels, rowAt, sources } from "view/program.js";
import { onSelect, select, selection } from "view/selection.js";
import { hex } from "view/text.js";

// Browsers refuse a page that rewrites its address as fast as a held key repeats.
const minStepMilliseconds = 120;

const namesakes = (symbol) => kernels.filter((kernel) => kernel.symbol === symbol);

function encode({ kernel, row, line, call, variable }) {
  const offset = kernel.rows[row].from;
  const fields = {
    in: kernel.symbol,
    copy: namesakes(kernel.symbol).indexOf(kernel),
    at: hex(offset),
    // Rows without code lie before the row that has their offset.
    before: rowAt(kernel, offset) - row,
    line: line && `${line.source}.${line.line}`,
    call: call && `${kernel.scopes.indexOf(call)}`,
    variable: variable && `${kernel.scopes.indexOf(variable.scope)}.${variable.index}`,
  };
  return `#${new URLSearchParams(Object.entries(fields).filter(([, value]) => value))}`;
}

// What the address names but the page lacks is passed over.
function decode(hash) {
  const fields = new URLSearchParams(hash.slice(1));
  const numbers = (key) => fields.get(key)?.split(".").map(Number) ?? [];
  const kernel = namesakes(fields.get("in"))[numbers("copy")[0] ?? 0];
  if (!kernel) return { kernel: kernels[0], row: entryRow(kernels[0]) };
  const row = rowAt(kernel, numbers("at")[0]) - (numbers("before")[0] ?? 0);
  const [source, line] = numbers("line");
  const [scope, index] = numbers("variable");
  const variable = { scope: kernel.scopes[scope], index };
  return {
    kernel,
    row: kernel.rows[row] ? row : entryRow(kernel),
    line: sources[source] && { source, line },
    call: kernel.scopes[numbers("call")[0]],
    variable: variable.scope && declarationOf(variable) && variable,
  };
}

let pendingStep;
let lastStep = -Infinity;

function record(isStep) {
  clearTimeout(pendingStep);
  const hash = encode(selection);
  if (hash === location.hash) return;
  if (!isStep) {
    history.pushState(null, "", hash);
  } else if (performance.now() - lastStep < minStepMilliseconds) {
    pendingStep = setTimeout(record, minStepMilliseconds, true);
  } else {
    lastStep = performance.now();
    history.replaceState(null, "", hash);
  }
}

export function followAddress() {
  const restore = () => select(decode(location.hash), true);
  onSelect(record);
  addEventListener("popstate", restore);
  restore();
}
