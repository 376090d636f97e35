// Holds what is selected, and the ways to change it. A selection has:
//
//   kernel    the function that is shown
//   row       the index of the row under the cursor
//   line      optional: the code of this source line is marked
//   call      optional: only code within this call is marked
//   variable  optional: this variable is shown in detail
import { stretchesOf } from "view/liveness.js";
import { entryRow, framesOf, kernelsOn, rowAt, sameLine } from "view/program.js";

export let selection;

const listeners = [];

// A listener is told whether the change is a mere step, which Back passes over.
export const onSelect = (listener) => listeners.push(listener);

export function select(next, isStep = false) {
  selection = next;
  for (const listener of listeners) listener(isStep);
}

export const currentRow = () => selection.kernel.rows[selection.row];

// A line's code includes what a call on it has inlined.
function markedFrame(row, { line, call }) {
  if (!line && !call) return undefined;
  return framesOf(row).find((frame) => (!line || sameLine(frame, line)) && (!call || frame.call === call));
}

export const isMarked = (row, marks = selection) => markedFrame(row, marks) !== undefined;

// Returns the frame whose line the source shows, if the row has any.
export const currentFrame = () => markedFrame(currentRow(), selection) ?? framesOf(currentRow())[0];

export const selectKernel = (kernel) => select({ kernel, row: entryRow(kernel) });

export function selectRow(row, isStep) {
  const { kernel, variable } = selection;
  select({ kernel, variable, row: Math.min(Math.max(row, 0), kernel.rows.length - 1) }, isStep);
}

export const selectOffset = (offset, isStep) => selectRow(rowAt(selection.kernel, offset), isStep);

// Puts the cursor on the first marked row that has code, or else on one without.
export function selectMarked(kernel, marks, isStep) {
  let row = kernel.rows.findIndex((r) => r.to > r.from && isMarked(r, marks));
  if (row < 0) row = kernel.rows.findIndex((r) => isMarked(r, marks));
  if (row < 0) return;
  const variable = kernel === selection.kernel ? selection.variable : undefined;
  select({ kernel, row, variable, ...marks }, isStep);
}

// Goes to another kernel if this one has no code on the line.
export function selectLine(line, isStep) {
  const users = kernelsOn(line);
  const [first] = users;
  if (first) selectMarked(users.has(selection.kernel) ? selection.kernel : first, { line }, isStep);
}

// The cursor stays, so that the stack remains that of the same calls.
export const selectFrame = ({ call, source, line }, isStep) =>
  select({ ...selection, call, line: { source, line } }, isStep);

// Shows a variable at the first place where it has a value.
export function goToVariable(kernel, variable) {
  const stretches = stretchesOf(kernel, variable);
  const first = stretches.find(({ location }) => location.state !== "lost") ?? stretches[0];
  select({ kernel, variable, row: rowAt(kernel, first.from) });
}

// Returns the first row of each run of marked rows.
export function markedRuns() {
  const starts = [];
  let inRun = false;
  selection.kernel.rows.forEach((row, i) => {
    const marked = isMarked(row);
    if (marked && !inRun) starts.push(i);
    inRun = marked;
  });
  return starts;
}

// Moves to the next run (1) or the previous one (-1), and wraps around.
export function stepRun(direction) {
  const runs = markedRuns();
  const current = runs.findLastIndex((start) => start <= selection.row);
  if (runs.length > 0) select({ ...selection, row: runs.at((current + direction) % runs.length) }, true);
}
