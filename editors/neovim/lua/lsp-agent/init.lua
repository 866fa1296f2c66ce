--- The public interface. See `:help lsp-agent`.
local M = {}

--- Optional: the plugin works without it.
---@param options? LspAgent.Options
function M.setup(options)
  vim.g.lsp_agent = options
end

--- What the agent is doing, and how many hunks wait. It holds no text from the model and no `%`.
---@return string
function M.statusline()
  local project = require('lsp-agent.projects').running()
  return project and require('lsp-agent.draw.bars').summary(project) or ''
end

return M
