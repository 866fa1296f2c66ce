--- `:checkhealth lsp-agent`.
local config = require('lsp-agent.config')
local projects = require('lsp-agent.projects')

local M = {}

local health = vim.health
local ANSWER_MILLISECONDS = 20000

local function check_options()
  for name, value in pairs(vim.g.lsp_agent or {}) do
    local default = config.defaults[name]
    if default == nil then
      health.warn(('There is no option `%s`.'):format(name), ':help lsp-agent-options')
    elseif type(value) ~= type(default) then
      health.error(('The option `%s` must be a %s.'):format(name, type(default)), ':help lsp-agent-options')
    end
  end
  local program = config.get().cmd[1]
  if vim.fn.executable(program) == 1 then
    health.ok('Server program: ' .. vim.fn.exepath(program))
  else
    health.error(('The program %s was not found.'):format(program), 'Run `pipx install .` in its clone, or set `cmd`.')
  end
end

---@param client vim.lsp.Client
local function check_server(client)
  vim.wait(ANSWER_MILLISECONDS, function()
    return client.initialized or client:is_stopped()
  end)
  ---@diagnostic disable-next-line: param-type-mismatch
  local answer = client.initialized and client:request_sync('agent/status', vim.empty_dict(), ANSWER_MILLISECONDS)
  if not answer or answer.err then
    local why = answer and answer.err.message or 'The server does not answer.'
    return health.error(why, { 'Run `lsp-agent doctor` in a terminal.', 'The log is linked from :checkhealth vim.lsp' })
  end
  local status = answer.result
  health.ok(('lsp-agent %s, in %s mode, with %s'):format(client.server_info.version, status.mode, status.model))
  if type(status.problem) == 'string' then
    health.error(status.problem)
  end
  for _, each in ipairs(status.servers) do
    if each.state == 'failed' then
      health.warn(('%s: %s'):format(each.name, each.failure))
    else
      health.ok(('%s: %s'):format(each.name, each.state))
    end
  end
  if client.server_capabilities.hoverProvider then
    health.info('The proxy is on: completion, hover and diagnostics come through lsp-agent.')
  else
    health.info('The proxy is off: your own language servers serve the editor. See :help lsp-agent-proxy')
  end
  if client.server_capabilities.inlineCompletionProvider and not vim.lsp.inline_completion then
    health.warn('Inline completion is switched on, but needs Neovim 0.12.')
  end
end

function M.check()
  health.start('Set-up')
  check_options()
  if next(projects.by_root) == nil and vim.fn.executable(config.get().cmd[1]) == 1 then
    projects.current()
  end
  for root, project in vim.spairs(projects.by_root) do
    health.start('Project ' .. vim.fn.fnamemodify(root, ':~'))
    if project.client then
      check_server(project.client)
    else
      health.warn('The server is not running.', ':LspAgent restart')
    end
  end
end

return M
