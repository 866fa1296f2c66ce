--- A session's events, folded into the blocks that the chat draws. No window and no server is touched here.

---@class LspAgent.Block
---@field kind 'user'|'text'|'reasoning'|'tool'|'check'|'todos'|'info'|'warning'|'error'|'summary'
---@field text string
---@field open? boolean Unfolded.
---@field page? LspAgent.Page As last drawn. Whoever changes the block clears it.
---@field state? string Of a tool: `running`, `done` or `failed`. Of a check: its status.
---@field tool? string
---@field sub_agent? string The mark of the one that calls it, such as `[2] `.
---@field output? string
---@field diff? string
---@field files? table<string, LspAgent.Progress> By URI.
---@field todos? { content: string, status: string }[]

---@alias LspAgent.Progress { uri: string, callId: string, state: string, added: integer, removed: integer }

---@class LspAgent.Transcript
---@field blocks LspAgent.Block[]
---@field turn? string The turn that is running.
---@field turns string[] All that have started, in order.
---@field activity? string What it is doing, in one word of ours.
---@field queued string[] Messages that the model has yet to hear.
---@field echo? LspAgent.Block A slash command that has been sent, and not yet answered.
---@field calls table<string, LspAgent.Block> The unfinished tool calls, by id.
---@field arriving? LspAgent.Block The words that are streaming, which the calls of sub-agents do not end.
---@field todos? LspAgent.Block The running turn's list, which is drawn last.
---@field unsettled table<LspAgent.Block, true> What a retry of this step would void.
---@field spoke boolean This turn has streamed text, so its last event only repeats it.
local Transcript = {}
Transcript.__index = Transcript

local ENDINGS = { cancelled = 'Cancelled.', step_limit = 'Stopped at the step limit. Send a message to go on.' }

---@return LspAgent.Transcript
function Transcript.new()
  return setmetatable({ blocks = {}, turns = {}, queued = {}, calls = {}, unsettled = {}, spoke = false }, Transcript)
end

---@param kind string
---@param text string
---@return LspAgent.Block
function Transcript:note(kind, text)
  local last = self.blocks[#self.blocks]
  if not (kind == 'error' and last and last.kind == kind and last.text == text) then
    table.insert(self.blocks, { kind = kind, text = text })
  end
  return self.blocks[#self.blocks]
end

---@param kind 'text'|'reasoning'
---@param piece string
function Transcript:stream(kind, piece)
  local block = self.arriving
  if not (block and block.kind == kind and self.unsettled[block]) then
    block = self:note(kind, '')
    self.arriving = block
  end
  block.text, block.page, self.unsettled[block] = block.text .. piece, nil, true
end

---@param id string
---@return LspAgent.Block
function Transcript:call(id)
  if not self.calls[id] then
    self.calls[id] = self:note('tool', '')
    self.calls[id].state, self.calls[id].files = 'running', {}
  end
  self.calls[id].page = nil
  return self.calls[id]
end

---@param unwanted fun(block: LspAgent.Block): boolean?
function Transcript:drop(unwanted)
  self.blocks = vim.tbl_filter(function(block)
    return not unwanted(block)
  end, self.blocks)
end

---@param progress LspAgent.Progress
function Transcript:progress(progress)
  if progress.state == 'streaming' then
    self.activity = 'editing'
  elseif not self.calls[progress.callId] then
    return
  end
  local block = self:call(progress.callId)
  block.files[progress.uri] = progress
  self.unsettled[block] = block.tool == nil or nil
end

--- What each type of event does.
local on = {}

function on.steered(self, event)
  local echo = self.echo
  self.echo, self.arriving = nil, nil
  if echo and vim.trim(echo.text) == vim.trim(event.text) then
    self:drop(function(block)
      return block == echo
    end)
  end
  -- What the user pointed at follows their words, quoted for the model.
  self:note('user', (event.text:gsub('\n\n<context>.*', '')))
  self.queued = vim.list_slice(self.queued, 2)
end

function on.turnStarted(self, event)
  self.turn, self.activity, self.spoke = event.turnId, 'thinking', false
  table.insert(self.turns, event.turnId)
  on.steered(self, event)
end

function on.text(self, event)
  self.activity, self.spoke = 'answering', true
  self:stream('text', event.text)
end

function on.reasoning(self, event)
  self.activity = 'thinking'
  self:stream('reasoning', event.text)
end

function on.retrying(self, event)
  self:drop(function(block)
    return self.unsettled[block]
  end)
  for id, block in pairs(self.calls) do
    self.calls[id] = not self.unsettled[block] and block or nil
  end
  self.activity, self.unsettled = 'retrying', {}
  self:note('warning', ('%s Trying again in %.0f s.'):format(event.reason:gsub('%.?$', '.', 1), event.delay))
end

function on.responded(self)
  self.unsettled = {}
end

function on.toolStarted(self, event)
  self.activity = event.tool == 'bash' and 'running' or 'working'
  local block = self:call(event.callId)
  block.tool, block.sub_agent = event.tool, event.title:match('^%[%d+%] ')
  block.text, self.unsettled[block] = event.title:sub(#(block.sub_agent or '') + 1), nil
  self.arriving = block.sub_agent and self.arriving
end

function on.toolEnded(self, event)
  local block = self:call(event.callId)
  block.state, block.output, block.diff = event.failed and 'failed' or 'done', event.output, event.diff
  self.calls[event.callId] = nil
  self.activity = next(self.calls) and self.activity or 'thinking'
  if event.tool == 'todo' and not event.failed then
    self:drop(function(other)
      return other == block
    end)
  end
end

function on.checked(self, event)
  self:note('check', event.text).state = event.status
end

function on.hookStarted(self, event)
  self:note('info', 'Hook: ' .. event.text)
end

function on.todosChanged(self, event)
  self.todos = { kind = 'todos', text = '', todos = event.todos }
end

function on.compacting(self)
  self.activity = 'summarising'
end

function on.notice(self, event)
  self:note('warning', event.text)
end

function on.turnEnded(self, event)
  local is_command = event.turnId ~= self.turn
  if is_command then
    self.echo = nil
  else
    for _, block in pairs(self.calls) do
      block.state, block.page = 'failed', nil
    end
    for _, text in ipairs(self.queued) do
      self:note('user', text)
    end
    table.insert(self.blocks, self.todos)
    self.turn, self.activity, self.todos, self.queued, self.calls, self.unsettled = nil, nil, nil, {}, {}, {}
  end
  if (event.text or '') ~= '' and (is_command or not self.spoke) then
    self:note(is_command and 'info' or 'text', event.text)
  end
  if ENDINGS[event.status] then
    self:note('warning', ENDINGS[event.status])
  elseif event.error then
    self:note('error', event.error)
  end
  if not is_command and #(event.changedFiles or {}) > 0 then
    self:note('summary', table.concat(event.changedFiles, ', '))
  end
end

--- An event of a type that this version does not know is passed over.
---@param event table
function Transcript:apply(event)
  if on[event.type] then
    on[event.type](self, event)
  end
end

--- Puts the past first. Turns that were seen live are kept as they are, as they hold more.
---@param events table[]
function Transcript:recall(events)
  local past = Transcript.new()
  for _, event in ipairs(events) do
    if not vim.list_contains(self.turns, event.turnId) then
      past:apply(event)
    end
  end
  self.blocks, self.turns = vim.list_extend(past.blocks, self.blocks), vim.list_extend(past.turns, self.turns)
end

return Transcript
