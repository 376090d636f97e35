// Lists the variables that are in scope at the cursor.
import { byId, element, span, titled } from "view/dom.js";
import { onMove, stepThrough } from "view/keys.js";
import { List } from "view/list.js";
import {
  codeOf,
  declarationOf,
  locationAt,
  sameVariable,
  spellLocation,
  stretchesOf,
  variablesAt,
} from "view/liveness.js";
import { rowAt } from "view/program.js";
import { currentRow, onSelect, select, selection } from "view/selection.js";
import { counted, spellCall } from "view/text.js";
import { drawAxis, drawTrack } from "view/track.js";

const pane = byId("variables");
const list = new List(pane, (index) => drawVariable(variables[index]));
let variables = [];
let axis;
let lastSelected; // where the keys go on from, after the variable is closed

// The axis spans the kernel, unless the innermost call would be a sliver of that.
function chooseAxis() {
  const minShare = 1 / 20;
  const { kernel } = selection;
  const call = currentRow().scope?.frame;
  const code = call ? codeOf(kernel, call) : [];
  const bounds = { from: code[0]?.from, to: code.at(-1)?.to };
  return call && bounds.to - bounds.from < minShare * kernel.size ? bounds : { from: 0, to: kernel.size };
}

const indexOf = (wanted) => variables.findIndex((variable) => sameVariable(wanted, variable));

function drawVariable(variable) {
  const { kernel } = selection;
  const { name, type } = declarationOf(variable);
  const call = variable.scope.frame;
  const location = locationAt(variable, currentRow());
  const goTo = (stretch) => select({ kernel, variable, row: rowAt(kernel, stretch.from) });
  const made = element(
    "div",
    "variable",
    titled(span("name", name, span("quiet", ` in ${call.name}`)), `${type} ${name} in ${spellCall(call)}`),
    titled(span(`here ${location.state}`, spellLocation(location))),
    drawTrack(stretchesOf(kernel, variable), axis, goTo),
  );
  made.dataset.name = name;
  made.classList.toggle("selected", sameVariable(selection.variable, variable));
  made.onclick = () => select({ ...selection, variable });
  return made;
}

onSelect(() => {
  variables = variablesAt(currentRow());
  axis = chooseAxis();
  const count = element("h2", "", `${counted(variables.length, "variable")} in scope`);
  byId("variables-heading").replaceChildren(count, drawAxis(axis));
  lastSelected = selection.variable ?? lastSelected;
  list.show(variables.length, indexOf(selection.variable));
});

onMove(pane, list, (steps) =>
  select({ ...selection, variable: stepThrough(variables, indexOf(lastSelected), steps) }, true),
);
