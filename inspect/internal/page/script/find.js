// Finds what a query names. The results come in groups of one kind. A group has the list of what was found,
// best first, and a function that describes one of those by a label, a context and a function that goes there.
import { findAddresses, findLines } from "view/findplace.js";
import { findFiles, findInstructions, findSourceText, findUsersOfRegister } from "view/findtext.js";
import { declarationOf, variablesOf } from "view/liveness.js";
import { declarations, hasLine, kernels, liesIn, namesOf, variableLists } from "view/program.js";
import { currentFrame, currentRow, goToVariable, selection, selectKernel, selectMarked } from "view/selection.js";
import { hex, spellCalls, spellLine, spellOffset } from "view/text.js";

// Orders scopes: first those around the cursor, from its frame outwards, and then the others by their distance.
function distanceTo(scope) {
  if (scope.kernel !== selection.kernel) return Number.MAX_SAFE_INTEGER;
  if (!liesIn(currentRow(), scope)) return Math.abs(scope.firstRow - selection.row);
  const isCallee = scope.frame.depth > currentFrame().call.depth;
  return isCallee ? -1 / scope.depth : -1 - scope.depth;
}

function nearestFirst(scopes) {
  const ranked = scopes.map((scope) => ({ scope, distance: distanceTo(scope) }));
  return ranked.sort((a, b) => a.distance - b.distance).map(({ scope }) => scope);
}

const allScopes = kernels.flatMap(({ scopes }) => scopes.filter((scope) => scope.firstRow !== undefined));

// The offset tells apart the copies of one call, as in an unrolled loop. It comes early, since long results are cut short.
function spellStart({ kernel, firstRow }) {
  const { from } = kernel.rows[firstRow];
  return kernel === selection.kernel ? `from +${hex(from)}` : `from ${spellOffset(kernel, from)}`;
}

function findFunctions(isNamed) {
  const describe = (kernel) => ({
    label: kernel.name,
    context: `at ${kernel.address}`,
    go: () => selectKernel(kernel),
  });
  return { kind: "function", found: kernels.filter(isNamed), describe };
}

// Besides inlined calls, these are the subroutines that lie within a kernel's code.
function findCalls(isNamed) {
  const calls = allScopes.filter((call) => !call.block && isNamed(call) && (call.parent || !isNamed(call.kernel)));
  const describe = (call) => ({
    label: call.name,
    context: spellStart(call) + spellCalls(call).slice(call.name.length),
    go: () => selectMarked(call.kernel, { call }),
  });
  return { kind: "call", found: nearestFirst(calls), describe };
}

function findVariables(isNamed) {
  const isNamedAt = declarations.map(isNamed);
  const holdsOne = variableLists.map((list) => list.some((declaration) => isNamedAt[declaration]));
  const found = nearestFirst(allScopes.filter((scope) => holdsOne[scope.variables])).flatMap((scope) =>
    variablesOf(scope).filter(({ index }) => isNamedAt[variableLists[scope.variables][index]]),
  );
  const describe = (variable) => {
    const declaration = declarationOf(variable);
    const { scope } = variable;
    const place = liesIn(currentRow(), scope) ? "in scope" : spellStart(scope);
    const declared = hasLine(declaration) ? `, declared at ${spellLine(declaration)}` : "";
    const context = `${place}, in ${spellCalls(scope.frame)}${declared}`;
    return { label: declaration.name, context, go: () => goToVariable(variable) };
  };
  return { kind: "variable", found, describe };
}

// Whole names come before names that only contain the query. Letter case does not matter.
export function find(text) {
  const query = text.trim().toLowerCase().replace(/\s+/g, " ");
  if (query === "") return [];
  const isWhole = (named) => namesOf(named).includes(query);
  const isPart = (named) => !isWhole(named) && namesOf(named).some((name) => name.includes(query));
  // A word such as "add" or "a5" is also a hexadecimal number, but seldom meant as one.
  const mayBeWord = /^[a-f][\da-f]*$/.test(query);
  return [
    findFunctions(isWhole),
    findVariables(isWhole),
    findCalls(isWhole),
    findLines(query),
    ...(mayBeWord ? [] : [findAddresses(query)]),
    findUsersOfRegister(query),
    findInstructions(query, true),
    findFunctions(isPart),
    findFiles(query),
    findCalls(isPart),
    findVariables(isPart),
    findSourceText(query),
    findInstructions(query, false),
    ...(mayBeWord ? [findAddresses(query)] : []),
  ].filter(({ found }) => found.length > 0);
}
