// Runs the search box and its list of results.
import { byId, element, span, titled } from "view/dom.js";
import { find } from "view/find.js";
import { onKey, stepThrough } from "view/keys.js";

// An inlined function may have thousands of calls, which must not crowd out the other kinds of result.
const firstOfAKind = 20;

const box = byId("search");
const menu = byId("results");
let groups = [];
let results = [];
let chosen;
let cameFrom; // the element that had the focus before the box

// A group that is cut short ends with a result that lists more of it.
function resultsOf(group) {
  const { kind, found, describe, limit = firstOfAKind } = group;
  const listed = found.slice(0, limit).map((item) => ({ kind, ...describe(item) }));
  if (found.length <= limit) return listed;
  const label = `and ${found.length - limit} more`;
  return [...listed, { kind, label, context: "Enter lists more of them", widen: () => (group.limit = 5 * limit) }];
}

function drawResult(result, index) {
  const { kind, label, context } = result;
  const option = element("div", "result", span("kind", kind), label, span("quiet", ` ${context}`));
  Object.assign(option, { id: `result${index}`, role: "option", ariaSelected: false });
  option.classList.toggle("more", "widen" in result);
  option.onclick = () => accept(result);
  return titled(option, `${label} ${context}`);
}

function list(indexToChoose) {
  results = groups.flatMap(resultsOf);
  menu.replaceChildren(...results.map(drawResult));
  if (results.length === 0) menu.append(element("div", "quiet", "Nothing found"));
  choose(results[indexToChoose]);
}

function choose(result) {
  chosen = result;
  results.forEach((other, i) => {
    menu.children[i].ariaSelected = other === chosen;
    menu.children[i].classList.toggle("selected", other === chosen);
  });
  menu.querySelector(".selected")?.scrollIntoView({ block: "nearest" });
  box.setAttribute("aria-activedescendant", `result${results.indexOf(chosen)}`);
}

function setOpen(isOpen) {
  menu.hidden = !isOpen;
  box.ariaExpanded = isOpen;
}

// The keyboard goes to the pane that shows the result.
function accept(result) {
  if (result.widen) {
    result.widen();
    list(results.indexOf(result));
    return;
  }
  byId(["file", "source"].includes(result.kind) ? "source" : "code").focus();
  result.go();
}

box.oninput = () => {
  groups = find(box.value);
  setOpen(box.value.trim() !== "");
  list(0);
};
box.onfocus = (event) => {
  cameFrom = event.relatedTarget;
  box.oninput();
};
box.onblur = () => setOpen(false);
// A press on a result would take the focus, and close the list before the click.
menu.onmousedown = (event) => event.preventDefault();

box.onkeydown = (event) => {
  const steps = { ArrowUp: -1, ArrowDown: 1, PageUp: -10, PageDown: 10 }[event.key];
  if (steps) choose(stepThrough(results, results.indexOf(chosen), steps));
  else if (event.key === "Enter" && chosen) accept(chosen);
  else if (event.key === "Escape") (cameFrom ?? byId("code")).focus();
  else return;
  event.preventDefault();
};

onKey("/", () => {
  box.focus();
  box.select();
});
