--- The chat split: the transcript above, the draft below, and their keys.
local Log = require('lsp-agent.draw.log')
local bars = require('lsp-agent.draw.bars')
local blocks = require('lsp-agent.draw.blocks')
local config = require('lsp-agent.config')
local conversation = require('lsp-agent.chat.conversation')
local draft = require('lsp-agent.chat.draft')
local questions = require('lsp-agent.chat.questions')
local screen = require('lsp-agent.draw.screen')
local windows = require('lsp-agent.chat.windows')

---@class LspAgent.Panel
---@field private project LspAgent.Project
---@field private log LspAgent.Log
---@field private draft integer
---@field private answering? LspAgent.Question The question that was open when the draft was begun.
---@field private sent string[]
local Panel = {}
Panel.__index = Panel

local LEAST_DRAFT_ROWS, MOST_DRAFT_SHARE = 3, 0.3

--- Made on first use, and again if the user has deleted one of its buffers.
---@param project LspAgent.Project
---@return LspAgent.Panel
function Panel.of(project)
  if not (project.panel and project.panel:is_whole()) then
    if project.panel then
      project.panel:discard()
    end
    local self = setmetatable({ project = project, log = Log.new(), sent = {} }, Panel)
    self.draft = draft.create(project, {
      commands = true,
      on_send = function(text)
        self:send(text)
      end,
    })
    self:watch()
    self:map_keys()
    for buffer, name in pairs({ [self.log.buffer] = 'chat', [self.draft] = 'draft' }) do
      local address = ('lsp-agent://%d/%s'):format(buffer, name)
      -- A restored session can have left an empty buffer of this name.
      vim.api.nvim_buf_delete(vim.fn.bufadd(address), { force = true })
      vim.api.nvim_buf_set_name(buffer, address)
      vim.b[buffer].lsp_agent_root, vim.bo[buffer].filetype = project.root, 'lsp-agent-' .. name
    end
    project.panel = self
  end
  return project.panel
end

---@return boolean
function Panel:is_whole()
  return vim.api.nvim_buf_is_loaded(self.log.buffer) and vim.api.nvim_buf_is_loaded(self.draft)
end

---@return boolean
function Panel:is_open()
  return self:is_whole() and windows.showing(self.log.buffer) ~= nil
end

---@private
function Panel:discard()
  for _, buffer in ipairs(vim.tbl_filter(vim.api.nvim_buf_is_valid, { self.log.buffer, self.draft })) do
    vim.api.nvim_buf_delete(buffer, { force = true })
  end
end

--- The cursor stays where it is.
function Panel:open()
  if self:is_open() and windows.showing(self.draft) then
    return
  end
  self:close()
  local options = config.get()
  local width = math.floor(options.width * (options.width < 1 and vim.o.columns or 1))
  -- A status line that all windows share is left to the user.
  local statusline = vim.o.laststatus < 3 and '%#Normal#' or ''
  local look = { winfixwidth = true, winbar = ' ', statusline = statusline }
  local top = windows.open(self.log.buffer, { split = options.side, win = -1, width = width }, look)
  look.winfixheight, look.conceallevel = true, 0
  windows.open(self.draft, { split = 'below', win = top, height = LEAST_DRAFT_ROWS + 1 }, look)
  self:draw()
  self.log:scroll_to_end()
  if self.project.client then
    conversation.fetch_status(self.project)
  end
end

--- Opens it, and puts the cursor at the end of the draft.
---@param addition? string
function Panel:enter(addition)
  self:open()
  if addition then
    draft.set_text(self.draft, draft.text(self.draft):gsub('%S$', '%0 ') .. addition)
  end
  vim.api.nvim_set_current_win(assert(windows.showing(self.draft)))
  vim.api.nvim_win_set_cursor(0, { vim.api.nvim_buf_line_count(self.draft), 0 })
  vim.cmd.startinsert({ bang = true })
end

function Panel:close()
  for _, buffer in ipairs({ self.draft, self.log.buffer }) do
    if vim.api.nvim_get_current_buf() == buffer or (windows.showing(buffer) and #windows.others() == 0) then
      windows.enter_code()
    end
    if windows.showing(buffer) then
      vim.api.nvim_win_close(assert(windows.showing(buffer)), true)
    end
  end
end

function Panel:draw()
  local project, is_empty = self.project, draft.text(self.draft) == ''
  self.log:show(blocks.pages(project))
  draft.set_hint(self.draft, bars.hint(project))
  for _, window in ipairs(vim.fn.win_findbuf(self.log.buffer)) do
    vim.wo[window][0].winbar = bars.above_chat(project)
  end
  for _, window in ipairs(vim.fn.win_findbuf(self.draft)) do
    vim.wo[window][0].winbar = bars.above_draft(project, is_empty or self.answering == project.question)
  end
end

---@param text string
function Panel:send(text)
  local answers = self.answering and self.answering == self.project.question and not conversation.is_command(text)
  draft.set_text(self.draft, '')
  self.log:scroll_to_end()
  if answers then
    return questions.reply(self.project, text)
  end
  table.insert(self.sent, text)
  conversation.say(self.project, text, function()
    draft.set_text(self.draft, vim.trim(text .. '\n' .. draft.text(self.draft)))
  end)
end

---@private
function Panel:fit_draft()
  local window = windows.showing(self.draft)
  if window then
    local rows = math.min(vim.api.nvim_win_text_height(window, {}).all, math.floor(vim.o.lines * MOST_DRAFT_SHARE))
    vim.api.nvim_win_set_height(window, math.max(rows, LEAST_DRAFT_ROWS) + 1)
  end
end

---@private
function Panel:watch()
  -- A message that the user was already writing when a question came is no answer to it.
  local was_empty = true
  vim.api.nvim_buf_attach(self.draft, false, {
    on_lines = function()
      if was_empty then
        self.answering = self.project.question
      end
      was_empty = draft.text(self.draft) == ''
      screen.refresh(self.project)
    end,
  })
  local group = vim.api.nvim_create_augroup('lsp-agent.panel.' .. self.project.root, {})
  local function on(events, buffer, callback)
    vim.api.nvim_create_autocmd(events, { group = group, buffer = buffer, callback = callback, nested = true })
  end
  on({ 'TextChanged', 'TextChangedI' }, self.draft, function()
    self:fit_draft()
  end)
  on('WinClosed', nil, function()
    vim.schedule(function()
      if not (windows.showing(self.draft) and windows.showing(self.log.buffer)) then
        self:close()
      end
      screen.refresh(self.project)
    end)
  end)
  -- `:quit` in the last window of files leaves Neovim, as it would without the chat.
  on('QuitPre', nil, function()
    if vim.deep_equal(windows.others(), { vim.api.nvim_get_current_win() }) then
      self:close()
    end
  end)
end

--- Folds or unfolds the block under the cursor, or chooses the option there.
---@private
function Panel:activate()
  local target = self.log:target()
  if target.option then
    questions.choose(self.project, target.option)
  elseif target.block then
    target.block.open, target.block.page = not target.block.open, nil
    vim.api.nvim_win_set_cursor(0, { target.first_line, 0 })
    self.log:show(blocks.pages(self.project), { still = true })
  end
end

---@private
function Panel:visit_file()
  local target = self.log:target()
  local name, line = vim.fn.expand('<cWORD>'):match('([%w_./~-]+):?(%d*)')
  name = target.file or (name or ''):gsub('%.$', '')
  local path = vim.fn.isabsolutepath(name) == 1 and name or vim.fs.joinpath(self.project.root, name)
  if vim.fn.filereadable(path) == 1 then
    windows.visit(path, target.line or tonumber(line) or 1)
  end
end

---@private
function Panel:recall()
  local index = vim.fn.index(self.sent, draft.text(self.draft))
  draft.set_text(self.draft, self.sent[index < 0 and #self.sent or math.max(index, 1)])
end

---@private
function Panel:map_keys()
  local function map(buffer, modes, keys, description, method)
    for _, key in ipairs(keys) do
      vim.keymap.set(modes, key, function()
        method(self)
      end, { buffer = buffer, desc = description })
    end
  end
  local function map_when(modes, key, description, applies, keys)
    vim.keymap.set(modes, key, function()
      return applies(draft.text(self.draft)) and keys or key
    end, { buffer = self.draft, desc = description, expr = true })
  end
  map(self.log.buffer, 'n', { '<CR>', 'za' }, 'Fold or unfold; choose an option', self.activate)
  map(self.log.buffer, 'n', { 'gf' }, 'Go to the file', self.visit_file)
  map(self.log.buffer, 'n', { 'i', 'a', 'o', 'A', 'I' }, 'Write a message', self.enter)
  for _, buffer in ipairs({ self.log.buffer, self.draft }) do
    map(buffer, 'n', { 'q' }, 'Close the chat', self.close)
    vim.keymap.set('n', '<C-c>', '<Plug>(lsp-agent-cancel)', { buffer = buffer, desc = 'Cancel the turn' })
    vim.keymap.set('n', 'g?', '<Cmd>help lsp-agent-chat<CR>', { buffer = buffer, desc = 'Help' })
  end
  map(self.draft, 'i', { '<Plug>(lsp-agent-recall)' }, 'Recall a message', self.recall)
  map_when('i', '<Up>', 'Recall a message', function(text)
    return #self.sent > 0 and vim.fn.pumvisible() == 0 and (text == '' or vim.list_contains(self.sent, text))
  end, '<Plug>(lsp-agent-recall)')
  map_when('i', '<C-c>', 'Cancel the turn', function(text)
    return text == '' and self.project.transcript.turn
  end, '<Cmd>LspAgent cancel<CR>')
end

return Panel
