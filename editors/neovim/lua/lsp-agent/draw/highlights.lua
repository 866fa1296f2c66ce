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
--- Each mixes in a share of one group's colour. `dark` and `light` are for terminals of 256 colours.
---@type table<string, { of: string, share: number, dark: integer, light: integer }>
local TINTS = {
  LspAgentAdded = { of = 'Added', share = 0.13, dark = 22, light = 194 },
  LspAgentAddedText = { of = 'Added', share = 0.3, dark = 28, light = 157 },
  LspAgentRemoved = { of = 'Removed', share = 0.15, dark = 52, light = 224 },
  LspAgentRemovedText = { of = 'Removed', share = 0.34, dark = 88, light = 217 },
  LspAgentUser = { of = 'Function', share = 0.12, dark = 237, light = 253 },
  LspAgentCode = { of = 'Normal', share = 0.06, dark = 235, light = 255 },
  LspAgentQuestion = { of = 'DiagnosticWarn', share = 0.14, dark = 58, light = 230 },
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
    local mixed = mix(colours(tint.of).fg or 0x808080, background, tint.share)
    vim.api.nvim_set_hl(0, group, { bg = mixed, ctermbg = tint[vim.o.background], default = true })
  end
end

return M
