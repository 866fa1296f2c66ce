--- How each block of the transcript looks.
local Page = require('lsp-agent.draw.page')
local card = require('lsp-agent.draw.card')
local diff = require('lsp-agent.draw.diff')
local fixing = require('lsp-agent.fixing')
local keys = require('lsp-agent.draw.keys')
local markdown = require('lsp-agent.draw.markdown')
local message = require('lsp-agent.message')

local M = {}

local GAP = Page.new():line({})
local FOLDED_DIFF_LINES, FOLDED_OUTPUT_LINES = 12, 3
local SIGNS = {
  running = { '○', 'LspAgentAccent' },
  done = { '✓', 'LspAgentOk' },
  failed = { '✗', 'LspAgentError' },
  clean = { '✓', 'LspAgentOk' },
  errors = { '✗', 'LspAgentError' },
  pending = { '○', 'LspAgentDim' },
  unavailable = { '!', 'LspAgentWarning' },
  in_progress = { '●', 'LspAgentAccent' },
  completed = { '✓', 'LspAgentOk' },
}
--- Neighbours of these kinds have no empty line between them.
local STEPS = { tool = true, reasoning = true, check = true }

---@param page LspAgent.Page
---@param count integer
local function more(page, count)
  if count > 0 then
    page:line({ { '… ' .. message.count(count, 'more line'), 'LspAgentDim' } })
  end
end

---@param page LspAgent.Page
---@param lines string[]
---@param first integer
---@param last integer
local function excerpt(page, lines, first, last)
  more(page, first - 1)
  for _, line in ipairs(vim.list_slice(lines, math.max(first, 1), last)) do
    page:line({ { line, 'LspAgentDim' } })
  end
  more(page, #lines - last)
end

---@param block LspAgent.Block
---@param root string
---@return [string, string?][]
local function tool_heading(block, root)
  local names, added, removed = {}, 0, 0
  for uri, file in vim.spairs(block.files) do
    table.insert(names, vim.fs.relpath(root, vim.uri_to_fname(uri)) or vim.uri_to_fname(uri))
    added, removed = added + file.added, removed + file.removed
  end
  local sub_agent = { block.sub_agent or '', 'LspAgentDim' }
  local verb, subject = block.text:match('^(%S*)%s*(.*)')
  if #names == 0 then
    return { sub_agent, { verb, 'LspAgentStrong' }, { ' ' .. subject } }
  end
  local counts = { { ' +' .. added, 'Added' }, { ' -' .. removed, 'Removed' } }
  return vim.list_extend({ sub_agent, { 'edit', 'LspAgentStrong' }, { ' ' .. table.concat(names, ', ') } }, counts)
end

---@type table<string, fun(page: LspAgent.Page, block: LspAgent.Block, root: string)>
local draw = {}

function draw.user(page, block)
  page:text(block.text, nil, { sign = { '❯', 'LspAgentAccent' }, background = 'LspAgentUser' })
end

function draw.text(page, block)
  markdown.add(page, block.text)
end

function draw.reasoning(page, block)
  page.block = block
  local heading = block.open and 'Thinking' or message.fit(block.text, 44)
  page:line({ { heading, 'LspAgentDim' } }, { sign = { block.open and '▾' or '▸', 'LspAgentDim' } })
  if block.open then
    page:text(block.text, 'LspAgentDim')
  end
end

function draw.tool(page, block, root)
  page.block = block
  page:line(tool_heading(block, root), { sign = SIGNS[block.state] })
  local output = (block.output or '') ~= '' and Page.split(block.output) or {}
  if (block.diff or '') ~= '' and block.tool ~= 'bash' then
    more(page, diff.add(page, block.diff, not block.open and FOLDED_DIFF_LINES or nil))
  elseif block.open then
    excerpt(page, output, 1, #output)
  elseif block.tool == 'bash' then
    excerpt(page, output, #output - FOLDED_OUTPUT_LINES + 1, #output)
  elseif block.state == 'failed' then
    excerpt(page, output, 1, FOLDED_OUTPUT_LINES)
  end
end

function draw.check(page, block)
  page.block = block
  local lines = Page.split(block.text)
  page:line({ { 'check', 'LspAgentStrong' }, { ' ' .. table.remove(lines, 1) } }, { sign = SIGNS[block.state] })
  excerpt(page, lines, 1, block.open and #lines or FOLDED_OUTPUT_LINES)
end

function draw.todos(page, block)
  for _, todo in ipairs(block.todos) do
    local group = todo.status == 'in_progress' and 'LspAgentStrong'
      or todo.status == 'completed' and 'LspAgentDim'
      or nil
    page:line({ { todo.content, group } }, { sign = SIGNS[todo.status] })
  end
end

function draw.summary(page, block)
  page:text('Changed ' .. block.text, nil, { sign = { '±', 'LspAgentAccent' } })
  page:text(keys.hint({ 'next', 'hunks', 'undo' }), 'LspAgentDim')
end

--- A command's answer is plain text, which may start with a diff.
function draw.info(page, block)
  local _, changes, rest = (block.text .. '\n'):match('^(```+)diff\n(.-)\n%1\n(.*)')
  if changes then
    diff.add(page, changes)
  end
  if rest ~= '' then
    page:text(rest or block.text, 'LspAgentDim')
  end
end

function draw.warning(page, block)
  page:text(block.text, 'LspAgentWarning', { sign = SIGNS.unavailable })
end

function draw.error(page, block)
  page:text(block.text, 'LspAgentError', { sign = SIGNS.failed })
end

---@param project LspAgent.Project
---@return LspAgent.Page
local function welcome(project)
  local page = Page.new():text('Ask about this project, or say what to change.'):line({})
  for _, tip in ipairs({
    { '@', 'mention a file, a symbol or @diagnostics' },
    { '/', 'run a command, such as /mode or /undo' },
    { 'CTRL-J', 'start a new line' },
    { 'g?', 'see all keys' },
  }) do
    page:line({ { ('%-8s'):format(tip[1]), 'LspAgentAccent' }, { tip[2], 'LspAgentDim' } })
  end
  if not fixing.chosen() then
    page:line({}):text('To fix errors as you save, run\n:LspAgent fix-on-save', 'LspAgentDim')
  end
  if project.status.problem then
    page:line({}):text(project.status.problem, 'LspAgentError', { sign = SIGNS.failed })
  end
  return page
end

--- A block that has not changed gives the very same page as before.
---@param project LspAgent.Project
---@return LspAgent.Page[]
function M.pages(project)
  local transcript, question, pages, previous = project.transcript, project.question, {}, nil
  for _, block in ipairs(vim.list_extend(vim.list_slice(transcript.blocks), { transcript.todos })) do
    if not block.page then
      block.page = Page.new()
      draw[block.kind](block.page, block, project.root)
    end
    if previous and not (STEPS[block.kind] and STEPS[previous]) then
      table.insert(pages, GAP)
    end
    table.insert(pages, block.page)
    previous = block.kind
  end
  for _, text in ipairs(transcript.queued) do
    vim.list_extend(
      pages,
      { GAP, Page.new():text(text .. ' (queued)', 'LspAgentDim', { sign = { '❯', 'LspAgentDim' } }) }
    )
  end
  if question then
    question.pages = question.pages or { GAP, card.detail(question), card.choices(question) }
    vim.list_extend(pages, question.pages)
  end
  return pages[1] and pages or { welcome(project) }
end

return M
