if vim.g.loaded_lsp_agent then
  return
end
vim.g.loaded_lsp_agent = true
if vim.fn.has('nvim-0.11') == 0 then
  return vim.notify('lsp-agent needs Neovim 0.11 or later.', vim.log.levels.WARN)
end

vim.api.nvim_create_user_command('LspAgent', function(input)
  require('lsp-agent.commands').run(input)
end, {
  desc = 'Talk to the coding agent, and review its changes',
  nargs = '*',
  range = true,
  complete = function(_, line, column)
    return require('lsp-agent.commands').complete(line:sub(1, column))
  end,
})

-- stylua: ignore
local mapped = {
  'chat', 'toggle', 'edit', 'action', 'cancel', 'undo', 'redo', 'new', 'sessions', 'mode', 'model',
  'allow', 'deny', 'answer', 'next', 'prev', 'hunks', 'diff', 'comment',
  'accept', 'accept file', 'accept turn', 'accept all', 'reject', 'reject file', 'reject turn', 'reject all',
}
for _, command in ipairs(mapped) do
  local plug, options = ('<Plug>(lsp-agent-%s)'):format(command:gsub(' ', '-')), { desc = 'LspAgent ' .. command }
  vim.keymap.set('n', plug, ('<Cmd>LspAgent %s<CR>'):format(command), options)
  if command == 'chat' or command == 'edit' or command == 'action' then
    vim.keymap.set('x', plug, ("<Esc><Cmd>'<,'>LspAgent %s<CR>"):format(command), options)
  end
end

-- Scheduled, so that the user's own settings and language servers come first, however this file was loaded.
local attach = vim.schedule_wrap(function(buffer)
  require('lsp-agent.projects').notice(buffer)
end)
vim.api.nvim_create_autocmd({ 'BufReadPost', 'BufNewFile', 'BufFilePost', 'BufWritePost' }, {
  group = vim.api.nvim_create_augroup('lsp-agent', {}),
  callback = function(event)
    if event.event ~= 'BufFilePost' then
      require('lsp-agent.buffers').remember_file(event.buf, event.match)
    end
    attach(event.buf)
  end,
})
vim.iter(vim.api.nvim_list_bufs()):each(attach)
