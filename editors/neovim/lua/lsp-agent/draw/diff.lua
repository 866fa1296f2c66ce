--- A unified diff on a page: the signs go in the margin, and the code keeps its colours.
local syntax = require('lsp-agent.draw.syntax')

local M = {}

local LOOKS = {
  ['+'] = { sign = { '+', 'Added' }, background = 'LspAgentAdded' },
  ['-'] = { sign = { '-', 'Removed' }, background = 'LspAgentRemoved' },
  [' '] = { background = 'LspAgentCode' },
}

--- Lines are told from headers by a hunk's counts, as removing `-- a/b` looks just like the start of a file.
---@param page LspAgent.Page
---@param diff string
---@param most? integer Show only changed lines, and at most this many.
---@return integer left How many were not shown.
function M.add(page, diff, most)
  local lines, limit = vim.split(diff:gsub('\n$', ''), '\r?\n'), #page.lines + (most or math.huge)
  local file, number, old_left, new_left, code = '', 0, 0, 0, {}
  local function colour()
    local filetype = vim.filetype.match({ filename = file, contents = code })
    page:colour(#code, #code > 0 and filetype ~= 'markdown' and syntax.spans(code, filetype) or {})
    code = {}
  end
  for index, line in ipairs(lines) do
    local kind = line:sub(1, 1)
    if #page.lines >= limit then
      colour()
      return #lines - index + 1
    elseif old_left + new_left > 0 and LOOKS[kind] then
      if kind ~= ' ' or not most then
        page:line(
          { { line:sub(2) } },
          vim.tbl_extend('error', LOOKS[kind], { target = { file = file, line = number } })
        )
        table.insert(code, line:sub(2))
      end
      old_left, new_left = old_left - (kind == '+' and 0 or 1), new_left - (kind == '-' and 0 or 1)
      number = number + (kind == '-' and 0 or 1)
    else
      colour()
      local old_count, start, new_count = line:match('^@@ %-%d+,?(%d*) %+(%d+),?(%d*) @@')
      if start then
        number, old_left, new_left = tonumber(start) or 1, tonumber(old_count) or 1, tonumber(new_count) or 1
        local place = ('%s:%d'):format(file, math.max(number, 1))
        page:line(
          { { place, 'LspAgentDim' } },
          { background = 'LspAgentCode', target = { file = file, line = number } }
        )
      elseif line:match('^%-%-%- ') or line:match('^%+%+%+ ') then
        file = line:match('^... [ab]/(.*)') or file
        local fate = line == '+++ /dev/null' and 'Deletes ' or lines[index - 1] == '--- /dev/null' and 'Creates '
        if fate then
          page:line({ { fate .. file, 'LspAgentStrong' } }, { background = 'LspAgentCode' })
        end
      else
        page:line({ { line, 'LspAgentDim' } })
      end
    end
  end
  colour()
  return 0
end

return M
