--- Fix on save: offered once, and the choice remembered. The fixing itself is the server's.
local config = require('lsp-agent.config')
local message = require('lsp-agent.message')

local M = {}

M.CHOICES = { 'apply', 'suggest', 'off' }
M.MEANINGS = {
  apply = 'fix new errors, as hunks to review',
  suggest = 'offer each fix as a code action',
  off = 'do nothing',
}

--- It exists once the offer has been made, and is empty until the user chooses.
---@return string
local function file()
  return vim.fs.joinpath(vim.fn.stdpath('state') --[[@as string]], 'lsp-agent-fix-on-save')
end

---@param choice? string
local function remember(choice)
  vim.fn.mkdir(vim.fs.dirname(file()), 'p')
  vim.fn.writefile({ choice }, file())
end

--- Nil leaves it to the server's own settings.
---@return string?
function M.chosen()
  local remembered = vim.fn.filereadable(file()) == 1 and vim.fn.readfile(file())[1]
  return config.get().settings.fix_on_save or (M.MEANINGS[remembered] and remembered or nil)
end

function M.offer_once()
  if not M.chosen() and vim.fn.filereadable(file()) == 0 and #vim.api.nvim_list_uis() > 0 and pcall(remember) then
    message.show('To fix errors as you save, run :LspAgent fix-on-save')
  end
end

---@param choice string
function M.choose(choice)
  if config.get().settings.fix_on_save then
    return message.warn('Your options set fix_on_save. Change it there.')
  end
  remember(choice)
  for _, client in ipairs(vim.lsp.get_clients({ name = 'lsp-agent' })) do
    client.settings = { ['lsp-agent'] = { fix_on_save = choice } }
    client:notify('workspace/didChangeConfiguration', { settings = client.settings })
  end
  message.show(('On saving: %s.'):format(M.MEANINGS[choice]))
end

return M
