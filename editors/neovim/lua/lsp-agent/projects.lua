--- Which project a buffer belongs to. Each has a server, a chat and a review of its own.
local Transcript = require('lsp-agent.chat.transcript')
local buffers = require('lsp-agent.buffers')
local config = require('lsp-agent.config')
local server = require('lsp-agent.server')

local M = {}

---@class LspAgent.Project
---@field root string
---@field client? vim.lsp.Client
---@field held fun()[] Requests that wait for the server to start.
---@field outbox { send: fun(), keep: fun() }[] The message that awaits its receipt, and those that wait for that.
---@field switched table<'agents'|'mode'|'model', table<string, true>> The names that the user has given to each command.
---@field unanswered_commands integer Slash commands whose result has yet to come.
---@field session? string
---@field status table The last answer to `agent/status`.
---@field status_before? table That of a server which has stopped, until the next has been given its switches.
---@field transcript LspAgent.Transcript
---@field question? LspAgent.Question
---@field review table<string, LspAgent.ReviewFile> By URI.
---@field panel? LspAgent.Panel

---@type table<string, LspAgent.Project>
M.by_root = {}

---@param root string
---@return LspAgent.Project
local function project_at(root)
  M.by_root[root] = M.by_root[root]
    or {
      root = root,
      held = {},
      outbox = {},
      switched = { agents = {}, mode = {}, model = {} },
      unanswered_commands = 0,
      status = {},
      review = {},
      transcript = Transcript.new(),
    }
  return M.by_root[root]
end

---@param path string
---@return LspAgent.Project? innermost
local function containing(path)
  return M.by_root[path]
    or M.by_root[vim.iter(vim.fs.parents(path)):find(function(folder)
      return M.by_root[folder] ~= nil
    end)]
end

--- The agent may write anywhere under its root, so a marker in the home or temporary folder, or above, does not count.
---@param path string
---@return string?
local function marked_root(path)
  local shared = { vim.uv.os_homedir(), vim.uv.os_tmpdir() }
  for _, marker in ipairs(config.get().root_markers) do
    local root = vim.fs.root(path, marker)
    local too_wide = root
      and vim.iter(shared):any(function(folder)
        return vim.fs.relpath(root, folder) ~= nil
      end)
    if root and not too_wide then
      return root
    end
  end
end

--- The project of the current buffer, or else of the working directory, if it has been started.
---@return LspAgent.Project?
function M.running()
  return M.by_root[vim.b.lsp_agent_root] or containing(buffers.path(0) or vim.fs.normalize(vim.fn.getcwd()))
end

--- The project whose question is on the screen.
---@return LspAgent.Project?
function M.asking()
  return vim.iter(vim.list_extend({ M.running() }, vim.tbl_values(M.by_root))):find(function(project)
    return project.question ~= nil
  end)
end

--- The project that a command is about, with its server started.
---@return LspAgent.Project
function M.current()
  local project = M.running()
  if not project then
    local path, cwd = buffers.path(0), vim.fs.normalize(vim.fn.getcwd())
    local root = marked_root(path or cwd)
    local unmarked = path and not vim.fs.relpath(cwd, path) and vim.fs.dirname(path) or cwd
    project = not root and containing(cwd) or project_at(root or unmarked)
  end
  server.start(project)
  return project
end

--- Every file of a project is attached, whatever its type, as the agent must see all unsaved text.
---@param buffer integer
function M.notice(buffer)
  local path, options = buffers.path(buffer), config.get()
  if not path or path:find('/.git/', 1, true) then
    return
  end
  local project = containing(path)
  if project then
    return server.attach(project, buffer)
  end
  local root = options.autostart and vim.fn.executable(options.cmd[1]) == 1 and marked_root(path)
  -- A jump into a library must not start a server for it, so a second project has to be a repository.
  if root and (next(M.by_root) == nil or vim.uv.fs_stat(vim.fs.joinpath(root, '.git'))) then
    server.start(project_at(root))
  end
end

return M
