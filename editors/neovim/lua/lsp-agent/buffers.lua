--- File buffers: edit, save and reload them for the agent, without ever raising one of Neovim's prompts.
local M = {}

--- Each buffer's file, as it was when Neovim last read or wrote it.
---@type table<integer, string>
local stamps = {}

---@param buffer integer
---@return string? path Nil unless it is a loaded buffer of a local file.
function M.path(buffer)
  if not vim.api.nvim_buf_is_loaded(buffer) or vim.bo[buffer].buftype ~= '' then
    return nil
  end
  local name = vim.api.nvim_buf_get_name(buffer)
  local is_file = name ~= '' and not name:match('^%a[%w+.-]+://') and vim.fn.isdirectory(name) == 0
  return is_file and vim.fs.normalize(name, { expand_env = false }) or nil
end

--- Unlike `vim.uri_to_bufnr`, this creates none.
---@param uri string
---@return integer?
function M.loaded(uri)
  local path = vim.fs.normalize(vim.uri_to_fname(uri), { expand_env = false })
  return vim.iter(vim.api.nvim_list_bufs()):find(function(buffer)
    return vim.api.nvim_buf_is_loaded(buffer) and M.path(buffer) == path
  end)
end

---@param buffer integer
---@return string
local function stamp(buffer)
  local status = vim.uv.fs_stat(vim.api.nvim_buf_get_name(buffer))
  return status and table.concat({ status.mtime.sec, status.mtime.nsec, status.size }, ' ') or ''
end

---@param buffer integer
---@param file string What was read or written, which `:write OTHER` makes another file.
function M.remember_file(buffer, file)
  if vim.fs.normalize(file, { expand_env = false }) == M.path(buffer) then
    stamps[buffer] = stamp(buffer)
  end
end

---@param buffer integer
---@return boolean
local function matches_file(buffer)
  local readable, lines = pcall(vim.fn.readfile, vim.api.nvim_buf_get_name(buffer))
  return readable and vim.deep_equal(lines, vim.api.nvim_buf_get_lines(buffer, 0, -1, true))
end

---@param buffer integer
---@param version integer
---@return boolean
function M.is_past(buffer, version)
  return vim.lsp.util.buf_versions[buffer] > version
end

--- Neovim's own handler prints a long line for an edit that typing has overtaken, and answers that it was applied.
---@param edit lsp.WorkspaceEdit
---@param encoding 'utf-8'|'utf-16'|'utf-32'
---@return lsp.ApplyWorkspaceEditResult
function M.apply(edit, encoding)
  for _, change in ipairs(edit.documentChanges or {}) do
    local document = change.textDocument
    local buffer = document and document.version and M.loaded(document.uri)
    if
      buffer and M.is_past(buffer, document.version --[[@as integer]])
    then
      return { applied = false }
    elseif document then
      document.version = document.version or 0
    end
  end
  local applied, failure = pcall(vim.lsp.util.apply_workspace_edit, edit, encoding)
  return { applied = applied, failureReason = failure }
end

--- Declines if the buffer holds typing, or if writing would lose what another program wrote.
---@param uri string
---@param version integer
---@return boolean saved
function M.save(uri, version)
  local buffer = M.loaded(uri)
  if not buffer or M.is_past(buffer, version) or vim.bo[buffer].readonly then
    return false
  end
  if stamps[buffer] ~= stamp(buffer) and not matches_file(buffer) then
    return false
  end
  -- No formatter may run and no final newline be added: the file gets the agent's edit and nothing else.
  local ignored, fixeol = vim.o.eventignore, vim.bo[buffer].fixeol
  vim.o.eventignore, vim.bo[buffer].fixeol = 'BufWritePre,' .. ignored, false
  local saved = pcall(vim.api.nvim_buf_call, buffer, function()
    vim.cmd('silent lockmarks write!')
  end)
  vim.o.eventignore, vim.bo[buffer].fixeol = ignored, fixeol
  return saved
end

--- For a buffer that was opened while its file did not exist, about which `:checktime` would ask.
---@param buffer integer
function M.read_restored(buffer)
  if stamps[buffer] == '' and stamp(buffer) ~= '' and not vim.bo[buffer].modified then
    vim.api.nvim_buf_call(buffer, function()
      vim.cmd('silent edit')
    end)
  end
end

--- Reloads the buffers whose files changed, unless that would lose text.
--- Not for use during a turn: a reload closes the document under an edit that is on its way.
---@param client vim.lsp.Client
function M.reload(client)
  for buffer in pairs(client.attached_buffers) do
    local now = M.path(buffer) and stamp(buffer) or ''
    if now ~= '' and now ~= stamps[buffer] and (not vim.bo[buffer].modified or matches_file(buffer)) then
      local agreeing = vim.api.nvim_create_autocmd('FileChangedShell', {
        buffer = buffer,
        command = "let v:fcs_choice = 'reload'",
      })
      vim.cmd(('silent! checktime %d'):format(buffer))
      vim.api.nvim_del_autocmd(agreeing)
    end
  end
end

return M
