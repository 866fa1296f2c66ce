--- What the user's own language servers and linters report, for the agent to read.
local M = {}

---@param project LspAgent.Project
---@param diagnostic vim.Diagnostic
---@return boolean
local function is_ours(project, diagnostic)
  local name = vim.diagnostic.get_namespace(diagnostic.namespace).name
  return project.client ~= nil and (name .. '.'):find(('lsp-agent.%d.'):format(project.client.id), 1, true) ~= nil
end

--- Columns are bytes: the server takes the first encoding that Neovim offers, which is UTF-8.
---@param project LspAgent.Project
---@param buffer integer
---@return lsp.Diagnostic[]
function M.of_buffer(project, buffer)
  local found = {}
  for _, each in ipairs(vim.diagnostic.get(buffer)) do
    if not is_ours(project, each) then
      local start, finish =
        { line = each.lnum, character = each.col }, { line = each.end_lnum, character = each.end_col }
      table.insert(found, {
        range = { start = start, ['end'] = finish },
        severity = each.severity,
        message = each.message,
        source = each.source,
        code = each.code,
      })
    end
  end
  return found
end

---@param project LspAgent.Project
---@return { uri: string, diagnostics: lsp.Diagnostic[] }[]
function M.of_project(project)
  local files = {}
  for buffer in pairs(project.client and project.client.attached_buffers or {}) do
    local diagnostics = M.of_buffer(project, buffer)
    if #diagnostics > 0 then
      table.insert(files, { uri = vim.uri_from_bufnr(buffer), diagnostics = diagnostics })
    end
  end
  return files
end

--- Neovim shows a server only its own diagnostics when asking for actions, so `fix` would not be offered for others'.
---@param project LspAgent.Project
---@param client vim.lsp.Client
function M.add_to_code_actions(project, client)
  local request = client.request
  function client.request(self, method, params, ...)
    if method == 'textDocument/codeAction' then
      local asked = params --[[@as lsp.CodeActionParams]]
      local there = vim.tbl_filter(function(each)
        return each.range.start.line <= asked.range['end'].line and each.range['end'].line >= asked.range.start.line
      end, M.of_buffer(project, vim.uri_to_bufnr(asked.textDocument.uri)))
      local diagnostics = vim.list_extend(there, asked.context.diagnostics or {})
      params = vim.tbl_deep_extend('force', asked, { context = { diagnostics = diagnostics } })
    end
    return request(self, method, params, ...)
  end
end

return M
