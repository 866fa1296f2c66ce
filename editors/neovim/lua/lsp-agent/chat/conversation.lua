--- A project's session: what is sent to it, what it answers, and switching to another.
local Transcript = require('lsp-agent.chat.transcript')
local buffers = require('lsp-agent.buffers')
local diagnostics = require('lsp-agent.diagnostics')
local message = require('lsp-agent.message')
local screen = require('lsp-agent.draw.screen')
local server = require('lsp-agent.server')

local M = {}

--- Strictest first.
M.MODES = { 'plan', 'agent', 'auto', 'yolo' }

---@param text string
---@return boolean
function M.is_command(text)
  return (text .. ' '):match('^/[%l%d\128-\255][%w_:\128-\255-]*%s') ~= nil
end

--- A new server knows of no switch. That must not loosen the mode, or send code to another provider.
--- Nor is it put in a looser mode than its settings give: only the user does that.
---@param project LspAgent.Project
local function switch_again(project)
  local before, status = project.status_before, project.status
  local function switch(setting, command)
    status[setting] = before[setting]
    local text = ('/%s %s'):format(command or setting, before[setting])
    server.request(project, 'agent/chat', { text = text, sessionId = project.session })
  end
  project.status_before = nil
  -- Every other profile only narrows `build`.
  if status.profile == 'build' and before.profile ~= 'build' and project.switched.agents[before.profile] then
    switch('profile', 'agents')
  end
  local is_looser = vim.fn.index(M.MODES, status.mode) > vim.fn.index(M.MODES, before.mode)
  if is_looser and (next(project.switched.mode) or before.mode == 'plan') then
    switch('mode')
  end
  if project.switched.model[before.model] then
    switch('model')
  end
end

---@param project LspAgent.Project
---@param on_status? fun(status: table)
---@param on_failure? fun(message?: string)
function M.fetch_status(project, on_status, on_failure)
  server.request(project, 'agent/status', { sessionId = project.session }, function(status)
    project.status = status
    if project.status_before then
      switch_again(project)
    end
    if on_status then
      on_status(status)
    end
  end, on_failure)
end

--- Draws a session afresh. Its past is put before whatever has happened by the time that arrives.
---@param project LspAgent.Project
---@param session string
function M.resume(project, session)
  local transcript = project.session and Transcript.new() or project.transcript
  project.session, project.transcript = session, transcript
  server.request(project, 'agent/session/history', { sessionId = session }, function(history)
    transcript:recall(history.events)
    M.fetch_status(project)
  end)
end

---@param project LspAgent.Project
---@param session string
local function follow(project, session)
  if project.session ~= session then
    M.resume(project, session)
  end
end

--- With the chat closed, an answer that is all words opens it, and a change is told in a line.
---@param project LspAgent.Project
---@param event table
---@param is_command boolean
local function announce(project, event, is_command)
  local text, changed = event.text or '', event.changedFiles or {}
  if screen.shows_chat(project) then
    return
  elseif event.status == 'cancelled' then
    message.show('Cancelled.')
  elseif event.status == 'completed' and is_command and (#changed > 0 or not text:find('\n')) then
    message.show(text)
  elseif event.status == 'completed' and #changed > 0 then
    message.show(('Changed %s. %s'):format(table.concat(changed, ', '), text))
  else
    screen.reveal(project)
  end
end

---@param project LspAgent.Project
---@param event table
function M.hear(project, event)
  -- A code action, a comment or a slash command can lead into another session.
  -- The report of memories that were taken from one that has been left must not lead back to it.
  local is_unasked = event.type == 'turnEnded' and project.session and project.unanswered_commands == 0
  if event.type == 'turnStarted' or not (project.transcript.turn or is_unasked) then
    follow(project, event.sessionId)
  elseif event.sessionId ~= project.session then
    return
  end
  local is_command = event.turnId ~= project.transcript.turn
  -- A command such as /seek is answered by a turn.
  if project.transcript.echo and (event.type == 'turnStarted' or event.type == 'steered') then
    project.unanswered_commands = math.max(project.unanswered_commands - 1, 0)
  end
  project.transcript:apply(event)
  if event.type == 'turnEnded' then
    -- A fix on save ends like a slash command, but nobody waits for it: its hunk is all that shows.
    if not is_command or project.unanswered_commands > 0 then
      announce(project, event, is_command)
    end
    project.unanswered_commands = math.max(project.unanswered_commands - (is_command and 1 or 0), 0)
    M.settle_buffers(project)
  end
  if event.type == 'rewound' then
    M.resume(project, event.sessionId)
  elseif project.client and (event.type == 'turnEnded' or event.type == 'responded') then
    M.fetch_status(project)
  end
end

---@param project LspAgent.Project
function M.settle_buffers(project)
  if project.client and not project.transcript.turn then
    buffers.reload(project.client)
  end
end

--- Sends a request that starts or steers a turn. They go one at a time, as the first names the session for the rest.
---@param project LspAgent.Project
---@param method string
---@param params table
---@param words string What the chat shows until the model has heard it.
---@param on_failure? fun() Without it, the words are kept in the chat.
function M.start_turn(project, method, params, words, on_failure)
  local outbox, is_command = project.outbox, method == 'agent/chat' and M.is_command(words)
  local function proceed()
    table.remove(outbox, 1)
    if outbox[1] then
      outbox[1].send()
    end
  end
  local function keep()
    if on_failure then
      on_failure()
    elseif not is_command then
      project.transcript:note('user', words)
    end
  end
  local function fail(failure)
    -- When a server stops, its outbox is dealt with as a whole.
    if outbox == project.outbox then
      keep()
      if failure then
        server.complain(project, failure)
      end
      proceed()
    end
  end
  local function send()
    if project.status_before then
      return M.fetch_status(project, send, fail)
    end
    local running = project.transcript.turn
    if is_command then
      project.unanswered_commands = project.unanswered_commands + 1
      project.transcript.echo = project.transcript:note('user', words)
    end
    -- A comment goes to the session that made the hunk.
    params.sessionId = method ~= 'agent/review/comment' and project.session or nil
    server.request(project, method, params, function(turn)
      follow(project, turn.sessionId)
      if turn.turnId == running and project.transcript.turn == running then
        table.insert(project.transcript.queued, words)
      end
      proceed()
    end, function(failure)
      if is_command and outbox == project.outbox then
        project.unanswered_commands = project.unanswered_commands - 1
      end
      fail(failure)
    end)
  end
  table.insert(outbox, { send = send, keep = keep })
  if #outbox == 1 then
    send()
  end
end

--- A message or a slash command.
---@param project LspAgent.Project
---@param text string
---@param on_failure? fun()
function M.say(project, text, on_failure)
  local command, name = text:match('^/(%l+)%s+(%S+)')
  if project.switched[command] then
    project.switched[command][name] = true
  end
  M.start_turn(project, 'agent/chat', { text = text, diagnostics = diagnostics.of_project(project) }, text, on_failure)
end

---@param project LspAgent.Project
function M.cancel(project)
  if not project.transcript.turn then
    return message.warn('No turn is running.')
  end
  server.request(project, 'agent/cancel', { sessionId = project.session })
end

return M
