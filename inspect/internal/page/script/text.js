// Spells numbers, positions and calls.
import { hasLine, sources } from "view/program.js";

export const hex = (n) => `0x${n.toString(16)}`;

export const spellRange = ({ from, to }) => `[${hex(from)}, ${hex(to)})`;

export const counted = (n, noun) => `${n} ${noun}${n === 1 ? "" : "s"}`;

export const baseName = (source) => sources[source].path.split(/[\\/]/).pop();

export const spellLine = (position) =>
  hasLine(position) ? `${baseName(position.source)}:${position.line}` : "no source";

// The column tells apart the calls on one line.
export function spellCall(call) {
  if (!call.parent) return call.name;
  return `${call.name}, called at ${spellLine(call)}${call.column ? `:${call.column}` : ""}`;
}

// Spells a call and those around it, out to the function.
export function spellCalls(innermost) {
  const calls = [];
  for (let call = innermost; call; call = call.parent?.frame) calls.push(spellCall(call));
  return calls.join(" in ");
}

export const spellOffset = (kernel, offset) => `${kernel.name}+${hex(offset)}`;

// Gives a source line and its code the same one of the style sheet's colours.
export const tintOf = (position) => (hasLine(position) ? `tint${(position.line + position.source) % 6}` : "");
