--- Choose a mode, a model, a session or what a save does, with the user's own `vim.ui.select`.
local conversation = require('lsp-agent.chat.conversation')
local fixing = require('lsp-agent.fixing')
local message = require('lsp-agent.message')
local screen = require('lsp-agent.draw.screen')
local server = require('lsp-agent.server')

local M = {}

local MEANINGS = {
  plan = 'only reads, and writes a plan',
  agent = 'asks before edits and commands',
  auto = 'edits and sandboxed commands go ahead',
  yolo = 'asks only for secrets and protected paths',
}

---@generic T
---@param prompt string
---@param items T[]
---@param label fun(item: T): string
---@param on_choice fun(item: T)
local function pick(prompt, items, label, on_choice)
  vim.ui.select(items, { prompt = prompt, format_item = label }, function(item)
    if item then
      on_choice(item)
    end
  end)
end

---@param project LspAgent.Project
---@param setting 'mode'|'model'
---@param name string Empty to be asked.
function M.switch(project, setting, name)
  local function switch_to(chosen)
    conversation.say(project, ('/%s %s'):format(setting, chosen))
  end
  if name ~= '' then
    return switch_to(name)
  end
  conversation.fetch_status(project, function(status)
    pick(setting == 'mode' and 'Mode' or 'Model', setting == 'mode' and conversation.MODES or status.models, function(item)
      local meaning = setting == 'mode' and ': ' .. MEANINGS[item] or ''
      return item .. meaning .. (item == status[setting] and ' (current)' or '')
    end, switch_to)
  end)
end

---@param choice string Empty to be asked.
function M.fix_on_save(choice)
  if choice ~= '' then
    return fixing.choose(choice)
  end
  pick('On saving', fixing.CHOICES, function(item)
    return ('%s: %s%s'):format(item, fixing.MEANINGS[item], item == fixing.chosen() and ' (current)' or '')
  end, fixing.choose)
end

---@param project LspAgent.Project
function M.session(project)
  if project.transcript.turn then
    return message.warn('A turn is running. Wait for it, or :LspAgent cancel')
  end
  server.request(project, 'agent/session/list', {}, function(list)
    if #list.sessions == 0 then
      return message.warn('This project has no sessions yet.')
    end
    pick('Session', list.sessions, function(session)
      return ('%s  %s'):format(os.date('%d %b %H:%M', math.floor(session.updated)), message.fit(session.title, 60))
    end, function(session)
      conversation.resume(project, session.sessionId)
      screen.reveal(project)
    end)
  end)
end

return M
