--- The hunks that wait for review, and the verdicts on them. The server keeps them; this is its last report.
local buffers = require('lsp-agent.buffers')
local conversation = require('lsp-agent.chat.conversation')
local inline = require('lsp-agent.chat.inline')
local marks = require('lsp-agent.review.marks')
local message = require('lsp-agent.message')
local quickfix = require('lsp-agent.review.quickfix')
local server = require('lsp-agent.server')

local M = {}

---@class LspAgent.Hunk
---@field id string
---@field turnId string
---@field line integer From 0.
---@field count integer 0 for a deletion before `line`.
---@field removed string[]
---@field touched boolean The user has typed in it.

---@class LspAgent.ReviewFile
---@field uri string
---@field version? integer Of the buffer, if it is open.
---@field state 'changed'|'created'|'deleted'
---@field hunks LspAgent.Hunk[]

---@param project LspAgent.Project
---@param file LspAgent.ReviewFile
function M.changed(project, file)
  local was_deleted = vim.tbl_get(project.review, file.uri, 'state') == 'deleted'
  project.review[file.uri] = #file.hunks > 0 and file or nil
  marks.draw(file)
  quickfix.update(project)
  local buffer = was_deleted and (file.state ~= 'deleted' or #file.hunks == 0) and buffers.loaded(file.uri)
  if buffer then
    buffers.read_restored(buffer)
    server.attach(project, buffer)
  end
end

--- Away from a hunk, `turn` is the last one that left hunks.
---@param project LspAgent.Project
---@return string?
local function last_turn(project)
  local waiting = {}
  for _, file in pairs(project.review) do
    for _, hunk in ipairs(file.hunks) do
      waiting[hunk.turnId] = true
    end
  end
  return vim.iter(project.transcript.turns):rfind(function(turn)
    return waiting[turn]
  end) or next(waiting)
end

---@param project LspAgent.Project
---@param scope string `hunk`, `file`, `turn` or `all`. Empty is `hunk`.
---@return { hunkId?: string, uri?: string, turnId?: string }? selection Nil, with a message, if it would be empty.
local function select(project, scope)
  local hunk, uri = marks.under_cursor(), vim.uri_from_bufnr(0)
  if next(project.review) == nil then
    return message.warn('There is nothing to review.')
  elseif scope == 'all' then
    return {}
  elseif scope == 'turn' then
    return { turnId = hunk and hunk.turnId or last_turn(project) }
  elseif scope == 'file' then
    return project.review[uri] and { uri = uri } or message.warn('This file has no hunks.')
  end
  return hunk and { hunkId = hunk.id } or message.warn('No hunk is under the cursor. :LspAgent next goes to one.')
end

---@param method string
---@return fun(project: LspAgent.Project, scope: string)
local function verdict(method)
  return function(project, scope)
    local selection = select(project, scope)
    if selection then
      server.request(project, method, selection, function(result)
        conversation.settle_buffers(project)
        project.transcript:note('info', result.text)
        message.show(result.text)
      end, function(failure)
        message.warn(failure or 'The server is not running.')
      end)
    end
  end
end

M.accept = verdict('agent/review/accept')
M.reject = verdict('agent/review/reject')

---@param project LspAgent.Project
---@param scope string
function M.comment(project, scope)
  local selection = select(project, scope)
  if selection then
    local subject = scope == 'all' and 'all hunks' or 'this ' .. (scope == '' and 'hunk' or scope)
    local options = { title = 'Comment on ' .. subject, hint = 'Say what should differ', line = vim.fn.line('.') }
    inline.prompt(project, options, function(words)
      conversation.start_turn(
        project,
        'agent/review/comment',
        vim.tbl_extend('error', selection, { text = words }),
        words
      )
    end)
  end
end

return M
