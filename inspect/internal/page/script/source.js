// Draws the sources, one after another.
import { byId, element, span, titled } from "view/dom.js";
import { onMove, stepThrough } from "view/keys.js";
import { List } from "view/list.js";
import { frameNear, nextLineIn } from "view/nearby.js";
import { framesOf, kernelsOn, linesWithCode, sameLine, sources } from "view/program.js";
import { currentFrame, currentLine, currentRow, onSelect, selection, selectLine } from "view/selection.js";
import { tintOf } from "view/text.js";

const pane = byId("source");
const items = sources.flatMap(itemsOf);
const notes = items.filter(({ kind }) => kind === "note");
const list = new List(pane, (index) => drawItem(items[index]), nameFileInSight);

function itemsOf({ path, lines, note }, source) {
  const pastTheText = linesWithCode(source).filter((line) => line > lines.length);
  return [
    ...(source > 0 ? [{ source, kind: "file", text: path }] : []),
    ...(note ? [{ source, kind: "note", text: `Note: ${note}.` }] : []),
    ...lines.map((text, i) => ({ source, line: i + 1, text })),
    ...pastTheText.map((line) => ({ source, line, text: "" })),
  ];
}

function drawItem(item) {
  if (item.kind) return element("div", item.kind, item.text);
  const users = kernelsOn(item);
  const isHere = users.has(selection.kernel);
  const number = span(`number ${isHere ? tintOf(item) : ""}`, item.line);
  const line = element("div", "line", number, span("text", item.text));
  Object.assign(line.dataset, { source: item.source, line: item.line });
  if (sameLine(currentLine() ?? {}, item)) line.classList.add("selected");
  else if (framesOf(currentRow()).some((frame) => sameLine(frame, item))) line.classList.add("related");
  if (users.size === 0) return line;

  line.classList.add(isHere ? "mapped" : "elsewhere");
  if (!isHere) line.title = `Code in ${[...users][0].name}`;
  line.onclick = () => selectLine(item);
  return line;
}

// An instruction that has no line is shown with one near it. A file that has no lines is shown by its first item.
function indexInSight() {
  const line = currentLine() ?? frameNear(selection.kernel, selection.row, currentFrame());
  if (!line) return -1;
  const index = items.findIndex((item) => sameLine(item, line));
  return index >= 0 ? index : items.findIndex(({ source }) => source === line.source);
}

// The heading lies outside the pane, so that it never hides a line. It has the file's note, once that is out of sight.
function nameFileInSight() {
  const source = items[list.inSight]?.source;
  const path = sources[source]?.path ?? "No source";
  const note = notes.find((item) => item.source === source && !list.isOnScreen(items.indexOf(item)));
  if (byId("path").textContent !== path) byId("path").replaceChildren(titled(element("bdi", "", path)));
  byId("source-note").textContent = note?.text ?? "";
  titled(byId("source-note"));
}

onSelect(() => {
  list.show(items.length, indexInSight());
  nameFileInSight();
});

function lineAfter(steps) {
  const index = indexInSight();
  if (Math.abs(steps) === 1 && !currentLine() && index >= 0) return items[index];
  const frame = currentFrame();
  const isOnFrame = frame && index >= 0 && sameLine(frame, items[index]);
  const inCall = Math.abs(steps) === 1 && isOnFrame && nextLineIn(selection.kernel, frame, steps);
  const stops = items.filter((item, i) => i === index || kernelsOn(item).size > 0);
  return inCall || stepThrough(stops, stops.indexOf(items[index]), steps);
}

onMove(pane, list, (steps) => {
  const next = lineAfter(steps);
  if (next?.line) selectLine(next, true);
});
