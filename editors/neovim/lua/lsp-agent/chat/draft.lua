--- A buffer in which a message is written: Enter sends it, and `/` and `@` are completed as they are typed.
local server = require('lsp-agent.server')

local M = {}

local namespace = vim.api.nvim_create_namespace('lsp-agent.draft')
local MOST_COMPLETIONS = 24

---@param buffer integer
---@return string
function M.text(buffer)
  return table.concat(vim.api.nvim_buf_get_lines(buffer, 0, -1, true), '\n')
end

---@param buffer integer
---@param text string
function M.set_text(buffer, text)
  local lines = vim.split(text, '\n')
  vim.api.nvim_buf_set_lines(buffer, 0, -1, true, lines)
  vim.b[buffer].lsp_agent_untyped = vim.b[buffer].changedtick
  for _, window in ipairs(vim.fn.win_findbuf(buffer)) do
    vim.api.nvim_win_set_cursor(window, { #lines, #lines[#lines] })
  end
end

--- Shown while the draft is empty.
---@param buffer integer
---@param hint string
function M.set_hint(buffer, hint)
  vim.api.nvim_buf_clear_namespace(buffer, namespace, 0, -1)
  local shown = M.text(buffer) == '' and { { hint, 'LspAgentDim' } } or nil
  vim.api.nvim_buf_set_extmark(buffer, namespace, 0, 0, {
    virt_text = shown,
    virt_text_pos = 'overlay',
    right_gravity = false,
    sign_text = '❯',
    sign_hl_group = 'LspAgentAccent',
  })
end

---@return string all, string line
local function before_cursor()
  local row, column = unpack(vim.api.nvim_win_get_cursor(0))
  local lines = vim.api.nvim_buf_get_text(0, 0, 0, row - 1, column, {})
  return table.concat(lines, '\n'), lines[#lines]
end

---@return boolean
local function has_chosen()
  return vim.fn.pumvisible() == 1 and vim.fn.complete_info({ 'selected' }).selected >= 0
end

---@param project LspAgent.Project
---@param buffer integer
---@param commands boolean
local function complete_as_typed(project, buffer, commands)
  local asked
  local function offer(text, line, result)
    local unchanged = vim.api.nvim_get_current_buf() == buffer and vim.fn.mode() == 'i' and before_cursor() == text
    if unchanged and not has_chosen() then
      local typed = #text - vim.str_byteindex(text, 'utf-16', result.start, false)
      local items = vim.tbl_map(function(item)
        return { word = item.label, menu = item.detail, equal = 1 }
      end, vim.list_slice(result.items, 1, MOST_COMPLETIONS))
      vim.fn.complete(#line - typed + 1, items)
    end
  end
  vim.bo[buffer].completeopt = 'menuone,noselect'
  vim.api.nvim_create_autocmd({ 'TextChangedI', 'TextChangedP' }, {
    buffer = buffer,
    callback = function()
      local text, line = before_cursor()
      local wanted = (commands and text:match('^/[^\n]*$')) or line:match('@%S*$')
      local is_typed = vim.b.changedtick ~= vim.b.lsp_agent_untyped
      if wanted and is_typed and project.client and text ~= asked and not has_chosen() then
        server.request(project, 'agent/complete', { text = text }, function(result)
          offer(text, line, result)
        end, function() end)
      end
      asked = text
    end,
  })
end

---@class LspAgent.DraftOptions
---@field commands boolean Slash commands can be sent from it.
---@field on_send fun(text: string)

---@param project LspAgent.Project
---@param options LspAgent.DraftOptions
---@return integer buffer
function M.create(project, options)
  local buffer = vim.api.nvim_create_buf(false, true)
  vim.b[buffer].lsp_agent_root = project.root
  -- Completion plugins look at this, and their menu would cover ours.
  vim.b[buffer].completion = false
  complete_as_typed(project, buffer, options.commands)

  local function map(modes, key, action, description, expr)
    vim.keymap.set(modes, key, action, { buffer = buffer, desc = description, expr = expr })
  end
  local function in_menu(keys, otherwise)
    return function()
      return vim.fn.pumvisible() == 1 and keys or otherwise
    end
  end
  map({ 'n', 'i' }, '<Plug>(lsp-agent-send)', function()
    if M.text(buffer):match('%S') then
      options.on_send(M.text(buffer))
    end
  end, 'Send')
  map({ 'n', 'i' }, '<CR>', function()
    return has_chosen() and '<C-y> ' or in_menu('<C-e>', '')() .. '<Plug>(lsp-agent-send)'
  end, 'Send, or take the chosen completion', true)
  for _, key in ipairs({ '<C-j>', '<S-CR>', '<M-CR>' }) do
    map('i', key, '<C-j>', 'New line')
  end
  map('i', '<Tab>', in_menu('<C-n>', '<Tab>'), 'Next completion', true)
  map('i', '<S-Tab>', in_menu('<C-p>', '<S-Tab>'), 'Previous completion', true)
  return buffer
end

return M
