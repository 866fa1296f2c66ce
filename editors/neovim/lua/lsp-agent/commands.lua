--- `:LspAgent` and its subcommands.
local Panel = require('lsp-agent.chat.panel')
local buffers = require('lsp-agent.buffers')
local conversation = require('lsp-agent.chat.conversation')
local fixing = require('lsp-agent.fixing')
local hunks = require('lsp-agent.review.hunks')
local inline = require('lsp-agent.chat.inline')
local message = require('lsp-agent.message')
local navigation = require('lsp-agent.review.navigation')
local pickers = require('lsp-agent.chat.pickers')
local projects = require('lsp-agent.projects')
local questions = require('lsp-agent.chat.questions')
local quickfix = require('lsp-agent.review.quickfix')
local server = require('lsp-agent.server')

local M = {}

---@class LspAgent.Subcommand
---@field run fun(project: LspAgent.Project, words: string, lines: LspAgent.Lines)
---@field choices? string[]|fun(): string[] Completions of its first argument.
---@field strict? boolean It takes one of those, or nothing.

local SCOPES = { 'hunk', 'file', 'turn', 'all' }
local APPROVALS = { [''] = 'allow', edits = 'allowEdits', always = 'always' }

---@param project LspAgent.Project
---@param lines LspAgent.Lines
---@return string?
local function mention(project, lines)
  local path = buffers.path(0)
  local name = path and (vim.fs.relpath(project.root, path) or path)
  return name and (name:find('%s') and '@"%s":%d-%d ' or '@%s:%d-%d '):format(name, lines.first, lines.last)
end

---@param name string
---@return LspAgent.Subcommand
local function slash(name)
  return {
    run = function(project, words)
      conversation.say(project, vim.trim(('/%s %s'):format(name, words)))
    end,
  }
end

---@param run fun(project: LspAgent.Project)
---@return LspAgent.Subcommand
local function plain(run)
  return { run = run, choices = {}, strict = true }
end

---@type table<string, LspAgent.Subcommand>
M.by_name = {
  chat = {
    run = function(project, words, lines)
      local mentioned = lines.selected and mention(project, lines) or nil
      if words == '' then
        return Panel.of(project):enter(mentioned)
      end
      Panel.of(project):open()
      conversation.say(project, (mentioned or '') .. words)
    end,
  },
  toggle = plain(function(project)
    local panel = Panel.of(project)
    if panel:is_open() then
      panel:close()
    else
      panel:enter()
    end
  end),
  edit = {
    run = function(project, words, lines)
      inline.edit(project, lines, words)
    end,
  },
  action = {
    choices = { 'fix', 'explain', 'document', 'test', 'refactor', 'implement', 'comment', 'answer' },
    run = function(project, words, lines)
      inline.action(project, lines, words)
    end,
  },
  cancel = plain(conversation.cancel),
  undo = slash('undo'),
  redo = slash('redo'),
  new = slash('clear'),
  sessions = plain(pickers.session),
  mode = {
    choices = conversation.MODES,
    run = function(project, words)
      pickers.switch(project, 'mode', words)
    end,
  },
  model = {
    choices = function()
      return vim.tbl_get(projects.running() or {}, 'status', 'models') or {}
    end,
    run = function(project, words)
      pickers.switch(project, 'model', words)
    end,
  },
  ['fix-on-save'] = {
    choices = fixing.CHOICES,
    strict = true,
    run = function(_, words)
      pickers.fix_on_save(words)
    end,
  },

  allow = {
    choices = { 'edits', 'always' },
    strict = true,
    run = function(project, words)
      questions.choose(project, APPROVALS[words])
    end,
  },
  deny = {
    run = function(project, words)
      questions.choose(project, 'reject', words)
    end,
  },
  answer = {
    run = function(project, words)
      if words == '' then
        return Panel.of(project):enter()
      end
      questions.reply(project, words)
    end,
  },

  accept = { choices = SCOPES, strict = true, run = hunks.accept },
  reject = { choices = SCOPES, strict = true, run = hunks.reject },
  comment = { choices = SCOPES, strict = true, run = hunks.comment },
  next = plain(navigation.next),
  prev = plain(navigation.previous),
  diff = plain(navigation.compare),
  hunks = plain(quickfix.open),

  restart = plain(function(project)
    server.stop(project)
    server.start(project)
  end),
}

---@param input vim.api.keyset.create_user_command.command_args
function M.run(input)
  local name, words = input.args:match('^(%S*)%s*(.-)%s*$')
  local subcommand = M.by_name[name == '' and 'chat' or name]
  if not subcommand then
    return message.warn(('There is no subcommand %s. See :help :LspAgent'):format(name))
  end
  local choices = subcommand.choices --[[@as string[] ]]
  if subcommand.strict and words ~= '' and not vim.list_contains(choices, words) then
    return message.warn(('%s takes %s.'):format(name, #choices > 0 and table.concat(choices, ', ') or 'no argument'))
  end
  -- An open question is answered from wherever the user is, even from a file of another project.
  local answers = name == 'allow' or name == 'deny' or name == 'answer'
  local project = answers and projects.asking() or projects.current()
  subcommand.run(project, words, { first = input.line1, last = input.line2, selected = input.range > 0 })
end

---@param line string The command line, up to the cursor.
---@return string[]
function M.complete(line)
  local words = vim.split(line:match('Lsp%a*!?%s+(.*)') or '', '%s+')
  local choices = #words == 1 and vim.fn.sort(vim.tbl_keys(M.by_name))
    or #words == 2 and vim.tbl_get(M.by_name, words[1], 'choices')
    or {}
  return vim.tbl_filter(function(choice)
    return vim.startswith(choice, words[#words])
  end, type(choices) == 'function' and choices() or choices)
end

return M
