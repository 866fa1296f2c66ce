--- What the server sends, and where each message goes.
local buffers = require('lsp-agent.buffers')
local conversation = require('lsp-agent.chat.conversation')
local message = require('lsp-agent.message')
local questions = require('lsp-agent.chat.questions')
local review = require('lsp-agent.review.hunks')
local windows = require('lsp-agent.chat.windows')

local M = {}

local LEVELS = { vim.log.levels.ERROR, vim.log.levels.WARN }

---@type table<string, fun(project: LspAgent.Project, params: any): any, lsp.ResponseError?>
M.by_method = {
  ['agent/event'] = conversation.hear,
  ['agent/ask'] = questions.ask,
  ['agent/review/changed'] = review.changed,
  ['$/cancelRequest'] = questions.withdraw,
  ['window/showMessageRequest'] = questions.ask_plainly,

  ['agent/patchProgress'] = function(project, progress)
    if progress.sessionId == project.session then
      project.transcript:progress(progress)
    end
  end,

  ['agent/save'] = function(_, params)
    return { saved = buffers.save(params.uri, params.version) }
  end,

  ['workspace/applyEdit'] = function(project, params)
    return buffers.apply(params.edit, project.client.offset_encoding)
  end,

  -- Neovim's own handler would split the window that the user is in, which may be the chat's draft.
  ['window/showDocument'] = function(project, params)
    if params.external or params.takeFocus or params.selection then
      return vim.lsp.handlers['window/showDocument'](nil, params, { client_id = project.client.id })
    end
    return { success = (pcall(windows.display, vim.uri_to_fname(params.uri))) }
  end,

  ['window/showMessage'] = function(project, params)
    if LEVELS[params.type] then
      project.transcript:note('warning', params.message)
    end
    message.show((params.message:gsub('^lsp%-agent: ', '')), LEVELS[params.type])
  end,
}

---@param project LspAgent.Project
function M.server_gone(project)
  local unsent = project.outbox
  project.question, project.outbox, project.unanswered_commands = nil, {}, 0
  project.status_before = project.status.mode and project.status
  -- A session in which nothing was said is not stored, so the next server would not know it.
  project.session = project.transcript.turns[1] and project.session
  -- Last first, as each goes back to the top of the draft.
  for index = #unsent, 1, -1 do
    unsent[index].keep()
  end
  for uri in pairs(project.review) do
    review.changed(project, { uri = uri, state = 'changed', hunks = {} })
  end
  if project.transcript.turn then
    local error = 'The server stopped. Send a message to go on, or see :checkhealth lsp-agent'
    conversation.hear(project, {
      type = 'turnEnded',
      sessionId = project.session,
      turnId = project.transcript.turn,
      status = 'failed',
      error = error,
    })
  end
end

return M
