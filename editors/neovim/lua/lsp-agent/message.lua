--- Messages of one line. A longer one would bring up the hit-enter prompt, which eats the user's next key.
local M = {}

---@param text string
---@param width integer
---@return string line The text on one line, cut to that many cells.
function M.fit(text, width)
  local line = vim.trim((text:sub(1, 4000):gsub('[%s%c]+', ' ')))
  if vim.fn.strdisplaywidth(line) <= width then
    return line
  end
  return vim.fn.matchstr(line, ([[^.*\%%<%dv]]):format(math.max(width, 1) + 1)) .. '…'
end

---@param count integer
---@param noun string
---@return string
function M.count(count, noun)
  return ('%d %s%s'):format(count, noun, count == 1 and '' or 's')
end

--- Outside Normal mode the line belongs to `-- INSERT --` and the like, so the last message waits for it.
---@param text string
---@param level? integer
function M.show(text, level)
  local group = vim.api.nvim_create_augroup('lsp-agent.message', {})
  if vim.fn.mode() == 'n' then
    return vim.notify(M.fit('lsp-agent: ' .. text, vim.v.echospace - 1), level)
  end
  local retry = vim.schedule_wrap(function()
    M.show(text, level)
  end)
  vim.api.nvim_create_autocmd('ModeChanged', { group = group, pattern = '*:n', once = true, callback = retry })
end

--- For the answer to a command, where there is nothing to do.
---@param text string
function M.warn(text)
  M.show(text, vim.log.levels.WARN)
end

return M
