// Holds what is selected, and the ways to change it. A selection has:
//
//   kernel    the function that is shown
//   row       the index of the row under the cursor
//   line      optional: this source line is selected, and its code is marked
//   call      optional: only code within this call is marked
//   variable  optional: this variable is shown in detail
import { stretchesOf } from "view/liveness.js";
import { nearestCallOn } from "view/nearby.js";
import { entryRow, framesOf, hasLine, kernels, kernelsOn, liesIn, rowAt, sameLine } from "view/program.js";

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

// Returns the selected line, if there is one.
export function currentLine() {
  const line = selection.line ?? currentFrame();
  return line && hasLine(line) ? line : undefined;
}

export const currentFirst = () => [selection.kernel, ...kernels.filter((kernel) => kernel !== selection.kernel)];

export const selectKernel = (kernel) => select({ kernel, row: entryRow(kernel) });

export function selectRow(row, isStep) {
  const { kernel, variable } = selection;
  select({ kernel, variable, row: Math.min(Math.max(row, 0), kernel.rows.length - 1) }, isStep);
}

export const selectOffset = (offset, isStep) => selectRow(rowAt(selection.kernel, offset), isStep);

// Returns the cursor's row if it is marked, or else the first marked row that has code, or else one without.
function markedRow(kernel, marks) {
  if (kernel === selection.kernel && isMarked(currentRow(), marks)) return selection.row;
  const row = kernel.rows.findIndex((r) => r.to > r.from && isMarked(r, marks));
  return row >= 0 ? row : kernel.rows.findIndex((r) => isMarked(r, marks));
}

// The cursor goes to code that has the marks, and that also has those of within.
export function selectMarked(kernel, marks, isStep, within = marks) {
  const row = markedRow(kernel, within);
  if (row < 0) return;
  const variable = kernel === selection.kernel ? selection.variable : undefined;
  select({ kernel, row, variable, ...marks }, isStep);
}

// The cursor keeps to its call, or goes to the nearest that has the line. If only that call was marked, it still is.
export function selectLineIn(kernel, { source, line: number }, isStep) {
  const line = { source, line: number };
  const call = nearestCallOn(kernel, line, kernel === selection.kernel ? selection.row : 0);
  selectMarked(kernel, isStep && call === selection.call ? { line, call } : { line }, isStep, { line, call });
}

// Goes to another kernel if this one has no code on the line. If none has, the cursor stays.
export function selectLine({ source, line }, isStep) {
  const users = kernelsOn({ source, line });
  const kernel = users.has(selection.kernel) ? selection.kernel : [...users][0];
  if (kernel) selectLineIn(kernel, { source, line }, isStep);
  else select({ ...selection, call: undefined, line: { source, line } }, isStep);
}

// The cursor stays unless a row is given, so that the stack remains that of the same calls.
export const selectFrame = ({ call, source, line }, isStep, row = selection.row) =>
  select({ ...selection, row, call, line: { source, line } }, isStep);

// Shows a variable at the cursor if it is in scope there, and otherwise at the first place where it has a value.
export function goToVariable(variable) {
  if (liesIn(currentRow(), variable.scope)) return select({ ...selection, variable });
  const { kernel, firstRow } = variable.scope;
  const first = stretchesOf(kernel, variable).find(({ location }) => location.state !== "lost");
  return select({ kernel, variable, row: first ? rowAt(kernel, first.from) : firstRow });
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
