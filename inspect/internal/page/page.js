"use strict";
const content = JSON.parse(document.getElementById("content").textContent);
const [kernelMenu, extent, sourcePane, codePane, stackPane, variablePane] =
  ["kernels", "extent", "source", "code", "stack", "variables"].map(id => document.getElementById(id));

// What is drawn for the chosen kernel.
let kernel, rowElements, lineElements, variableElements, cursor;

// Strings become text nodes, never markup.
function element(tag, className, ...children) {
  const e = document.createElement(tag);
  e.className = className;
  e.append(...children);
  return e;
}

const hex = n => "0x" + n.toString(16);
const lineKey = at => at.source + ":" + at.line;
const baseName = source => content.sources[source].path.split(/[\\/]/).pop();
const spell = at => at.source < 0 || at.line === 0 ? "no source" : baseName(at.source) + ":" + at.line;

// A row's frames, innermost first, each with its own position.
function framesOf(row) {
  const frames = [];
  for (let at = row, call = content.calls?.[row.call]; call; at = call, call = content.calls[call.caller]) {
    frames.push({name: call.name || "??", source: at.source, line: at.line});
  }
  return frames;
}

function drawSources() {
  const mapped = new Map();
  for (const at of kernel.rows.flatMap(framesOf)) {
    if (at.source >= 0 && at.line > 0) {
      mapped.set(at.source, (mapped.get(at.source) ?? new Set()).add(at.line));
    }
  }
  lineElements = new Map();
  sourcePane.replaceChildren();
  for (const [source, numbers] of mapped) {
    sourcePane.append(drawSource(source, numbers));
  }
}

function drawSource(source, mapped) {
  const {path, text, note} = content.sources[source];
  const file = element("div", "file", element("h2", "", path));
  if (note) file.append(element("div", "note", note));
  const lines = text ? text.replace(/\r?\n$/, "").split(/\r?\n/) : [];
  const beyond = [...mapped].filter(line => line > lines.length).sort((a, b) => a - b);
  for (const line of lines.map((_, i) => i + 1).concat(beyond)) {
    const e = element("div", "line", element("span", "number", line), element("span", "text", lines[line - 1] ?? ""));
    Object.assign(e.dataset, {source, line});
    if (mapped.has(line)) {
      e.classList.add("mapped");
      e.onclick = () => selectLine({source, line});
      lineElements.set(lineKey({source, line}), e);
    }
    file.append(e);
  }
  return file;
}

function drawRow(row, index) {
  const frames = framesOf(row);
  const marks = element("span", "marks",
    element("b", "statement", row.statement ? "●" : " "), element("b", "prologue", row.prologue ? "▸" : ""));
  const inlined = frames.slice(0, -1).reverse().map(f => f.name).join(" › ");
  const e = element("div", "row",
    element("span", "offset", hex(row.from)), marks,
    element("span", "position", spell(row) + (row.line && row.column ? ":" + row.column : "")),
    element("span", "text", row.text), element("span", "inlined", inlined));
  e.dataset.offset = row.from;
  e.onclick = () => select([index]);
  return e;
}

function drawVariable(variable) {
  const track = element("div", "track");
  const place = (e, bar) => {
    e.style.left = 100 * bar.from / kernel.size + "%";
    e.style.width = 100 * (bar.to - bar.from) / kernel.size + "%";
    track.append(e);
  };
  for (const bar of variable.scope ?? []) place(element("div", "scope"), bar);
  for (const bar of variable.live ?? []) {
    const e = element("div", "bar", content.words[bar.words]);
    e.title = `[${hex(bar.from)}, ${hex(bar.to)}): ${e.textContent}`;
    e.onclick = () => select(rowsWhere(row => row.to > bar.from && row.from < bar.to));
    place(e, bar);
  }
  const name = element("div", "name", variable.name || "??", element("span", "quiet", " in " + variable.function));
  name.title = name.textContent;
  return element("div", "variable", name, track, element("div", "here"));
}

function fill(pane, elements) {
  pane.replaceChildren();
  for (const e of elements) pane.append(e);
  return elements;
}

function showKernel() {
  kernel = content.kernels[kernelMenu.selectedIndex];
  extent.textContent = `· ${kernel.size} bytes at ${kernel.address}`;
  drawSources();
  rowElements = fill(codePane, kernel.rows.map(drawRow));
  variableElements = fill(variablePane, (kernel.variables ?? []).map(drawVariable));
  select([Math.max(kernel.rows.findIndex(row => row.prologue), 0)]);
}

const rowsWhere = test => kernel.rows.flatMap((row, i) => test(row) ? [i] : []);

// A line's code includes what was inlined by a call on it.
function selectLine(at) {
  select(rowsWhere(row => framesOf(row).some(frame => lineKey(frame) === lineKey(at))), at);
}

// Marks rows and their lines, and describes the first row.
function select(indexes, line) {
  if (indexes.length === 0) return;
  for (const e of document.querySelectorAll(".selected, .caller")) e.classList.remove("selected", "caller");
  for (const i of indexes) {
    rowElements[i].classList.add("selected");
    lineElements.get(lineKey(line ?? kernel.rows[i]))?.classList.add("selected");
  }
  cursor = indexes[0];
  const row = kernel.rows[cursor];
  rowElements[cursor].scrollIntoView({block: "nearest"});
  lineElements.get(lineKey(line ?? row))?.scrollIntoView({block: "nearest"});
  showStack(row);
  showVariables(row.from);
}

function showStack(row) {
  stackPane.replaceChildren(element("span", "quiet", `${kernel.name}+${hex(row.from)}`));
  framesOf(row).forEach((frame, depth) => {
    const e = element("span", "frame", depth ? "inlined in " : "", element("b", "", frame.name), " at " + spell(frame));
    e.onclick = () => selectLine(frame);
    stackPane.append(e);
    if (depth) lineElements.get(lineKey(frame))?.classList.add("caller");
  });
}

function showVariables(offset) {
  const holds = bar => bar.from <= offset && offset < bar.to;
  variablePane.style.setProperty("--cursor", 100 * offset / kernel.size + "%");
  variableElements.forEach((e, i) => {
    const variable = kernel.variables[i], live = variable.live?.find(holds), here = e.lastChild;
    here.title = here.textContent = live ? content.words[live.words] : variable.scope?.some(holds) ? "optimised out" : "not in scope";
    here.classList.toggle("quiet", !live);
  });
}

codePane.onkeydown = event => {
  const next = cursor + {ArrowDown: 1, ArrowUp: -1}[event.key];
  if (kernel.rows[next]) {
    event.preventDefault();
    select([next]);
  }
};
kernelMenu.onchange = showKernel;
for (const k of content.kernels ?? []) kernelMenu.append(element("option", "", k.name));
if (content.kernels) showKernel();
else stackPane.append("The file has no code.");
