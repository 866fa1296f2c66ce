--- Markdown on a page. The text stays as it was written, so a yank gives the source.
local Page = require('lsp-agent.draw.page')
local syntax = require('lsp-agent.draw.syntax')

local M = {}

---@param page LspAgent.Page
---@param lines string[]
---@param filetype? string
function M.code(page, lines, filetype)
  for _, line in ipairs(lines) do
    page:line({ { line } }, { background = 'LspAgentCode' })
  end
  local spans = filetype ~= 'markdown' and syntax.spans(lines, filetype) or {}
  page:colour(#lines, spans)
end

---@param page LspAgent.Page
---@param lines string[]
local function prose(page, lines)
  for _, line in ipairs(lines) do
    page:line({ { line } })
    local hashes, indent = line:match('^#+ '), line:match('^(%s*)[-*] ')
    if hashes then
      page:colour(1, { { row = 0, start = 0, stop = #hashes, group = 'LspAgentDim', conceal = '' } })
    elseif indent then
      page:colour(1, { { row = 0, start = #indent, stop = #indent + 1, group = 'LspAgentDim', conceal = '•' } })
    end
  end
  page:colour(#lines, syntax.spans(lines, 'markdown'))
end

---@param page LspAgent.Page
---@param line string
---@param fence string
local function fence_line(page, line, fence)
  page:line({ { line, 'LspAgentDim' } }, { background = 'LspAgentCode' })
  local start = #line:match('^%s*')
  page:colour(1, { { row = 0, start = start, stop = start + #fence, group = 'LspAgentDim', conceal = '' } })
end

--- Each paragraph and each block of code is coloured by itself, so streaming costs no more than the last of them.
---@param page LspAgent.Page
---@param text string
function M.add(page, text)
  local lines, fence, filetype = {}, nil, nil
  local function flush()
    if fence then
      M.code(page, lines, filetype)
    else
      prose(page, lines)
    end
    lines = {}
  end
  for _, line in ipairs(Page.split((text:gsub('^%s*\n', '')))) do
    local marker, info = line:match('^%s*(```+)%s*([^`]*)$')
    if not marker then
      marker, info = line:match('^%s*(~~~+)%s*(.*)$')
    end
    if marker and (not fence or (info == '' and vim.startswith(marker, fence))) then
      flush()
      fence_line(page, line, marker)
      fence, filetype = not fence and marker or nil, syntax.filetype(info:match('%S*'):lower())
    else
      if not fence and lines[#lines] == '' and line:match('^%S') then
        flush()
      end
      table.insert(lines, line)
    end
  end
  flush()
end

return M
