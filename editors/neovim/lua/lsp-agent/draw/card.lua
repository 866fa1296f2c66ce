--- A question as a page. The options come last, under the question, so the two are seen together however long the rest.
local Page = require('lsp-agent.draw.page')
local diff = require('lsp-agent.draw.diff')
local markdown = require('lsp-agent.draw.markdown')

local M = {}

---@param question LspAgent.Question
---@return boolean
local function is_edit(question)
  return question.kind == 'permission' and question.tool ~= 'bash' and vim.startswith(question.detail, '--- ')
end

--- The diff, the command or the plan. Only a plan is Markdown: nothing may be hidden in what is to run.
---@param question LspAgent.Question
---@return LspAgent.Page
function M.detail(question)
  local page, detail = Page.new(), question.detail or ''
  if detail == '' then
    return page
  elseif question.kind == 'plan' then
    markdown.add(page, detail)
  elseif is_edit(question) then
    diff.add(page, detail)
  else
    markdown.code(page, vim.split(detail:gsub('\n$', ''), '\n'), question.tool == 'bash' and 'sh' or nil)
  end
  return page
end

---@param question LspAgent.Question
---@return LspAgent.Page
function M.choices(question)
  local page, title = Page.new(), question.title
  if is_edit(question) then
    local names = vim.iter(question.uris):map(function(uri)
      return vim.fn.fnamemodify(vim.uri_to_fname(uri), ':~:.')
    end)
    title = ('Allow this change to %s?'):format(names:join(', '))
  elseif question.kind == 'permission' then
    title = question.tool == 'bash' and 'Run this command?' or ('Allow %s?'):format(title)
  end
  page:text(title, 'LspAgentStrong', { sign = { '?', 'LspAgentWarning' }, background = 'LspAgentQuestion' })
  if (question.reason or '') ~= '' then
    page:text((question.reason:gsub('^%l', string.upper)), nil, { background = 'LspAgentQuestion' })
  end
  for number, option in ipairs(question.options) do
    local look = { background = 'LspAgentQuestion', target = { option = option.id } }
    page:line({ { number .. ' ', 'LspAgentWarning' }, { option.label } }, look)
  end
  return page
end

return M
