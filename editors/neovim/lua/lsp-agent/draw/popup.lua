--- The open question, in a corner, for when the chat is not there to show it. It cannot be entered.
local Log = require('lsp-agent.draw.log')
local Page = require('lsp-agent.draw.page')
local card = require('lsp-agent.draw.card')
local keys = require('lsp-agent.draw.keys')
local questions = require('lsp-agent.chat.questions')
local windows = require('lsp-agent.chat.windows')

local M = {}

local MOST_COLUMNS, LEAST_DETAIL_ROWS = 72, 3

---@type { question: LspAgent.Question, window: integer, layout: string }?
local shown

--- As much of the detail as fits, with a plain warning if that is not all.
---@param log LspAgent.Log
---@param window integer
---@param question LspAgent.Question
---@param most_rows integer
---@return integer rows
local function fill(log, window, question, most_rows)
  local detail, choices = card.detail(question), card.choices(question)
  local function rows_with(count)
    local left, cut = #detail.lines - count, Page.new()
    cut.lines = vim.list_slice(detail.lines, 1, count)
    cut.marks = vim.tbl_filter(function(mark)
      return mark[1] < count
    end, detail.marks)
    if left > 0 then
      cut:text(('… %d not shown. :LspAgent answer shows all lines'):format(left), 'LspAgentWarning')
    end
    log:show({ cut, choices }, { still = true })
    return vim.api.nvim_win_text_height(window, {}).all - 1
  end
  most_rows = math.max(most_rows, #choices.lines + LEAST_DETAIL_ROWS)
  local count = math.min(#detail.lines, most_rows)
  while rows_with(count) > most_rows and count > 0 do
    count = count - 1
  end
  return rows_with(count)
end

--- It takes the half of the screen that the cursor is not in.
---@param question? LspAgent.Question Nil closes it.
function M.show(question)
  local at_top = vim.fn.win_screenpos(0)[1] + vim.fn.winline() > vim.o.lines / 2
  local layout = table.concat({ vim.api.nvim_get_current_tabpage(), vim.o.lines, vim.o.columns, tostring(at_top) }, ' ')
  if shown and vim.api.nvim_win_is_valid(shown.window) then
    if shown.question == question and shown.layout == layout then
      return
    end
    vim.api.nvim_win_close(shown.window, true)
  end
  shown = nil
  if not question then
    return
  end
  local log = Log.new()
  vim.bo[log.buffer].bufhidden = 'wipe'
  local how = keys.hint(questions.offers(question, 'allow') and { 'allow', 'deny', 'answer' } or { 'answer' })
  local window = windows.open(log.buffer, {
    relative = 'editor',
    anchor = at_top and 'NE' or 'SE',
    row = at_top and 0 or vim.o.lines - vim.o.cmdheight - 1,
    col = vim.o.columns,
    width = math.min(MOST_COLUMNS, vim.o.columns - 2),
    height = 1,
    focusable = false,
    border = 'rounded',
    title = ' lsp-agent is waiting for you ',
    footer = (' %s '):format(how),
    footer_pos = 'right',
    zindex = 45,
  }, {
    winhighlight = 'NormalFloat:Normal,FloatBorder:LspAgentWarning,FloatTitle:LspAgentWarning,FloatFooter:LspAgentWarning',
  })
  vim.api.nvim_win_set_height(window, fill(log, window, question, math.floor(vim.o.lines / 2) - 4))
  vim.api.nvim_win_set_cursor(window, { 1, 0 })
  shown = { question = question, window = window, layout = layout }
end

return M
