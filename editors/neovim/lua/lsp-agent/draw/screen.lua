--- When things are drawn. Handlers only change a project's state; this draws it a moment later, many changes at once.
local bars = require('lsp-agent.draw.bars')
local highlights = require('lsp-agent.draw.highlights')

local M = {}

local LEAST_MILLISECONDS = 25
--- Drawing may take this share of the time, so that a long answer cannot slow typing.
local SHARE = 0.2

---@type table<LspAgent.Project, { timer: uv.uv_timer_t, due: boolean, cost: number, summary?: string }>
local clocks = {}

---@param project LspAgent.Project
---@return boolean
function M.shows_chat(project)
  return project.panel ~= nil and project.panel:is_open()
end

---@param project LspAgent.Project
local function draw(project)
  local clock, started = clocks[project], vim.uv.hrtime()
  clock.due = false
  -- Other windows can be neither opened nor closed while the command-line window is open.
  if vim.fn.getcmdwintype() == '' then
    if M.shows_chat(project) then
      project.panel:draw()
    end
    local asking = require('lsp-agent.projects').asking()
    require('lsp-agent.draw.popup').show(asking and not M.shows_chat(asking) and asking.question or nil)
  end
  require('lsp-agent.draw.progress').draw(project)
  if clock.summary ~= bars.summary(project) then
    clock.summary = bars.summary(project)
    vim.api.nvim_exec_autocmds('User', { pattern = 'LspAgentStatus', modeline = false })
    vim.cmd.redrawstatus({ bang = true })
  end
  clock.cost = (vim.uv.hrtime() - started) / 1e6
  if (project.transcript.turn or project.question) and not clock.due then
    clock.timer:start(
      bars.FRAME_MILLISECONDS,
      0,
      vim.schedule_wrap(function()
        draw(project)
      end)
    )
  end
end

---@param project LspAgent.Project
function M.refresh(project)
  clocks[project] = clocks[project] or { timer = assert(vim.uv.new_timer()), due = false, cost = 0, summary = '' }
  local clock = clocks[project]
  if not clock.due then
    clock.due = true
    clock.timer:start(
      math.max(LEAST_MILLISECONDS, math.ceil(clock.cost / SHARE)),
      0,
      vim.schedule_wrap(function()
        draw(project)
      end)
    )
  end
end

--- Opens the chat, and leaves the cursor where it is.
---@param project LspAgent.Project
function M.reveal(project)
  if vim.fn.getcmdwintype() == '' then
    require('lsp-agent.chat.panel').of(project):open()
  end
  M.refresh(project)
end

highlights.define()
vim.api.nvim_create_autocmd({ 'ColorScheme', 'TabEnter' }, {
  group = vim.api.nvim_create_augroup('lsp-agent.screen', {}),
  callback = function()
    highlights.define()
    vim.iter(vim.tbl_keys(clocks)):each(M.refresh)
  end,
})

return M
