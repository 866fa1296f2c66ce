--- Hints that name the user's own keys where they have mapped some, and the command otherwise.
local M = {}

---@param subcommands string[]
---@return string
function M.hint(subcommands)
  local mapped = {}
  for _, mapping in ipairs(vim.api.nvim_get_keymap('n')) do
    mapped[mapping.rhs or ''] = mapping.lhs
  end
  local keyed, typed = {}, {}
  for _, name in ipairs(subcommands) do
    local key = mapped[('<Plug>(lsp-agent-%s)'):format(name)]
    table.insert(key and keyed or typed, key and ('%s %s'):format(key:gsub(' ', '<Space>'), name) or name)
  end
  table.insert(keyed, typed[1] and ':LspAgent ' .. table.concat(typed, '|'))
  return table.concat(keyed, ' · ')
end

return M
