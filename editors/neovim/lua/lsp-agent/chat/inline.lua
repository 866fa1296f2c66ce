--- Work on some lines from where they are: a one-line prompt beside them, and the code actions.
local buffers = require('lsp-agent.buffers')
local conversation = require('lsp-agent.chat.conversation')
local diagnostics = require('lsp-agent.diagnostics')
local draft = require('lsp-agent.chat.draft')
local message = require('lsp-agent.message')
local progress = require('lsp-agent.draw.progress')
local windows = require('lsp-agent.chat.windows')

local M = {}

local namespace = vim.api.nvim_create_namespace('lsp-agent.selection')
local MOST_COLUMNS, MOST_ROWS = 72, 6

---@class LspAgent.Lines
---@field first integer From 1.
---@field last integer Inclusive.
---@field selected boolean If not, they are the cursor's line, and the server takes the declaration around it.

--- Asks for some words in a small window at a line of the current one.
---@param project LspAgent.Project
---@param options { title: string, hint: string, line: integer, on_close?: fun() }
---@param on_words fun(words: string)
function M.prompt(project, options, on_words)
  local origin, window = vim.api.nvim_get_current_win(), -1
  local function close()
    vim.cmd.stopinsert()
    -- Insert mode must have ended first, or ending it would move the cursor in the file.
    vim.schedule(function()
      if vim.api.nvim_win_is_valid(window) then
        vim.api.nvim_win_close(window, true)
      end
    end)
  end
  local buffer = draft.create(project, {
    commands = false,
    on_send = function(words)
      on_words(words)
      close()
    end,
  })
  vim.bo[buffer].bufhidden, vim.bo[buffer].filetype = 'wipe', 'lsp-agent-draft'
  local line = math.max(options.line, vim.fn.line('w0'))
  local has_room_above = line - vim.fn.line('w0') >= 3
  window = windows.open(buffer, {
    relative = 'win',
    bufpos = { line - 1, 0 },
    anchor = has_room_above and 'SW' or 'NW',
    width = math.max(math.min(MOST_COLUMNS, vim.api.nvim_win_get_width(origin) - 8), 20),
    height = 1,
    border = 'rounded',
    title = (' %s '):format(options.title),
  }, { conceallevel = 0, winhighlight = 'NormalFloat:Normal,FloatBorder:LspAgentAccent,FloatTitle:LspAgentAccent' })
  draft.set_hint(buffer, options.hint)
  vim.api.nvim_create_autocmd({ 'TextChanged', 'TextChangedI' }, {
    buffer = buffer,
    callback = function()
      draft.set_hint(buffer, options.hint)
      vim.api.nvim_win_set_height(window, math.min(vim.api.nvim_win_text_height(window, {}).all, MOST_ROWS))
    end,
  })
  vim.api.nvim_create_autocmd('WinLeave', { buffer = buffer, callback = close })
  vim.api.nvim_create_autocmd('BufWipeout', { buffer = buffer, callback = options.on_close or function() end })
  vim.keymap.set('n', '<Esc>', close, { buffer = buffer, desc = 'Close' })
  vim.keymap.set({ 'n', 'i' }, '<C-c>', close, { buffer = buffer, desc = 'Close' })
  vim.api.nvim_set_current_win(window)
  vim.cmd.startinsert()
end

---@param project LspAgent.Project
---@param buffer integer
---@param lines LspAgent.Lines
---@param request { action?: string, instruction?: string }
local function run(project, buffer, lines, request)
  progress.anchor(buffer, lines.first)
  local stop = lines.selected and lines.last or lines.first - 1
  local params = vim.tbl_extend('error', request, {
    textDocument = { uri = vim.uri_from_bufnr(buffer) },
    range = { start = { line = lines.first - 1, character = 0 }, ['end'] = { line = stop, character = 0 } },
    diagnostics = diagnostics.of_buffer(project, buffer),
  })
  conversation.start_turn(project, 'agent/codeAction', params, assert(request.instruction or request.action))
end

---@param project LspAgent.Project
---@return boolean
local function in_a_file(project)
  local path = buffers.path(0)
  if not (path and vim.fs.relpath(project.root, path)) then
    message.warn('This buffer is not a file of the project.')
    return false
  end
  return true
end

---@param project LspAgent.Project
---@param lines LspAgent.Lines
---@param instruction string Empty to be asked.
function M.edit(project, lines, instruction)
  local buffer = vim.api.nvim_get_current_buf()
  if not in_a_file(project) then
    return
  elseif instruction ~= '' then
    return run(project, buffer, lines, { instruction = instruction })
  end
  -- A mark, as the agent may move the lines while the user is writing.
  local mark = vim.api.nvim_buf_set_extmark(buffer, namespace, lines.first - 1, 0, {
    end_row = lines.last,
    hl_group = 'Visual',
    hl_eol = true,
  })
  M.prompt(project, {
    title = lines.last > lines.first and ('Edit lines %d-%d'):format(lines.first, lines.last) or 'Edit here',
    hint = 'Say what to change. @ mentions',
    line = lines.first,
    on_close = function()
      vim.api.nvim_buf_del_extmark(buffer, namespace, mark)
    end,
  }, function(words)
    local row, _, details = unpack(vim.api.nvim_buf_get_extmark_by_id(buffer, namespace, mark, { details = true }))
    local last = math.max(details and details.end_row or 0, row + 1)
    run(project, buffer, { first = row + 1, last = last, selected = lines.selected }, { instruction = words })
  end)
end

---@param project LspAgent.Project
---@param lines LspAgent.Lines
---@param name string Empty for Neovim's menu of the agent's actions.
function M.action(project, lines, name)
  if not in_a_file(project) then
    return
  elseif name ~= '' then
    return run(project, vim.api.nvim_get_current_buf(), lines, { action = name })
  end
  vim.lsp.buf.code_action({
    range = lines.selected and { start = { lines.first, 0 }, ['end'] = { lines.last, #vim.fn.getline(lines.last) } }
      or nil,
    filter = function(action)
      local command = vim.tbl_get(action, 'command', 'command') or ''
      return vim.startswith(command, 'lsp-agent.') and command ~= 'lsp-agent.run'
    end,
  })
end

return M
