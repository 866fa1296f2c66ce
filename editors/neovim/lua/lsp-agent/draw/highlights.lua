--- The highlight groups. Each is a default, taken from the colour scheme.
local M = {}

local LINKS = {
  LspAgentAccent = 'Function',
  LspAgentDim = 'Comment',
  LspAgentOk = 'DiagnosticOk',
  LspAgentWarning = 'DiagnosticWarn',
  LspAgentError = 'DiagnosticError',
}

--- A background that is mostly the editor's, so that syntax colours stay readable on it.
--- Each has the group whose colour is mixed in, how much of it, and a link for terminals with few colours.
---@type table<string, [string, number, string]>
local TINTS = {
  LspAgentAdded = { 'Added', 0.13, 'DiffAdd' },
  LspAgentAddedText = { 'Added', 0.3, 'DiffText' },
  LspAgentRemoved = { 'Removed', 0.15, 'DiffDelete' },
  LspAgentRemovedText = { 'Removed', 0.34, 'DiffDelete' },
  LspAgentUser = { 'Function', 0.12, 'CursorLine' },
  LspAgentCode = { 'Normal', 0.06, 'CursorLine' },
  LspAgentQuestion = { 'DiagnosticWarn', 0.14, 'Visual' },
}

---@param group string
---@return vim.api.keyset.get_hl_info
local function colours(group)
  return vim.api.nvim_get_hl(0, { name = group, link = false })
end

---@param colour integer
---@param background integer
---@param share number
---@return integer
local function mix(colour, background, share)
  local mixed = 0
  for _, place in ipairs({ 0x10000, 0x100, 1 }) do
    local front, back = math.floor(colour / place) % 256, math.floor(background / place) % 256
    mixed = mixed + math.floor(back + (front - back) * share) * place
  end
  return mixed
end

function M.define()
  for group, link in pairs(LINKS) do
    vim.api.nvim_set_hl(0, group, { link = link, default = true })
  end
  vim.api.nvim_set_hl(0, 'LspAgentStrong', { bold = true, default = true })
  vim.api.nvim_set_hl(
    0,
    'LspAgentBar',
    { fg = colours('Comment').fg, bg = colours('WinBarNC').bg, nocombine = true, default = true }
  )
  local background = colours('Normal').bg or (vim.o.background == 'dark' and 0x181818 or 0xffffff)
  for group, tint in pairs(TINTS) do
    local colour = vim.o.termguicolors and colours(tint[1]).fg
    local look = colour and { bg = mix(colour, background, tint[2]) } or { link = tint[3] }
    vim.api.nvim_set_hl(0, group, vim.tbl_extend('error', look, { default = true }))
  end
end

return M
