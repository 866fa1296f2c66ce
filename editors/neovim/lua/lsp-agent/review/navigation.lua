--- Go from hunk to hunk across files, and see a file beside its original.
local marks = require('lsp-agent.review.marks')
local message = require('lsp-agent.message')
local server = require('lsp-agent.server')
local windows = require('lsp-agent.chat.windows')

local M = {}

---@param project LspAgent.Project
---@param step 1|-1
local function jump(project, step)
  local places = {}
  for uri, file in vim.spairs(project.review) do
    local rows = marks.rows(file)
    for _, hunk in ipairs(file.hunks) do
      table.insert(places, { uri = uri, line = rows[hunk.id] + 1, id = hunk.id, number = #places + 1 })
    end
  end
  if #places == 0 then
    return message.warn('There is nothing to review.')
  end
  windows.enter_code()
  local uri, line, here = vim.uri_from_bufnr(0), vim.fn.line('.'), marks.under_cursor()
  local ordered = step == 1 and places or vim.iter(places):rev():totable()
  local place = vim.iter(ordered):find(function(each)
    if each.uri ~= uri then
      return (each.uri > uri) == (step == 1)
    end
    return each.id ~= (here and here.id) and (each.line - line) * step > 0
  end) or ordered[1]
  windows.visit(vim.uri_to_fname(place.uri), place.line)
  marks.show_top(vim.api.nvim_get_current_buf())
  message.show(('Hunk %d of %d'):format(place.number, #places))
end

---@param project LspAgent.Project
function M.next(project)
  jump(project, 1)
end

---@param project LspAgent.Project
function M.previous(project)
  jump(project, -1)
end

--- In a tab of its own, so that closing it leaves the user's windows as they were.
---@param project LspAgent.Project
function M.compare(project)
  local buffer, uri = vim.api.nvim_get_current_buf(), vim.uri_from_bufnr(0)
  if not project.review[uri] then
    return message.warn('This file has no hunks.')
  end
  server.request(project, 'agent/review/original', { uri = uri }, function(result)
    local original = vim.api.nvim_create_buf(false, true)
    vim.api.nvim_buf_set_lines(original, 0, -1, true, vim.split(result.text:gsub('\r?\n$', ''), '\r?\n'))
    local options = vim.bo[original]
    options.bufhidden, options.modifiable, options.filetype = 'wipe', false, vim.bo[buffer].filetype
    vim.keymap.set('n', 'q', '<Cmd>tabclose<CR>', { buffer = original, desc = 'Close the comparison' })
    vim.cmd(('tab sbuffer %d | diffthis | leftabove vertical sbuffer %d | diffthis'):format(buffer, original))
    vim.wo[0][0].statusline = ' Before the agent’s changes (q closes)'
  end)
end

return M
