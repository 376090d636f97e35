// Draws the kernel's code.
import { byId, element, span, titled } from "view/dom.js";
import { onKey, onMove } from "view/keys.js";
import { List } from "view/list.js";
import { locationAt, spellLocation } from "view/liveness.js";
import { framesOf, hasLine, sources } from "view/program.js";
import { isMarked, markedRuns, onSelect, selection, selectRow, stepRun } from "view/selection.js";
import { isStop } from "view/stop.js";
import { baseName, counted, hex, tintOf } from "view/text.js";

const pane = byId("code");
const list = new List(pane, drawRow);

// A long file name gives way to the line number.
function drawPosition(row) {
  if (!hasLine(row)) return span("position", span("file-name", "no source"));
  const column = row.column ? `:${row.column}` : "";
  const position = span(
    `position ${tintOf(row)}`,
    span("file-name", baseName(row.source)),
    span("", `:${row.line}`),
    span("column", column),
  );
  return titled(position, `${sources[row.source].path}:${row.line}${column}`);
}

function drawOffset(row) {
  if (!selection.variable) return span("offset", hex(row.from));
  const location = locationAt(selection.variable, row);
  return titled(span(`offset ${location.state}`, hex(row.from)), spellLocation(location));
}

function drawMarks(row) {
  if (isStop(row)) return titled(span("marks note", "✖"), "The wave stopped here");
  return span("marks", span("statement", row.statement ? "●" : " "), span("prologue", row.prologue ? "▸" : ""));
}

function drawRow(index) {
  const row = selection.kernel.rows[index];
  const inlined = framesOf(row).map(({ call }) => call.name);
  const made = element(
    "div",
    "row",
    drawOffset(row),
    drawMarks(row),
    drawPosition(row),
    row.to > row.from ? span("text", row.text) : span("text quiet", "no code"),
    titled(span("inlined", inlined.reverse().slice(1).join(" › "))),
  );
  made.dataset.offset = hex(row.from);
  made.classList.toggle("selected", index === selection.row);
  made.classList.toggle("related", isMarked(row));
  made.onclick = () => selectRow(index);
  return made;
}

// Marked code may lie off screen, so the heading counts it.
function countRuns() {
  const runs = markedRuns();
  const current = runs.findLastIndex((start) => start <= selection.row);
  if (runs.length < 2 && byId("runs").contains(document.activeElement)) pane.focus();
  byId("runs").hidden = runs.length < 2;
  byId("run").textContent = `run ${current + 1} of ${runs.length}`;
}

onSelect(() => {
  const { size, address, rows } = selection.kernel;
  byId("size").textContent = `${counted(size, "byte")} at ${address}`;
  pane.style.setProperty("--offset-digits", hex(size).length);
  countRuns();
  list.show(rows.length, selection.row);
});

onMove(pane, list, (steps) => selectRow(selection.row + steps, true));
for (const [key, button, direction] of [
  ["n", "next-run", 1],
  ["p", "previous-run", -1],
]) {
  byId(button).onclick = () => stepRun(direction);
  onKey(key, byId(button).onclick);
}
