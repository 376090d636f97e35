// Lists the variables that are in scope at the cursor.
import { byId, element, span, titled } from "view/dom.js";
import { onMove, stepThrough } from "view/keys.js";
import { List } from "view/list.js";
import { declarationOf, locationAt, sameVariable, spellLocation, stretchesOf, variablesAt } from "view/liveness.js";
import { rowAt } from "view/program.js";
import { currentRow, onSelect, select, selection } from "view/selection.js";
import { counted, spellCall } from "view/text.js";
import { drawAxis, drawTrack } from "view/track.js";

const pane = byId("variables");
const list = new List(pane, (index) => drawVariable(variables[index]));
let variables = [];

const wholeKernel = () => ({ from: 0, to: selection.kernel.size });

const indexOfSelected = () => variables.findIndex((variable) => sameVariable(selection.variable, variable));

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
    drawTrack(stretchesOf(kernel, variable), wholeKernel(), goTo),
  );
  made.dataset.name = name;
  made.classList.toggle("selected", sameVariable(selection.variable, variable));
  made.onclick = () => select({ ...selection, variable });
  return made;
}

onSelect(() => {
  variables = variablesAt(currentRow());
  const count = element("h2", "", `${counted(variables.length, "variable")} in scope`);
  byId("variables-heading").replaceChildren(count, drawAxis(wholeKernel()));
  list.show(variables.length, indexOfSelected());
});

onMove(pane, list, (steps) =>
  select({ ...selection, variable: stepThrough(variables, indexOfSelected(), steps) }, true),
);
