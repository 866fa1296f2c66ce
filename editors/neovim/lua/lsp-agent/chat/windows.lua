--- What the plugin's windows have in common, and finding a window that is not one of them.
local M = {}

local OPTIONS = {
  wrap = true,
  linebreak = true,
  breakindent = true,
  smoothscroll = true,
  showbreak = 'NONE',
  -- Keeps the marker of a partly scrolled line in the margin, where it covers no text.
  list = true,
  listchars = 'tab:  ,precedes:…',
  signcolumn = 'yes:1',
  foldenable = false,
  conceallevel = 2,
  concealcursor = 'nc',
  scrolloff = 0,
  fillchars = 'eob: ,lastline: ',
  winfixbuf = true,
}

--- Opens a window without entering it.
---@param buffer integer
---@param placement vim.api.keyset.win_config
---@param options? table<string, any>
---@return integer window
function M.open(buffer, placement, options)
  local window = vim.api.nvim_open_win(buffer, false, vim.tbl_extend('error', placement, { style = 'minimal' }))
  for name, value in pairs(vim.tbl_extend('force', OPTIONS, options or {})) do
    vim.wo[window][0][name] = value
  end
  return window
end

---@param buffer? integer
---@return integer? window In this tab.
function M.showing(buffer)
  local window = buffer and vim.fn.bufwinid(buffer) or -1
  return window ~= -1 and window or nil
end

---@return integer[] windows This tab's splits, but for the chat's.
function M.others()
  return vim.tbl_filter(function(window)
    return vim.api.nvim_win_get_config(window).relative == ''
      and not vim.b[vim.api.nvim_win_get_buf(window)].lsp_agent_root
  end, vim.api.nvim_tabpage_list_wins(0))
end

---@return integer? window The one in which the user last had a file.
local function code_window()
  local recent = { vim.api.nvim_get_current_win(), vim.fn.win_getid(vim.fn.winnr('#')) }
  local others = M.others()
  return vim.iter(vim.list_extend(recent, others)):find(function(each)
    return vim.list_contains(others, each) and vim.bo[vim.api.nvim_win_get_buf(each)].buftype == ''
  end) or others[1]
end

--- Shows a file under the code, in place of the last that was shown so. The cursor stays where it is.
---@param path string
function M.display(path)
  local buffer = vim.fn.bufadd(path)
  local earlier = vim.iter(M.others()):find(function(each)
    local shown = vim.bo[vim.api.nvim_win_get_buf(each)]
    local is_ours = vim.w[each].lsp_agent_displayed == vim.api.nvim_win_get_buf(each)
    return is_ours and not shown.modified and each ~= vim.api.nvim_get_current_win()
  end)
  vim.bo[buffer].buflisted = true
  local window = earlier or vim.api.nvim_open_win(buffer, false, { split = 'below', win = code_window() or -1 })
  vim.api.nvim_win_set_buf(window, buffer)
  vim.w[window].lsp_agent_displayed = buffer
end

--- Enters the window in which the user last had a file, or a new one.
function M.enter_code()
  local window = code_window()
  vim.cmd.stopinsert()
  if window then
    vim.api.nvim_set_current_win(window)
  else
    vim.cmd('topleft vnew')
  end
end

---@param path string
---@param line integer From 1.
function M.visit(path, line)
  M.enter_code()
  vim.cmd("normal! m'")
  local buffer = vim.fn.bufadd(path)
  vim.bo[buffer].buflisted = true
  vim.api.nvim_win_set_buf(0, buffer)
  vim.api.nvim_win_set_cursor(0, { math.min(math.max(line, 1), vim.api.nvim_buf_line_count(buffer)), 0 })
  vim.cmd('normal! ^zv')
end

return M
