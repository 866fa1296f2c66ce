--- Hunks as extmarks: new lines are tinted, and removed lines hang above them as virtual lines.
local buffers = require('lsp-agent.buffers')
local keys = require('lsp-agent.draw.keys')

local M = {}

local namespace = vim.api.nvim_create_namespace('lsp-agent.hunks')
local hints = vim.api.nvim_create_namespace('lsp-agent.hunk-hint')
local MOST_REMOVED_LINES = 30

--- For each buffer, its hunks by the id of the mark that spans each.
---@type table<integer, table<integer, LspAgent.Hunk>>
local drawn = {}

--- The bytes that two lines share at the start and at the end, in whole words.
---@param old string
---@param new string
---@return integer head, integer tail
local function shared_ends(old, new)
  local head, tail, most = 0, 0, math.min(#old, #new)
  while head < most and old:byte(head + 1) == new:byte(head + 1) do
    head = head + 1
  end
  while tail < most - head and old:byte(-tail - 1) == new:byte(-tail - 1) do
    tail = tail + 1
  end
  local word = '[%w_\128-\255]'
  local function splits_word(line, at)
    return at > 0 and line:sub(at, at + 1):match('^' .. word .. word) ~= nil
  end
  while splits_word(old, head) or splits_word(new, head) do
    head = head - 1
  end
  while splits_word(old, #old - tail) or splits_word(new, #new - tail) do
    tail = tail - 1
  end
  return head, tail
end

---@param buffer integer
---@param hunk LspAgent.Hunk
---@return [string, string][][] virtual_lines
local function removed_lines(buffer, hunk)
  local new = vim.api.nvim_buf_get_lines(buffer, hunk.line, hunk.line + hunk.count, false)
  local lines, fill = {}, { (' '):rep(vim.o.columns), 'LspAgentRemoved' }
  for index, old in ipairs(vim.list_slice(hunk.removed, 1, MOST_REMOVED_LINES)) do
    local head, tail = #old, 0
    if #new == #hunk.removed then
      head, tail = shared_ends(old, new[index])
      vim.api.nvim_buf_set_extmark(buffer, namespace, hunk.line + index - 1, head, {
        end_col = #new[index] - tail,
        hl_group = 'LspAgentAddedText',
        priority = 151,
      })
    end
    lines[index] = {
      { old:sub(1, head), 'LspAgentRemoved' },
      { old:sub(head + 1, #old - tail), 'LspAgentRemovedText' },
      { old:sub(#old - tail + 1), 'LspAgentRemoved' },
      fill,
    }
  end
  if #hunk.removed > #lines then
    local more = ('… %d more: :LspAgent diff'):format(#hunk.removed - #lines)
    table.insert(lines, { { more, 'LspAgentRemoved' }, fill })
  end
  return lines
end

---@param buffer integer
---@param hunk LspAgent.Hunk
---@return integer mark
local function draw_hunk(buffer, hunk)
  local last_row = vim.api.nvim_buf_line_count(buffer) - 1
  local row, end_row = math.min(hunk.line, last_row), math.min(hunk.line + math.max(hunk.count, 1) - 1, last_row)
  vim.api.nvim_buf_set_extmark(buffer, namespace, row, 0, {
    virt_lines = removed_lines(buffer, hunk),
    virt_lines_above = hunk.line <= last_row,
    virt_lines_overflow = 'scroll',
    right_gravity = false,
  })
  if hunk.count > 0 then
    local tint = { end_row = end_row + 1, hl_group = 'LspAgentAdded', hl_eol = true, priority = 150 }
    vim.api.nvim_buf_set_extmark(buffer, namespace, row, 0, tint)
  end
  return vim.api.nvim_buf_set_extmark(buffer, namespace, row, 0, {
    end_row = end_row,
    sign_text = hunk.count > 0 and '▎' or hunk.line > last_row and '▁' or '▔',
    sign_hl_group = hunk.touched and 'Changed' or hunk.count > 0 and 'Added' or 'Removed',
    -- Below the signs of diagnostics.
    priority = 8,
  })
end

---@return LspAgent.Hunk?, integer? row Where the hunk starts.
function M.under_cursor()
  local hunks, row = drawn[vim.api.nvim_get_current_buf()] or {}, vim.fn.line('.') - 1
  for _, mark in ipairs(vim.api.nvim_buf_get_extmarks(0, namespace, 0, { row, -1 }, { details = true })) do
    if hunks[mark[1]] and mark[4].end_row >= row then
      return hunks[mark[1]], mark[2]
    end
  end
end

local function hint()
  vim.api.nvim_buf_clear_namespace(0, hints, 0, -1)
  local hunk, row = M.under_cursor()
  if hunk and row and vim.fn.mode() == 'n' then
    local verdicts = hunk.touched and { 'accept', 'comment' } or { 'accept', 'reject', 'comment' }
    vim.api.nvim_buf_set_extmark(0, hints, row, 0, {
      virt_text = { { keys.hint(verdicts) .. ' ', 'LspAgentDim' } },
      virt_text_pos = 'eol_right_align',
      hl_mode = 'combine',
    })
  end
end

--- Virtual lines above the first line are scrolled out of sight unless the window is told otherwise.
---@param buffer integer
function M.show_top(buffer)
  local count = 0
  for _, mark in ipairs(vim.api.nvim_buf_get_extmarks(buffer, namespace, 0, { 0, -1 }, { details = true })) do
    count = count + (mark[4].virt_lines_above and #(mark[4].virt_lines or {}) or 0)
  end
  for _, window in ipairs(vim.fn.win_findbuf(buffer)) do
    vim.api.nvim_win_call(window, function()
      local has_room = vim.fn.line('.') + count < vim.api.nvim_win_get_height(0)
      if vim.fn.line('w0') == 1 and has_room and not vim.wo.diff then
        vim.fn.winrestview({ topfill = count })
      end
    end)
  end
end

--- The marks follow typing at once, and the server's report a moment later.
---@param file LspAgent.ReviewFile
---@return table<string, integer> rows Where each hunk starts, by its id.
function M.rows(file)
  local rows, buffer = {}, buffers.loaded(file.uri)
  for _, hunk in ipairs(file.hunks) do
    rows[hunk.id] = hunk.line
  end
  for mark, hunk in pairs(drawn[buffer] or {}) do
    rows[hunk.id] = vim.api.nvim_buf_get_extmark_by_id(assert(buffer), namespace, mark, {})[1] or rows[hunk.id]
  end
  return rows
end

--- A report that typing has overtaken is passed over, as another follows it.
---@param file LspAgent.ReviewFile
function M.draw(file)
  local buffer, hunks = buffers.loaded(file.uri), file.hunks
  if not buffer or (hunks[1] and file.version and buffers.is_past(buffer, file.version)) then
    return
  end
  vim.api.nvim_buf_clear_namespace(buffer, namespace, 0, -1)
  vim.api.nvim_buf_clear_namespace(buffer, hints, 0, -1)
  drawn[buffer] = {}
  for _, hunk in ipairs(hunks) do
    drawn[buffer][draw_hunk(buffer, hunk)] = hunk
  end
  M.show_top(buffer)
  local group = vim.api.nvim_create_augroup('lsp-agent.hunks.' .. buffer, {})
  if hunks[1] then
    local events = { 'CursorMoved', 'ModeChanged', 'BufEnter' }
    vim.api.nvim_create_autocmd(events, { group = group, buffer = buffer, callback = hint })
    if buffer == vim.api.nvim_get_current_buf() then
      hint()
    end
  end
end

return M
