// Finds code near a row. A function may be inlined hundreds of times, and these keep to the call that the row is in.
import { framesOf, hasLine, liesIn, sameLine } from "view/program.js";

// Scores how much two stacks share: each call counts for two, and the same line in the last of those for one more.
function kinship(stack, other) {
  let shared = 0;
  while (shared < stack.length && stack.at(-1 - shared).call === other.at(-1 - shared)?.call) shared++;
  return 2 * shared + (shared > 0 && sameLine(stack.at(-shared), other.at(-shared)) ? 1 : 0);
}

// Of the calls that have code on a line, returns the one closest to a row: by the stack, and then by address.
export function nearestCallOn(kernel, line, index) {
  const here = framesOf(kernel.rows[index]);
  let best = { score: -1 };
  kernel.rows.forEach((row, i) => {
    const stack = framesOf(row);
    const depth = stack.findIndex((frame) => sameLine(frame, line));
    if (depth < 0) return;
    const score = kinship(stack.slice(depth), here);
    const distance = Math.abs(i - index);
    if (score > best.score || (score === best.score && distance < best.distance)) {
      best = { score, distance, call: stack[depth].call };
    }
  });
  return best.call;
}

// Yields the rows by their distance from one of them, earlier ones first.
function* around({ rows }, index) {
  for (let distance = 1; distance < rows.length; distance++) {
    if (index - distance >= 0) yield rows[index - distance];
    if (index + distance < rows.length) yield rows[index + distance];
  }
}

// For a frame that has no line, returns one that has: the nearest in the same call, or else in a caller.
export function frameNear(kernel, index, frame) {
  const stack = framesOf(kernel.rows[index]);
  const callers = stack.slice(stack.findIndex(({ call }) => call === frame?.call));
  for (const outer of callers) {
    if (hasLine(outer)) return outer;
    for (const row of around(kernel, index)) {
      const near = liesIn(row, outer.call) && framesOf(row).find(({ call }) => call === outer.call);
      if (near && hasLine(near)) return near;
    }
  }
  for (const row of around(kernel, index)) {
    const near = framesOf(row).find(hasLine);
    if (near) return near;
  }
  return undefined;
}

// Returns the row and the frame at which a frame's line enters an inlined call. It looks on from a row, and wraps around.
export function calleeOf(kernel, index, frame) {
  let withoutCode;
  for (let n = 0; n < kernel.rows.length; n++) {
    const row = (index + n) % kernel.rows.length;
    const stack = framesOf(kernel.rows[row]);
    const callee = stack[stack.findIndex((outer) => outer.call === frame.call && sameLine(outer, frame)) - 1];
    if (!callee) continue;
    if (hasLine(callee) && kernel.rows[row].to > kernel.rows[row].from) return { row, frame: callee };
    withoutCode ??= { row, frame: callee };
  }
  return withoutCode;
}

// Returns the next (1) or previous (-1) line that has code in a frame's call, unless the call's own lines end here.
export function nextLineIn(kernel, frame, direction) {
  const ahead = (other) =>
    hasLine(other) && other.source === frame.source ? (other.line - frame.line) * direction : 0;
  let next;
  let goesOn = false;
  for (const row of kernel.rows.filter((r) => liesIn(r, frame.call))) {
    for (const other of framesOf(row)) {
      if (ahead(other) > 0) {
        if (!next || ahead(other) < ahead(next)) next = other;
        goesOn ||= other.call === frame.call;
      }
      if (other.call === frame.call) break;
    }
  }
  return goesOn ? next : undefined;
}
