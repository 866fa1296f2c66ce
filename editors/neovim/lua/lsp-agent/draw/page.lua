--- Some lines with their colours, and what the keys do on each. All text is put in as text, never parsed as markup.

---@class LspAgent.Target
---@field block? LspAgent.Block It folds.
---@field option? string It answers the question.
---@field file? string
---@field line? integer

---@class LspAgent.Look
---@field sign? [string, string] A character for the margin, and its group.
---@field background? string
---@field target? LspAgent.Target

---@class LspAgent.Page
---@field lines string[]
---@field marks [integer, integer, vim.api.keyset.set_extmark][] Row, column and options.
---@field targets table<integer, LspAgent.Target> By line, from 1.
---@field block? LspAgent.Block It folds, from any line.
local Page = {}
Page.__index = Page

---@return LspAgent.Page
function Page.new()
  return setmetatable({ lines = {}, marks = {}, targets = {} }, Page)
end

---@param text string
---@return string[]
function Page.split(text)
  return vim.split(text:gsub('%s+$', ''), '\r?\n')
end

--- Adds one line.
---@param chunks [string, string?][] Pieces of text, each with its group.
---@param look? LspAgent.Look
---@return LspAgent.Page
function Page:line(chunks, look)
  local row, text, sign = #self.lines, '', look and look.sign or {}
  for _, chunk in ipairs(chunks) do
    if chunk[2] then
      table.insert(self.marks, { row, #text, { end_col = #text + #chunk[1], hl_group = chunk[2] } })
    end
    text = text .. chunk[1]:gsub('\n', ' ')
  end
  if look then
    table.insert(
      self.marks,
      { row, 0, { sign_text = sign[1], sign_hl_group = sign[2], line_hl_group = look.background } }
    )
    self.targets[row + 1] = look.target
  end
  table.insert(self.lines, text)
  return self
end

--- Adds the lines of a text. Only the first gets the sign.
---@param text string
---@param group? string
---@param look? LspAgent.Look
---@return LspAgent.Page
function Page:text(text, group, look)
  for index, line in ipairs(Page.split(text)) do
    self:line({ { line, group } }, look and { sign = index == 1 and look.sign or nil, background = look.background })
  end
  return self
end

--- Colours the last lines.
---@param count integer
---@param spans LspAgent.Span[] Their rows count from the first of those lines.
function Page:colour(count, spans)
  for _, span in ipairs(spans) do
    local options = { end_col = span.stop, hl_group = span.group, conceal = span.conceal }
    table.insert(self.marks, { #self.lines - count + span.row, span.start, options })
  end
end

return Page
