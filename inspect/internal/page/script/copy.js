// Lets the text of a list be selected and copied, though a click on an item redraws the list.

const dragPixels = 3; // a press that moves further is a drag

export function holdsSelectedText(items) {
  const selected = getSelection();
  return !selected.isCollapsed && items.contains(selected.anchorNode);
}

// Returns the part of an element's text that lies in a range.
function textWithin(range, cell) {
  const part = new Range();
  part.selectNodeContents(cell);
  if (cell.contains(range.startContainer)) part.setStart(range.startContainer, range.startOffset);
  if (cell.contains(range.endContainer)) part.setEnd(range.endContainer, range.endOffset);
  return part.toString();
}

// A browser would put each cell of an item on a line of its own.
function spellItem(range, item) {
  const cells = item.children.length > 0 ? [...item.children] : [item];
  return cells
    .filter((cell) => range.intersectsNode(cell) && getComputedStyle(cell).userSelect !== "none")
    .map((cell) => textWithin(range, cell))
    .filter((text) => text !== "")
    .join("  ");
}

export function allowCopying(pane, items) {
  let pressed = { x: 0, y: 0 };
  pane.addEventListener("mousedown", (event) => {
    pressed = event;
  });
  const passOver = (click) => {
    const isDrag = Math.hypot(click.x - pressed.x, click.y - pressed.y) > dragPixels;
    if (holdsSelectedText(items) && (isDrag || click.detail > 1 || click.shiftKey)) click.stopPropagation();
  };
  pane.addEventListener("click", passOver, { capture: true });
  addEventListener("copy", (event) => {
    if (!holdsSelectedText(items)) return;
    const range = getSelection().getRangeAt(0);
    const selected = [...items.children].filter((item) => range.intersectsNode(item));
    event.clipboardData.setData("text/plain", selected.map((item) => spellItem(range, item)).join("\n"));
    event.preventDefault();
  });
}
