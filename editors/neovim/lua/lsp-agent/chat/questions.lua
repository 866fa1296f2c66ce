--- What the agent asks. A question only waits to be answered: no window is entered and no key is read.
local message = require('lsp-agent.message')
local screen = require('lsp-agent.draw.screen')

local M = {}

---@class LspAgent.Question
---@field kind 'permission'|'question'|'plan'|'trust'
---@field title string
---@field options { id: string, label: string }[]
---@field reason? string
---@field detail? string
---@field tool? string
---@field uris? string[]
---@field waiting? thread The handler of the server's request.
---@field pages? LspAgent.Page[] As drawn in the chat.

local SHORT_ANSWERS = { y = 'allow', yes = 'allow', n = 'reject', no = 'reject' }

---@param project LspAgent.Project
---@param result? { answer: string, feedback?: string }
local function settle(project, result)
  local question = project.question
  if question then
    project.question = nil
    screen.refresh(project)
    assert(coroutine.resume(question.waiting, result))
  end
end

--- Neovim does not tell a handler its request's id, so any cancellation is taken to be of the open question.
--- If it was not, the server asks again by `window/showMessageRequest`.
---@param project LspAgent.Project
function M.withdraw(project)
  settle(project, nil)
end

--- Neovim runs the handler of a request in a coroutine, and replies when that returns.
---@async
---@param project LspAgent.Project
---@param question LspAgent.Question
---@return { answer: string, feedback?: string }?, lsp.ResponseError?
function M.ask(project, question)
  M.withdraw(project)
  project.question, question.waiting = question, coroutine.running()
  local result = coroutine.yield()
  return result, not result and vim.lsp.rpc.rpc_response_error(vim.lsp.protocol.ErrorCodes.RequestCancelled) or nil
end

--- Neovim's own handler would stop the user's typing with a numbered prompt.
---@async
---@param project LspAgent.Project
---@param params lsp.ShowMessageRequestParams
---@return lsp.MessageActionItem|vim.NIL
function M.ask_plainly(project, params)
  local options = {}
  for number, action in ipairs(params.actions or {}) do
    options[number] = { id = tostring(number), label = action.title }
  end
  local result = not project.question
    and M.ask(project, { kind = 'question', title = params.message, options = options })
  return result and (params.actions or {})[tonumber(result.answer)] or vim.NIL
end

---@param question LspAgent.Question
---@param id? string
---@return boolean
function M.offers(question, id)
  return vim.iter(question.options):any(function(option)
    return option.id == id
  end)
end

---@param project LspAgent.Project
---@param id string An option's. `reject` is always possible.
---@param feedback? string
function M.choose(project, id, feedback)
  if not project.question then
    message.warn('Nothing is waiting for an answer.')
  elseif id ~= 'reject' and not M.offers(project.question, id) then
    message.warn('That is not one of the options. See :LspAgent answer')
  else
    settle(project, { answer = id, feedback = feedback })
  end
end

--- An option's number, yes or no; anything else is the user's own words, which allow nothing.
---@param project LspAgent.Project
---@param text string
function M.reply(project, text)
  local question, words = project.question, vim.trim(text)
  local numbered = question and question.options[tonumber(words:match('^%d+$'))]
  if numbered then
    M.choose(project, numbered.id)
  elseif question and M.offers(question, SHORT_ANSWERS[words:lower()]) then
    M.choose(project, SHORT_ANSWERS[words:lower()])
  elseif question and question.kind ~= 'question' and words:match('^%d+$') then
    project.transcript:note('warning', ('There is no option %s.'):format(words))
    screen.refresh(project)
  else
    M.choose(project, 'reject', words)
  end
end

return M
