// Draws a variable's stretches as bars along an axis, which is a range of offsets.
import { element, span, titled } from "view/dom.js";
import { spellLocation } from "view/liveness.js";
import { currentRow } from "view/selection.js";
import { hex, spellRange } from "view/text.js";

// Bars of one state that end closer together than this share of the axis would hide each other.
const resolution = 1 / 500;

const share = (bytes, axis) => bytes / (axis.to - axis.from);

function placeAt(made, offset, axis) {
  made.style.left = `${100 * share(offset - axis.from, axis)}%`;
  return made;
}

// choose is called with the stretch whose bar is clicked.
export function drawTrack(stretches, axis, choose) {
  const track = element("div", "track");
  const drawnTo = {};
  for (const stretch of stretches) {
    const { state, words } = stretch.location;
    const from = Math.max(stretch.from, axis.from);
    const to = Math.min(stretch.to, axis.to);
    if (to <= from || share(to - drawnTo[state], axis) < resolution) continue;
    drawnTo[state] = to;
    const bar = placeAt(element("div", `bar ${state}`, state === "lost" ? "" : words), from, axis);
    bar.style.width = `${100 * share(to - from, axis)}%`;
    bar.onclick = (event) => {
      event.stopPropagation();
      choose(stretch);
    };
    track.append(titled(bar, `${spellRange(stretch)} ${spellLocation(stretch.location)}`));
  }
  const { from } = currentRow();
  if (axis.from <= from && from < axis.to) track.append(placeAt(element("div", "cursor"), from, axis));
  return track;
}

// Labels both ends, and the multiples of a power of two that are clear of them.
export function drawAxis(axis) {
  const step = 2 ** Math.max(Math.ceil(Math.log2((axis.to - axis.from) / 5)), 0);
  const ticks = [placeAt(span("tick", hex(axis.from)), axis.from, axis)];
  for (let at = Math.ceil(axis.from / step) * step; share(axis.to - at, axis) > 0.3; at += step) {
    if (share(at - axis.from, axis) > 0.15) ticks.push(placeAt(span("tick", hex(at)), at, axis));
  }
  return element("div", "axis", ...ticks, span("tick end", hex(axis.to)));
}
