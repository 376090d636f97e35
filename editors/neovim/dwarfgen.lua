-- For nvim-dap. A configuration's "adapter" is the command line of a simulator that serves package dap.
local dap = require("dap")

dap.adapters.dwarfgen = function(callback, config)
  local command = config.adapter or { "dwarfgen", "dap" }
  callback({ type = "executable", command = command[1], args = vim.list_slice(command, 2) })
end

dap.configurations.cuda = dap.configurations.cuda or {}
table.insert(dap.configurations.cuda, {
  type = "dwarfgen",
  request = "launch",
  name = "GPU crash",
  dump = function() return vim.fn.input("Dump: ", "", "file") end,
  sourceDirs = { "${workspaceFolder}" },
})
