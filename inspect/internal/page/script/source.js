// Draws the sources, one after another.
import { byId, element, span, titled } from "view/dom.js";
import { onMove, stepThrough } from "view/keys.js";
import { List } from "view/list.js";
import { framesOf, kernelsOn, linesWithCode, sameLine, sources } from "view/program.js";
import { currentFrame, currentRow, onSelect, selection, selectLine } from "view/selection.js";
import { tintOf } from "view/text.js";

const pane = byId("source");
const items = sources.flatMap(itemsOf);
const list = new List(pane, (index) => drawItem(items[index]));

function itemsOf({ path, text, note }, source) {
  const lines = text ? text.replace(/\r?\n$/, "").split(/\r\n?|\n/) : [];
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
  if (users.size === 0) return line;

  line.classList.add(isHere ? "mapped" : "elsewhere");
  if (!isHere) line.title = `Code in ${[...users][0].name}`;
  if (sameLine(currentFrame() ?? {}, item)) line.classList.add("selected");
  else if (framesOf(currentRow()).some((frame) => sameLine(frame, item))) line.classList.add("related");
  line.onclick = () => selectLine(item);
  return line;
}

function indexOfCurrentLine() {
  const frame = currentFrame();
  return frame ? items.findIndex((item) => sameLine(item, frame)) : -1;
}

// The heading lies outside the pane, so that it never hides a line.
function nameFileInSight() {
  const path = sources[items[list.firstShown]?.source]?.path ?? "No source";
  byId("path").replaceChildren(titled(element("bdi", "", path)));
}

pane.addEventListener("scroll", nameFileInSight);

onSelect(() => {
  list.show(items.length, indexOfCurrentLine());
  nameFileInSight();
});

onMove(pane, list, (steps) => {
  const withCode = items.filter((item) => kernelsOn(item).size > 0);
  const next = stepThrough(withCode, withCode.indexOf(items[indexOfCurrentLine()]), steps);
  if (next) selectLine(next, true);
});
