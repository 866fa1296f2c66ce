--- A quickfix list of a project's hunks, which is kept up to date.
local message = require('lsp-agent.message')
local windows = require('lsp-agent.chat.windows')

local M = {}

---@type table<string, integer> The list's id, by root.
local lists = {}

---@param project LspAgent.Project
---@return vim.quickfix.entry[]
local function entries(project)
  local items = {}
  for uri, file in vim.spairs(project.review) do
    for _, hunk in ipairs(file.hunks) do
      local about = file.state ~= 'changed' and file.state or hunk.removed[1] and 'was: ' .. hunk.removed[1] or 'added'
      local text = ('+%d -%d %s'):format(hunk.count, #hunk.removed, message.fit(about, 100))
      table.insert(items, { filename = vim.uri_to_fname(uri), lnum = hunk.line + 1, text = text })
    end
  end
  return items
end

---@param project LspAgent.Project
function M.update(project)
  local list = lists[project.root] and vim.fn.getqflist({ id = lists[project.root], idx = 0 })
  if list and list.id ~= 0 then
    vim.fn.setqflist({}, 'r', { id = list.id, items = entries(project), idx = math.max(list.idx, 1) })
  end
end

---@param project LspAgent.Project
function M.open(project)
  if next(project.review) == nil then
    return message.warn('There is nothing to review.')
  end
  local is_current = vim.fn.getqflist({ id = 0 }).id == lists[project.root]
  vim.fn.setqflist({}, is_current and 'r' or ' ', { title = 'lsp-agent hunks', items = entries(project) })
  lists[project.root] = vim.fn.getqflist({ id = 0 }).id
  windows.enter_code()
  vim.cmd('belowright copen')
end

return M
