// Usage: dap-node walk.js ADAPTER CODE_OBJECT, for ../testdata/walk.cl built with -O0: two waves, barriers and recursion.
const assert = require("node:assert/strict");
const { session } = require("../../../../dap/testdata/client/editor.js");

const [adapter, program] = process.argv.slice(2);

session(adapter, async (editor) => {
  // The last frame is the wrapper that clang puts round an OpenCL kernel.
  const move = async (command, want) => assert.equal((await editor.move(command)).slice(0, -1).join(" "), want);
  const launch = { program, kernel: "start", data: Array(128).fill(0), arguments: [3], stopOnEntry: true, lane: 2 };
  await editor.until(Promise.all([editor.configurationSequence(), editor.launch(launch)]));

  // The other wave has to run for this one to pass the barriers.
  for (let line = 21; line <= 26; line++) await move("next", `start:${line}`);
  assert.equal(await editor.watch("other@2"), "125");

  // Lane 2 recurses twice. Line 15 runs for other lanes on the way, and is skipped.
  await move("stepIn", "walk:14 start:26");
  await move("stepIn", "walk:16 start:26");
  await move("stepIn", "walk:14 walk:16 start:26");
  await move("next", "walk:16 walk:16 start:26");
  await move("next", "walk:17 walk:16 start:26");
  assert.equal(await editor.watch("depth@2"), "1");
  assert.equal(await editor.watch("depth@2", 1), "2");
  assert.equal(await editor.watch("below@2"), String(2 * (125 + 2 + 1) + 1));
  await move("stepOut", "walk:16 start:26");
  await move("stepOut", "start:26");

  await editor.setFunctionBreakpointsRequest({ breakpoints: [{ name: "leaf", condition: "lane == 1 && wave == 1" }] });
  await move("continue", "leaf:3 busy:10 walk:15 walk:16 start:26");
  assert.equal(await editor.watch("i@1", 4), "65");
  assert.equal(await editor.watch("y@1"), "3");
  await editor.setFunctionBreakpointsRequest({ breakpoints: [] });
  await move("stepOut", "busy:10 walk:15 walk:16 start:26");
  await move("stepIn", "leaf:3 busy:10 walk:15 walk:16 start:26");
  assert.equal(await editor.watch("y@1"), "5");
});
