// Keeps the selection in the page's address, for reloading, sharing and Back.
import { byId } from "view/dom.js";
import { declarationOf } from "view/liveness.js";
import { entryRow, kernels, kernelsOn, rowAt, sources } from "view/program.js";
import { onSelect, select, selection } from "view/selection.js";
import { selectionAtStop } from "view/stop.js";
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

const start = () => selectionAtStop() ?? { kernel: kernels[0], row: entryRow(kernels[0]) };

// A frame without a line has line 0, and a file without text is shown by its line 1.
const canSelect = ({ source, line }) =>
  line === 0 || line <= Math.max(sources[source]?.lines.length, 1) || kernelsOn({ source, line }).size > 0;

// Returns as much of an address's selection as the page has, and what it lacks.
function decode(hash) {
  const fields = new URLSearchParams(hash.slice(1));
  const numbers = (key) => fields.get(key)?.split(".").map(Number) ?? [];
  if (!fields.has("in")) return { found: start(), lacking: hash.length > 1 && `place "${hash}"` };
  const kernel = namesakes(fields.get("in"))[numbers("copy")[0] ?? 0];
  if (!kernel) return { found: start(), lacking: `function "${fields.get("in")}"` };
  const holder = fields.has("at") ? rowAt(kernel, numbers("at")[0]) : entryRow(kernel);
  if (holder < 0)
    return { found: { kernel, row: entryRow(kernel) }, lacking: `offset ${fields.get("at")} in ${kernel.name}` };
  const row = holder - (numbers("before")[0] ?? 0);
  const [source, line] = numbers("line");
  const [scope, index] = numbers("variable");
  const variable = { scope: kernel.scopes[scope], index };
  const found = {
    kernel,
    row: kernel.rows[row] ? row : holder,
    line: canSelect({ source, line }) ? { source, line } : undefined,
    call: kernel.scopes[numbers("call")[0]],
    variable: variable.scope && declarationOf(variable) && variable,
  };
  const key = ["line", "call", "variable"].find((name) => fields.has(name) && !found[name]);
  return { found, lacking: key && `such ${key}` };
}

let pendingStep;
let lastStep = -Infinity;
let restored; // the selection that the address gave, which leaves the address as it is

function record(isStep) {
  clearTimeout(pendingStep);
  if (selection === restored) return;
  byId("link-note").hidden = true;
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

function restore() {
  const { found, lacking } = decode(location.hash);
  byId("link-note").hidden = !lacking;
  byId("link-note").textContent = `Note: this page has no ${lacking}. The link may be for another build.`;
  restored = found;
  select(found, true);
}

export function followAddress() {
  onSelect(record);
  addEventListener("popstate", restore);
  restore();
}
