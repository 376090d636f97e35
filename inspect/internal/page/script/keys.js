// Gives the keys their meanings. Keys that move go to the code, unless another pane has the focus.
import { byId } from "view/dom.js";

const movers = new Map();
const shortcuts = new Map();

// move is told by how many items to go, which is infinite for Home and End.
export const onMove = (pane, list, move) => movers.set(pane, { list, move });

export const onKey = (key, action) => shortcuts.set(key, action);

function actionOf({ key, target }) {
  const { list, move } = movers.get(target) ?? movers.get(byId("code"));
  const page = list.pageSize;
  const steps = { ArrowUp: -1, ArrowDown: 1, PageUp: -page, PageDown: page, Home: -Infinity, End: Infinity }[key];
  return steps ? () => move(steps) : shortcuts.get(key);
}

// Returns the item that lies some steps from an index, or the last one that way.
export const stepThrough = (items, index, steps) => items[Math.min(Math.max(index + steps, 0), items.length - 1)];

// A text box takes every key. The menu takes arrows and letters, and what is open over the page takes Esc.
function isTaken({ key, target }) {
  if (key === "Escape" && byId("about").matches(":popover-open")) return true;
  return target.matches("input") || (target.matches("select") && key !== "/");
}

export function listenToKeys() {
  addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || isTaken(event)) return;
    const action = actionOf(event);
    if (!action) return;
    event.preventDefault();
    action();
  });
}
