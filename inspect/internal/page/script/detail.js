// Shows the selected variable: its call, and where it lives or is lost over its whole scope.
import { byId, element, span, titled } from "view/dom.js";
import { onKey, onMove, stepThrough } from "view/keys.js";
import { List } from "view/list.js";
import { declarationOf, locationAt, spellLocation, stretchesOf } from "view/liveness.js";
import { hasLine } from "view/program.js";
import { currentRow, onSelect, select, selection, selectOffset } from "view/selection.js";
import { spellCalls, spellLine, spellRange } from "view/text.js";
import { drawAxis, drawTrack } from "view/track.js";

const pane = byId("stretches");
const list = new List(pane, (index) => drawStretch(stretches[index]));
let stretches = [];

const holdsCursor = ({ from, to }) => from <= currentRow().from && currentRow().from < to;

function drawStretch(stretch) {
  const { location } = stretch;
  const made = element("div", "stretch", span("quiet", spellRange(stretch)), span(location.state, location.words));
  made.classList.toggle("selected", holdsCursor(stretch));
  made.onclick = () => selectOffset(stretch.from);
  return titled(made, spellLocation(location));
}

function describe(variable) {
  const declaration = declarationOf(variable);
  const declared = hasLine(declaration) ? `, declared at ${spellLine(declaration)}` : "";
  const here = locationAt(variable, currentRow());
  const axis = { from: stretches[0]?.from ?? 0, to: stretches.at(-1)?.to ?? 1 };
  return [
    element("h2", "", declaration.name, span("quiet", ` ${declaration.type}${declared}`)),
    element("div", "owner", `in ${spellCalls(variable.scope.frame)}`),
    element("div", "", "here: ", span(`here ${here.state}`, spellLocation(here))),
    drawAxis(axis),
    drawTrack(stretches, axis, (stretch) => selectOffset(stretch.from)),
  ];
}

onSelect(() => {
  const { kernel, variable } = selection;
  stretches = variable ? stretchesOf(kernel, variable) : [];
  if (variable) byId("summary").replaceChildren(...describe(variable));
  list.show(stretches.length, stretches.findIndex(holdsCursor));
});

onMove(pane, list, (steps) => {
  const current = stretches.findLastIndex(({ from }) => from <= currentRow().from);
  if (stretches.length > 0) selectOffset(stepThrough(stretches, current, steps).from, true);
});

byId("close").onclick = () => {
  if (selection.variable) select({ ...selection, variable: undefined });
};
onKey("Escape", byId("close").onclick);
