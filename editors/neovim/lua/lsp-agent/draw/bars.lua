--- The state of a project in a line: for the user's status line, and for the bars of the chat.
local message = require('lsp-agent.message')

local M = {}

local SPINNER = { '◐', '◓', '◑', '◒' }
M.FRAME_MILLISECONDS = 150

---@param text string
---@return string
local function literal(text)
  return (text:gsub('%c', ' '):gsub('%%', '%%%%'))
end

---@param parts (string|false)[]
---@return string
local function joined(parts)
  return vim
    .iter(parts)
    :filter(function(part)
      return part
    end)
    :join(' · ')
end

---@param project LspAgent.Project
---@return string|false
function M.activity(project)
  if project.question then
    return '? waiting for your answer'
  end
  local frame = SPINNER[math.floor(vim.uv.now() / M.FRAME_MILLISECONDS) % #SPINNER + 1]
  return project.transcript.turn ~= nil and ('%s %s'):format(frame, project.transcript.activity)
end

---@param project LspAgent.Project
---@return string
function M.summary(project)
  local hunks = 0
  for _, file in pairs(project.review) do
    hunks = hunks + #file.hunks
  end
  return joined({ M.activity(project), hunks > 0 and message.count(hunks, 'hunk') })
end

---@param project LspAgent.Project
---@return string
function M.above_chat(project)
  local status = project.status
  local tokens, cost = status.contextTokens or 0, vim.tbl_get(status, 'usage', 'costUsd') or 0
  local share = status.contextWindow and (' (%.0f%%)'):format(100 * tokens / status.contextWindow) or ''
  local spent = joined({
    tokens > 0 and ('%.1fk tokens%s'):format(tokens / 1000, share),
    cost > 0 and (cost < 0.1 and '$%.4f' or '$%.2f'):format(cost),
  })
  return ('  lsp-agent %%<%%#LspAgentBar#%s%%=%s '):format(literal(vim.fs.basename(project.root)), literal(spent))
end

---@param project LspAgent.Project
---@param can_answer boolean The draft is empty, or was begun as the answer.
---@return string
function M.above_draft(project, can_answer)
  if project.question then
    local how = can_answer and 'Answer here' or 'A question waits. Send or clear this draft first'
    return '%#LspAgentWarning#? ' .. how
  end
  local status = project.status
  local chosen = status.mode and ('%s · %s'):format(status.mode, status.model:match('[^/]*$')) or ''
  local summary = M.summary(project)
  return ('%s%s%%=%%<%%#LspAgentBar# %s '):format(project.transcript.turn and '' or '  ', summary, literal(chosen))
end

--- For an empty draft.
---@param project LspAgent.Project
---@return string
function M.hint(project)
  local question = project.question
  if not question then
    return project.transcript.turn and 'Type to steer. CTRL-C cancels' or 'Message, @mention or /command'
  elseif #question.options == 0 then
    return 'Type your answer'
  end
  return question.kind == 'question' and 'A number, or your own words' or 'A number, or what to do instead'
end

return M
