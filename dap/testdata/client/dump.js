// Usage: dap-node dump.js DWARFGEN FOLDER, where the folder holds crash.cu and its dump from an H100.
const assert = require("node:assert/strict");
const path = require("node:path");
const { session } = require("./editor.js");

const [adapter, folder] = process.argv.slice(2);

session(adapter, async (editor) => {
  const launch = { dump: path.join(folder, "crash.nvcudmp.gz"), sourceDirs: [folder] };
  const stack = await editor.until(Promise.all([editor.configurationSequence(), editor.launch(launch)]));
  assert.deepEqual(stack, ["put:4", "store:8", "saxpy:19"]);
  assert.equal(editor.reason, "exception");
  assert.equal(editor.frames[2].source.path, path.resolve(folder, "crash.cu"));

  // The faulting warp runs threads 32 to 63, and i is the caller's threadIdx.x.
  assert.deepEqual(await editor.lanes("i", 2), { ...Array.from({ length: 32 }, (_, lane) => 32 + lane) });
  assert.equal((await editor.lanes("far", 1))[5], 2 ** 40);
  assert.equal(await editor.watch("arr[2]", 2), "20");

  await assert.rejects(editor.nextRequest({ threadId: editor.threadId }), /cannot run/);
  await assert.rejects(editor.send("nonesuch"), /not supported/);
  assert.equal(await editor.watch("p.hi@5", 2), "37");
});
