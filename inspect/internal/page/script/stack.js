// Draws the inline stack at the cursor.
import { byId, element, span, titled } from "view/dom.js";
import { onKey, stepThrough } from "view/keys.js";
import { calleeOf } from "view/nearby.js";
import { framesOf } from "view/program.js";
import { currentFrame, currentRow, onSelect, selectFrame, selection } from "view/selection.js";
import { hex, spellLine } from "view/text.js";

const pane = byId("stack");

const currentDepth = (frames) => frames.findIndex(({ call }) => call === currentFrame().call);

function drawFrame(frame, depth) {
  const name = element("b", "", frame.call.name);
  const button = element("button", "frame", depth > 0 ? "inlined in " : "", name, ` at ${spellLine(frame)}`);
  button.onclick = () => selectFrame(frame);
  return titled(button, frame.call.symbol ?? frame.call.name);
}

onSelect(() => {
  const { from } = currentRow();
  const start = BigInt(selection.kernel.address);
  const place = span("quiet", `+${hex(from)}`, start > 0 ? ` = ${hex(start + BigInt(from))}` : "");
  const frames = framesOf(currentRow());
  const buttons = frames.map(drawFrame);
  const current = buttons[currentDepth(frames)];
  const hadFocus = pane.contains(document.activeElement);
  pane.replaceChildren(place, ...buttons);
  current?.classList.add("selected");
  if (hadFocus) current?.focus();
});

function stepFrame(steps) {
  const frames = framesOf(currentRow());
  if (frames.length === 0) return;
  const depth = currentDepth(frames);
  // Some of a line's code may be its own, and the rest that of a call.
  const callee = depth + steps < 0 && calleeOf(selection.kernel, selection.row, frames[0]);
  if (callee) selectFrame(callee.frame, true, callee.row);
  else selectFrame(stepThrough(frames, depth, steps), true);
}

onKey("u", () => stepFrame(1));
onKey("d", () => stepFrame(-1));
