// Finds the addresses and the lines that a query spells. See find.js for the form of a group.
import { kernelsOn, linesWithCode, namesOf, rowAt, sources } from "view/program.js";
import { currentFirst, select, selection, selectLineIn } from "view/selection.js";
import { spellLine, spellOffset } from "view/text.js";

// Disassemblers print hexadecimal without "0x", so digits alone are read both ways, the likelier first.
function readings(digits, isOffset) {
  const asHex = BigInt(`0x${digits.replace(/^0x/, "")}`);
  if (!/^[1-9]\d*$/.test(digits)) return [asHex];
  return isOffset ? [BigInt(digits), asHex] : [asHex, BigInt(digits)];
}

// Returns where the functions of a name start: kernels, and subroutines within them. Whole names hide other matches.
function startsOf(name) {
  if (name === "") return [{ kernel: selection.kernel, start: 0 }];
  const starts = currentFirst().flatMap((kernel) => [
    { kernel, start: 0, names: namesOf(kernel) },
    ...kernel.scopes
      .filter((scope) => !scope.parent && scope.firstRow !== undefined)
      .map((scope) => ({ kernel, start: kernel.rows[scope.firstRow].from, names: namesOf(scope) })),
  ]);
  const whole = starts.filter(({ names }) => names.some((text) => text === name || text.startsWith(`${name}(`)));
  return whole.length > 0 ? whole : starts.filter(({ names }) => names.some((text) => text.includes(name)));
}

// A bare number is an address in the file, or an offset in the kernel that is shown.
function placesOf(name, number, isLikelyOffset) {
  if (name !== undefined)
    return startsOf(name).map(({ kernel, start }) => ({ kernel, offset: start + Number(number) }));
  const inFile = currentFirst().map((kernel) => ({ kernel, offset: Number(number - BigInt(kernel.address)) }));
  const inKernel = { kernel: selection.kernel, offset: Number(number) };
  return isLikelyOffset ? [inKernel, ...inFile] : [...inFile, inKernel];
}

// The query may be pasted from a listing, as in "<main+0x20>", "/*02f0*/" or "000000001618:".
export function findAddresses(query) {
  const bare = query.replace(/^(?:<|\/\* ?)|(?:>| ?\*\/|:)$/g, "");
  const [, name, digits] = bare.match(/^(?:(.*?) ?\+ ?)?((?:0x)?[\da-f]+)$/) ?? [];
  // Disassemblers pad an offset to four digits, and an address to eight or more.
  const isLikelyOffset = name !== undefined || /^0[\da-f]{1,6}$/.test(bare);
  const places = digits ? readings(digits, isLikelyOffset).flatMap((n) => placesOf(name, n, isLikelyOffset)) : [];
  const found = places
    .filter(({ kernel, offset }) => 0 <= offset && offset < kernel.size)
    .filter((a, i, all) => i === all.findIndex((b) => a.kernel === b.kernel && a.offset === b.offset));
  const describe = ({ kernel, offset }) => {
    const row = rowAt(kernel, offset);
    return {
      label: spellOffset(kernel, offset),
      context: spellLine(kernel.rows[row]),
      go: () => select({ kernel, row }),
    };
  };
  return { kind: "address", found, describe };
}

// A line without code moves on to the next that has some, as a breakpoint does.
export function findLines(query) {
  const [, file = "", number] = query.match(/^(?:(.*?):)?([1-9]\d*)(?::\d+)?$/) ?? [];
  const found = sources.flatMap(({ path }, source) => {
    if (!number || !path.toLowerCase().includes(file)) return [];
    const line = { source, line: linesWithCode(source).find((n) => n >= Number(number)) };
    return currentFirst().flatMap((kernel) => (kernelsOn(line).has(kernel) ? [{ kernel, line }] : []));
  });
  const describe = ({ kernel, line }) => ({
    label: spellLine(line),
    context: `in ${kernel.name}`,
    go: () => selectLineIn(kernel, line),
  });
  return { kind: "line", found, describe };
}
