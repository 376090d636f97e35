// Shows where a crash dump's wave stopped, if the page is of one.
import { byId } from "view/dom.js";
import { onKey } from "view/keys.js";
import { framesOf, kernels, rowAt, sameLine, stop } from "view/program.js";
import { select } from "view/selection.js";

const kernel = kernels[stop?.kernel];
const row = kernel && rowAt(kernel, stop.offset);

export const isStop = (candidate) => candidate === kernel?.rows[row];

// Returns the selection of the instruction, in the frame that the headline names.
export function selectionAtStop() {
  if (!kernel) return undefined;
  const [innermost, ...callers] = framesOf(kernel.rows[row]);
  const frame = innermost && !sameLine(innermost, stop) && callers.find((caller) => sameLine(caller, stop));
  return frame ? { kernel, row, call: frame.call, line: { source: frame.source, line: frame.line } } : { kernel, row };
}

if (kernel) {
  byId("to-stop").hidden = false;
  byId("to-stop").onclick = () => select(selectionAtStop());
  onKey("s", byId("to-stop").onclick);
}
