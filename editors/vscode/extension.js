const vscode = require("vscode");

// A configuration's "adapter" is the command line of a simulator that serves package dap.
exports.activate = (context) => {
  const factory = {
    createDebugAdapterDescriptor({ configuration, workspaceFolder }) {
      const [command, ...args] = configuration.adapter ?? ["dwarfgen", "dap"];
      return new vscode.DebugAdapterExecutable(command, args, { cwd: workspaceFolder?.uri.fsPath });
    },
  };
  context.subscriptions.push(vscode.debug.registerDebugAdapterDescriptorFactory("dwarfgen", factory));
};
