-- Plays the user in a real Neovim: asks for a change, types without a pause until the answer is shown, and
-- writes down what the editor then holds. The scenario comes as JSON in $SCENARIO.
local scenario = vim.json.decode(vim.env.SCENARIO)
local seen = { typed = '', progress = {}, questions = {} }

vim.lsp.config('lsp-agent', { init_options = { mode = scenario.mode } })

vim.ui.select = function(choices, options, choose)
  table.insert(seen.questions, options.prompt)
  choose(choices[1])
end

vim.api.nvim_create_autocmd('LspProgress', {
  callback = function(event)
    table.insert(seen.progress, event.data.params.value.message)
  end,
})

local keyboard = assert(vim.uv.new_timer())

local function finish()
  seen.lines = vim.api.nvim_buf_get_lines(0, 0, -1, true)
  seen.buffers = #vim.fn.getbufinfo({ buflisted = 1 })
  vim.fn.writefile({ vim.json.encode(seen) }, scenario.report)
  vim.cmd(scenario.afterwards or '')
  vim.cmd('qall!')
end

vim.api.nvim_create_user_command('Finish', finish, {})

vim.lsp.handlers['window/showMessage'] = function(_, params)
  keyboard:stop()
  seen.message = params.message
  vim.api.nvim_input('<Esc>:Finish<CR>')
end

vim.api.nvim_create_autocmd('LspAttach', {
  once = true,
  callback = function()
    vim.api.nvim_input(scenario.keys and (scenario.keys .. '<Esc>:Ask Go.<CR>gi') or ':Ask Go.<CR>')
    if scenario.keep_typing then
      local keys = { 'a', 'é', '😀', ' ' }
      keyboard:start(40, 40, function()
        local key = keys[vim.str_utfindex(seen.typed, 'utf-32') % #keys + 1]
        seen.typed = seen.typed .. key
        vim.api.nvim_input(key)
      end)
    end
  end,
})
