// Runs the search box and its list of results.
import { byId, element, span, titled } from "view/dom.js";
import { find } from "view/find.js";
import { onKey, stepThrough } from "view/keys.js";

const box = byId("search");
const menu = byId("results");
let results = [];
let chosen;

function drawResult(result, index) {
  const { kind, label, context } = result;
  const option = element("div", "result", span("kind", kind), label, span("quiet", ` ${context}`));
  Object.assign(option, { id: `result${index}`, role: "option", ariaSelected: result === chosen });
  option.classList.toggle("selected", result === chosen);
  option.onclick = () => accept(result);
  return titled(option, `${label} ${context}`);
}

function choose(result) {
  chosen = result;
  menu.replaceChildren(...results.map(drawResult));
  if (results.length === 0) menu.append(element("div", "quiet", "Nothing found"));
  menu.querySelector(".selected")?.scrollIntoView({ block: "nearest" });
  box.setAttribute("aria-activedescendant", `result${results.indexOf(chosen)}`);
}

function setOpen(isOpen) {
  menu.hidden = !isOpen;
  box.ariaExpanded = isOpen;
}

function accept(result) {
  byId("code").focus();
  result?.go();
}

box.oninput = () => {
  results = find(box.value);
  setOpen(box.value.trim() !== "");
  choose(results[0]);
};
box.onfocus = box.oninput;
box.onblur = () => setOpen(false);
// A press on a result would take the focus, and close the list before the click.
menu.onmousedown = (event) => event.preventDefault();

box.onkeydown = (event) => {
  const steps = { ArrowUp: -1, ArrowDown: 1 }[event.key];
  if (steps) choose(stepThrough(results, results.indexOf(chosen), steps));
  else if (event.key === "Enter" && chosen) accept(chosen);
  else if (event.key === "Escape") accept(undefined);
  else return;
  event.preventDefault();
};

onKey("/", () => {
  box.focus();
  box.select();
});
