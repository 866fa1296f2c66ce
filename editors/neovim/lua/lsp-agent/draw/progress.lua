--- Signs of work in the files themselves: at the lines of an inline request, and in a file whose edit is being written.
local bars = require('lsp-agent.draw.bars')
local buffers = require('lsp-agent.buffers')

local M = {}

local anchors = vim.api.nvim_create_namespace('lsp-agent.anchor')
local namespace = vim.api.nvim_create_namespace('lsp-agent.progress')

--- The buffer of the last inline request, and whether its turn has begun.
---@type { buffer: integer, started: boolean }?
local request
---@type table<string, integer[]> The buffers that have a label, by root.
local labelled = {}

---@param buffer integer
---@param line integer From 1.
function M.anchor(buffer, line)
  vim.api.nvim_buf_set_extmark(buffer, anchors, line - 1, 0, { id = 1 })
  request = { buffer = buffer, started = false }
end

---@param buffer integer
---@param chunks [string, string][]
local function label(buffer, chunks)
  local window = vim.fn.bufwinid(buffer)
  if window ~= -1 then
    local anchor = request
      and request.buffer == buffer
      and vim.api.nvim_buf_get_extmark_by_id(buffer, anchors, 1, {})[1]
    local line = math.min(math.max(anchor and anchor + 1 or 1, vim.fn.line('w0', window)), vim.fn.line('w$', window))
    vim.api.nvim_buf_set_extmark(
      buffer,
      namespace,
      line - 1,
      0,
      { virt_text = chunks, virt_text_pos = 'eol_right_align' }
    )
  end
end

---@param project LspAgent.Project
function M.draw(project)
  for _, buffer in ipairs(vim.tbl_filter(vim.api.nvim_buf_is_loaded, labelled[project.root] or {})) do
    vim.api.nvim_buf_clear_namespace(buffer, namespace, 0, -1)
  end
  local activity, labels = bars.activity(project), {}
  if request and project.client and project.client.attached_buffers[request.buffer] then
    request = (activity or not request.started) and { buffer = request.buffer, started = activity ~= false } or nil
    if request and activity then
      labels[request.buffer] = { { (' %s '):format(activity), 'LspAgentAccent' } }
    end
  end
  for _, call in pairs(project.transcript.calls) do
    for uri, file in pairs(call.files) do
      local buffer = file.state == 'streaming' and buffers.loaded(uri)
      if buffer then
        labels[buffer] = {
          { (' %s '):format(activity), 'LspAgentAccent' },
          { ('+%d '):format(file.added), 'Added' },
          { ('-%d '):format(file.removed), 'Removed' },
        }
      end
    end
  end
  for buffer, chunks in pairs(labels) do
    label(buffer, chunks)
  end
  labelled[project.root] = vim.tbl_keys(labels)
end

return M
