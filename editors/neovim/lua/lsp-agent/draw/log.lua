--- A read-only buffer of pages. It rewrites only what differs, and follows its end only for a window that is there.

---@class LspAgent.Log
---@field buffer integer
---@field private pages LspAgent.Page[]
local Log = {}
Log.__index = Log

local namespace = vim.api.nvim_create_namespace('lsp-agent.log')

---@return LspAgent.Log
function Log.new()
  -- A scratch buffer reads no modelines.
  local buffer = vim.api.nvim_create_buf(false, true)
  vim.bo[buffer].undolevels, vim.bo[buffer].modifiable = -1, false
  return setmetatable({ buffer = buffer, pages = {} }, Log)
end

--- In the window that the user is in, their cursor decides: it is not moved from a line that they are reading.
---@param window integer
---@return boolean
local function is_at_end(window)
  local has_focus = window == vim.api.nvim_get_current_win()
  local last = vim.fn.line('$', window)
  if has_focus then
    return vim.fn.line('.') == last and vim.fn.mode() == 'n'
  end
  return vim.fn.line('.', window) == last or vim.fn.line('w$', window) == last
end

--- Replaces the lines from a row on, leaving alone those that are the same at either end.
---@private
---@param row integer
---@param lines string[]
function Log:replace(row, lines)
  local old, head, tail = vim.api.nvim_buf_get_lines(self.buffer, row, -1, true), 0, 0
  local most = math.min(#old, #lines)
  while tail < most and old[#old - tail] == lines[#lines - tail] do
    tail = tail + 1
  end
  while head < most - tail and old[head + 1] == lines[head + 1] do
    head = head + 1
  end
  vim.bo[self.buffer].modifiable = true
  vim.api.nvim_buf_set_lines(
    self.buffer,
    row + head,
    row + #old - tail,
    true,
    vim.list_slice(lines, head + 1, #lines - tail)
  )
  vim.bo[self.buffer].modifiable = false
end

---@param pages LspAgent.Page[]
---@param options? { still: boolean } No window follows the end.
function Log:show(pages, options)
  local first, row = 1, 0
  while pages[first] and pages[first] == self.pages[first] do
    first, row = first + 1, row + #pages[first].lines
  end
  if first > #pages and #pages == #self.pages then
    return
  end
  local following = options and options.still and {} or vim.tbl_filter(is_at_end, vim.fn.win_findbuf(self.buffer))
  local changed, lines = vim.list_slice(pages, first), {}
  for _, page in ipairs(changed) do
    vim.list_extend(lines, page.lines)
  end
  -- The last line stays empty, so that a cursor on it shows the whole of a long line above.
  table.insert(lines, '')
  vim.api.nvim_buf_clear_namespace(self.buffer, namespace, row, -1)
  self:replace(row, lines)
  for _, page in ipairs(changed) do
    for _, mark in ipairs(page.marks) do
      mark[3].strict = false
      vim.api.nvim_buf_set_extmark(self.buffer, namespace, row + mark[1], mark[2], mark[3])
    end
    row = row + #page.lines
  end
  self.pages = pages
  self:scroll_to_end(following)
end

---@param windows? integer[] By default, all that show it.
function Log:scroll_to_end(windows)
  for _, window in ipairs(windows or vim.fn.win_findbuf(self.buffer)) do
    -- Scrolled down from the top, so that the window is still full after the text has shrunk.
    vim.api.nvim_win_call(window, function()
      vim.fn.winrestview({ topline = 1, skipcol = 0 })
    end)
    vim.api.nvim_win_set_cursor(window, { vim.api.nvim_buf_line_count(self.buffer), 0 })
  end
end

---@class LspAgent.FoundTarget: LspAgent.Target
---@field first_line? integer Of its page.

---@return LspAgent.FoundTarget target What is under the cursor.
function Log:target()
  local line, first_line = vim.fn.line('.'), 1
  for _, page in ipairs(self.pages) do
    if line < first_line + #page.lines then
      return vim.tbl_extend(
        'keep',
        page.targets[line - first_line + 1] or {},
        { block = page.block, first_line = first_line }
      )
    end
    first_line = first_line + #page.lines
  end
  return {}
end

return Log
