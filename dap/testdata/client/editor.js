// What the tests do with Microsoft's client of the Debug Adapter Protocol.
// They run under dap-node, which .ci/install makes: node with this folder's packages.
const { DebugClient } = require("@vscode/debugadapter-testsupport");

class Editor extends DebugClient {
  constructor(adapter) {
    super(adapter, "dap", "dwarfgen");
    this.defaultTimeout = 60_000;
  }

  // Makes a request, and takes in the stop that follows it.
  async until(request) {
    const [stopped] = await Promise.all([this.waitForEvent("stopped"), request]);
    return this.look(stopped.body.threadId, stopped.body.reason);
  }

  async look(threadId, reason) {
    this.threadId = threadId;
    this.reason = reason;
    this.frames = (await this.stackTraceRequest({ threadId })).body.stackFrames;
    return this.frames.map((frame) => `${frame.name}:${frame.line}`);
  }

  move(command) {
    return this.until(this.send(command, { threadId: this.threadId }));
  }

  async open({ variablesReference }) {
    return (await this.variablesRequest({ variablesReference })).body.variables;
  }

  async local(name, frame = 0) {
    const [locals] = (await this.scopesRequest({ frameId: this.frames[frame].id })).body.scopes;
    return (await this.open(locals)).find((variable) => variable.name === name);
  }

  // Returns a variable's values by lane, leaving out the lanes that are marked inactive.
  async lanes(name, frame = 0) {
    const lanes = await this.open(await this.local(name, frame));
    const active = lanes.filter((lane) => !lane.name.includes("inactive"));
    return Object.fromEntries(active.map((lane) => [Number(lane.name.replace("lane ", "")), Number(lane.value)]));
  }

  async watch(expression, frame = 0) {
    return (await this.evaluateRequest({ expression, frameId: this.frames[frame].id, context: "watch" })).body.result;
  }
}

// Runs one session. A failure ends the process, and with it the adapter.
exports.session = async (adapter, body) => {
  const editor = new Editor(adapter);
  await editor.start();
  await body(editor);
  await editor.stop();
  console.log("passed");
};
