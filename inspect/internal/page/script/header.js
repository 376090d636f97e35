// Runs the menu of functions, and lays the page out for the selection.
import { byId, element } from "view/dom.js";
import { kernels } from "view/program.js";
import { onSelect, selection, selectKernel } from "view/selection.js";

const menu = byId("kernels");

for (const { name } of kernels) menu.append(element("option", "", name));
menu.onchange = () => selectKernel(kernels[menu.selectedIndex]);

onSelect(() => {
  menu.selectedIndex = kernels.indexOf(selection.kernel);
  menu.title = selection.kernel.symbol;
  // The keyboard would be lost with the pane that closes.
  if (!selection.variable && byId("detail").contains(document.activeElement)) byId("variables").focus();
  byId("detail").hidden = !selection.variable;
});
