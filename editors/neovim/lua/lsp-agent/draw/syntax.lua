--- Syntax colours for a piece of text by itself, so that nothing in one message can change the look of the next.
local M = {}

---@alias LspAgent.Span { row: integer, start: integer, stop: integer, group: string, conceal?: string }

local MOST_BYTES, MOST_REMEMBERED = 20000, 4000
--- Most colour schemes dim inline code, which in an answer is what matters most.
local GROUPS = { ['@markup.raw.markdown_inline'] = 'LspAgentAccent' }
local remembered, remembered_count = {}, 0

---@param lines string[]
---@param language string
---@return LspAgent.Span[]
local function by_parser(lines, language)
  local spans, source = {}, table.concat(lines, '\n') .. '\n'
  local parser = vim.treesitter.get_string_parser(source, language)
  parser:parse(true)
  parser:for_each_tree(function(tree, part)
    local query = vim.treesitter.query.get(part:lang(), 'highlights')
    if not query then
      return
    end
    for id, node, metadata in query:iter_captures(tree:root(), source) do
      local name, first, start, last, stop = query.captures[id], node:range()
      local group = ('@%s.%s'):format(name, part:lang())
      if not (name:match('^_') or name:match('spell$')) then
        for row = first, math.min(last, #lines - 1) do
          table.insert(spans, {
            row = row,
            start = row == first and start or 0,
            stop = row == last and stop or #lines[row + 1],
            group = GROUPS[group] or group,
            conceal = language == 'markdown' and (metadata.conceal or vim.tbl_get(metadata, id, 'conceal')) or nil,
          })
        end
      end
    end
  end)
  return spans
end

--- Neovim ships few parsers, but a syntax file for everything.
---@param lines string[]
---@param filetype string
---@return LspAgent.Span[]
local function by_syntax_file(lines, filetype)
  local spans, buffer = {}, vim.api.nvim_create_buf(false, true)
  vim.api.nvim_buf_set_lines(buffer, 0, -1, true, lines)
  vim.api.nvim_buf_call(buffer, function()
    vim.bo.syntax = filetype
    for number, line in ipairs(lines) do
      -- Asking once for each word or sign is several times quicker than for each byte.
      local start = line:find('%S')
      while start do
        local stop = select(2, line:find('^[%w_\128-\255]+', start)) or start
        local group = vim.fn.synIDattr(vim.fn.synID(number, start, 1), 'name')
        if group ~= '' then
          table.insert(spans, { row = number - 1, start = start - 1, stop = stop, group = group })
        end
        start = line:find('%S', stop + 1)
      end
    end
  end)
  vim.api.nvim_buf_delete(buffer, { force = true })
  return spans
end

--- The name comes from the model, and `syntax/` holds scripts that are no language's, such as `2html`.
---@param name string A filetype, or a file extension.
---@return string?
function M.filetype(name)
  if not name:match('^[%w+#]+$') then
    return nil
  end
  local is_filetype = name:match('^%w+$') and #vim.api.nvim_get_runtime_file(('ftplugin/%s.*'):format(name), false) > 0
  return is_filetype and name or vim.filetype.match({ filename = 'file.' .. name, contents = { '' } })
end

---@param lines string[]
---@param filetype? string
---@return LspAgent.Span[]
function M.spans(lines, filetype)
  local key = ('%s\n%s'):format(filetype, table.concat(lines, '\n'))
  if not filetype or #key > MOST_BYTES then
    return {}
  end
  if not remembered[key] then
    if remembered_count == MOST_REMEMBERED then
      remembered, remembered_count = {}, 0
    end
    local language = vim.treesitter.language.get_lang(filetype) or filetype
    local has_parser = vim.treesitter.language.add(language) and vim.treesitter.query.get(language, 'highlights')
    remembered[key] = has_parser and by_parser(lines, language) or by_syntax_file(lines, filetype)
    remembered_count = remembered_count + 1
  end
  return remembered[key]
end

return M
