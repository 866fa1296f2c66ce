--- The user's options over the defaults. They are read at each use, so the order of loading does not matter.
local M = {}

---@class LspAgent.Options
---@field cmd? string[] Starts the server.
---@field settings? table<string, any> The keys of config.toml.
---@field autostart? boolean Start the server when a file of a project is opened.
---@field root_markers? string[]
---@field side? 'left'|'right' Where the chat opens.
---@field width? number Columns, or below 1 a share of the screen.

M.defaults = {
  cmd = { 'lsp-agent', 'serve' },
  settings = {},
  autostart = true,
  root_markers = { '.git', '.hg', '.jj', 'pyproject.toml', 'package.json', 'go.mod', 'Cargo.toml' },
  side = 'right',
  width = 0.4,
}

---@return LspAgent.Options
function M.get()
  return vim.tbl_extend('force', M.defaults, vim.g.lsp_agent or {})
end

--- A user who runs language servers of their own would get each diagnostic twice from the proxy.
---@return table<string, any>
function M.server_settings()
  local configured = vim.tbl_keys(vim.lsp._enabled_configs or {})
  local running = vim.iter(vim.lsp.get_clients({ _uninitialized = true })):any(function(client)
    return client.name ~= 'lsp-agent'
  end)
  local defaults = (#configured > 0 or running) and { proxy = false } or vim.empty_dict()
  return vim.tbl_extend('force', defaults, M.get().settings)
end

return M
