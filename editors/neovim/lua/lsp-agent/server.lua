--- A project's server: start it, attach buffers to it, and send it requests.
local buffers = require('lsp-agent.buffers')
local config = require('lsp-agent.config')
local diagnostics = require('lsp-agent.diagnostics')
local fixing = require('lsp-agent.fixing')
local marks = require('lsp-agent.review.marks')
local screen = require('lsp-agent.draw.screen')

local M = {}

--- Neovim 0.12 decodes JSON's null as `vim.NIL`, which is true.
---@param value any
---@return any
local function without_nulls(value)
  if value == vim.NIL then
    return nil
  elseif type(value) == 'table' then
    for key, field in pairs(value) do
      value[key] = without_nulls(field)
    end
  end
  return value
end

--- Shows a failure in the chat, where it has room.
---@param project LspAgent.Project
---@param text string
function M.complain(project, text)
  project.transcript:note('error', text)
  screen.reveal(project)
end

---@param project LspAgent.Project
local function release_held(project)
  local held = project.held
  project.held = {}
  for _, send in ipairs(held) do
    send()
  end
end

---@param client vim.lsp.Client
---@param buffer integer
local function on_attach(client, buffer)
  -- The proxy offers formatting for every file, which would take `gq` away from prose and comments.
  if vim.bo[buffer].formatexpr == 'v:lua.vim.lsp.formatexpr()' and #vim.lsp.get_clients({ bufnr = buffer }) == 1 then
    vim.bo[buffer].formatexpr = ''
  end
  if vim.lsp.inline_completion and client.server_capabilities.inlineCompletionProvider then
    vim.lsp.inline_completion.enable(true, { bufnr = buffer })
  end
end

---@param project LspAgent.Project
---@return vim.lsp.ClientConfig
local function client_config(project)
  local handlers = require('lsp-agent.handlers')
  local bound = vim.tbl_map(function(handler)
    return function(_, params)
      screen.refresh(project)
      return handler(project, without_nulls(params))
    end
  end, handlers.by_method)
  local settings = config.server_settings()
  settings.fix_on_save = fixing.chosen()
  return {
    name = 'lsp-agent',
    cmd = config.get().cmd,
    root_dir = project.root,
    init_options = settings,
    capabilities = { experimental = { agent = true } },
    -- An edit is for one version of a buffer. While changes are held back, the server never learns the present one.
    flags = { debounce_text_changes = 0 },
    handlers = bound,
    on_attach = on_attach,
    on_init = vim.schedule_wrap(function(client)
      diagnostics.add_to_code_actions(project, client)
      release_held(project)
      fixing.offer_once()
    end),
    on_exit = vim.schedule_wrap(function(_, _, id)
      if project.client and project.client.id == id then
        M.stop(project)
      end
    end),
  }
end

---@param project LspAgent.Project
---@param buffer integer
function M.attach(project, buffer)
  local path = buffers.path(buffer)
  if project.client and path and vim.fs.relpath(project.root, path) then
    local file = project.review[vim.uri_from_bufnr(buffer)]
    -- The empty buffer in which a deleted file is reviewed would pass for its new text.
    if not (file and file.state == 'deleted') then
      vim.lsp.buf_attach_client(buffer, project.client.id)
    end
    if file then
      marks.draw(file)
    end
  end
end

--- Does nothing if it is running.
---@param project LspAgent.Project
function M.start(project)
  if project.client then
    return
  end
  local program = config.get().cmd[1]
  if vim.fn.executable(program) == 0 then
    local advice = 'Run `pipx install .` in its clone, or set the `cmd` option. See :help lsp-agent-install'
    return M.complain(project, ('The program %s was not found. %s'):format(program, advice))
  end
  local id = vim.lsp.start(client_config(project), {
    attach = false,
    reuse_client = function()
      return false
    end,
  })
  project.client = id and vim.lsp.get_client_by_id(id)
  for _, buffer in ipairs(vim.api.nvim_list_bufs()) do
    M.attach(project, buffer)
  end
  if project.client and project.status_before then
    require('lsp-agent.chat.conversation').fetch_status(project)
  end
end

--- The session is stored, so the next request starts a server that goes on with it.
---@param project LspAgent.Project
function M.stop(project)
  local client = project.client
  if client then
    project.client = nil
    client:stop()
    require('lsp-agent.handlers').server_gone(project)
    release_held(project)
    screen.refresh(project)
  end
end

---@param project LspAgent.Project
---@param method string
---@param params table
---@param on_result? fun(result: any)
---@param on_failure? fun(message?: string) Without it, the message is shown in the chat.
function M.request(project, method, params, on_result, on_failure)
  local function fail(message)
    if on_failure then
      on_failure(message)
    elseif message then
      M.complain(project, message)
    end
  end
  local function answered(failure, result, context)
    screen.refresh(project)
    if not project.client or project.client.id ~= context.client_id then
      fail() -- A server that is stopping must not speak for the next.
    elseif failure then
      fail(failure.message)
    elseif on_result then
      on_result(without_nulls(result))
    end
  end
  local function send()
    -- Lua's empty table would go out as a list.
    if
      not (project.client and project.client:request(method, next(params) and params or vim.empty_dict(), answered))
    then
      fail()
    end
  end
  M.start(project)
  if project.client and not project.client.initialized then
    table.insert(project.held, send)
  else
    send()
  end
end

return M
