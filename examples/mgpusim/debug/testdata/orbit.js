// Usage: dap-node orbit.js ADAPTER CODE_OBJECT, in the folder of orbit.cl.
const assert = require("node:assert/strict");
const path = require("node:path");
const { session } = require("../../../../dap/testdata/client/editor.js");

const [adapter, program] = process.argv.slice(2);
const source = path.resolve("orbit.cl");
const counts = Array.from({ length: 70 }, (_, id) => id % 4);

// What the source says that a work-item's sum is after some turns.
const sumAfter = (id, turns) => (turns === 0 ? id : (sumAfter(id, turns - 1) * 3) ^ (turns - 1));

session(adapter, async (editor) => {
  const expectLanes = async (name, turn, value, frame = 0) => {
    const first = 64 * (editor.threadId - 1);
    const ids = [...counts.keys()].slice(first, first + 64).filter((id) => counts[id] > turn);
    const want = Object.fromEntries(ids.map((id) => [id - first, value(id)]));
    assert.deepEqual(await editor.lanes(name, frame), want, `${name} in turn ${turn}`);
  };
  const move = async (command, ...want) => assert.deepEqual((await editor.move(command)).slice(0, want.length), want);
  // Clang leaves a statement on the line of the call, after the call. The SPIR-V has none.
  const leaveMix = async (command) => {
    let [top] = await editor.move(command);
    if (top === "orbit:16") [top] = await editor.move("next");
    assert.equal(top, "orbit:15");
  };
  const setBreakpoints = (...breakpoints) => editor.setBreakpointsRequest({ source: { path: source }, breakpoints });

  await editor.hitBreakpoint({ program, kernel: "orbit", data: counts, sourceDirs: ["."] }, { path: source, line: 13 });
  await editor.look(1);
  await expectLanes("id", -1, (id) => id);
  await setBreakpoints();
  while ((await editor.move("next"))[0] !== "orbit:15");
  await expectLanes("count", -1, (id) => counts[id]);

  // Fewer lanes are left in each turn.
  for (let turn = 0; turn < 3; turn++) {
    await move("next", "orbit:16");
    await expectLanes("sum", turn, (id) => sumAfter(id, turn));
    await move("stepIn", "mix:7", "orbit:16");
    await expectLanes("sum", turn, (id) => sumAfter(id, turn));
    await expectLanes("turn", turn, () => turn);
    await expectLanes("count", turn, (id) => counts[id], 1);
    await move("next", "mix:8", "orbit:16");
    await expectLanes("tripled", turn, (id) => 3 * sumAfter(id, turn));
    await leaveMix(turn === 1 ? "next" : "stepOut");
    await expectLanes("sum", turn, (id) => sumAfter(id, turn + 1));
  }
  await move("next", "orbit:17");
  await expectLanes("id", -1, (id) => id);

  // Lane 1 of the second wave makes one turn. Following it skips the two that other lanes go on to make.
  await setBreakpoints({ line: 8, condition: "lane == 1" });
  await move("continue", "mix:8", "orbit:16");
  assert.equal(editor.threadId, 2);
  await expectLanes("tripled", 0, (id) => 3 * id);
  await leaveMix("stepOut");
  await move("next", "orbit:17");
  await move("next", "orbit:18");
  for (let id = 0; id < counts.length; id++) {
    assert.equal(await editor.watch(`data[${id}]@0`), String(sumAfter(id, counts[id])));
  }
  await Promise.all([editor.waitForEvent("terminated"), editor.continueRequest({ threadId: 2 })]);
});
