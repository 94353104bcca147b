-- Starts `memlens lsp` beside the other servers, and adds the :Memlens command.

local M = {}

local commands =
  { 'record', 'cancel', 'hotspots', 'nextHotspot', 'selectRun', 'selectBaseline', 'sql' }

-- What becomes of a command's result.
local show = {}

function show.hotspots(hotspots)
  local function entry(spot)
    return {
      filename = vim.uri_to_fname(spot.uri),
      lnum = spot.range.start.line + 1,
      text = spot.message .. (spot.stale and ' (stale)' or ''),
    }
  end
  vim.fn.setqflist({}, ' ', { title = 'memlens', items = vim.tbl_map(entry, hotspots) })
  vim.cmd.cwindow()
end

function show.sql(answer)
  local buffer = vim.api.nvim_create_buf(false, true)
  vim.api.nvim_buf_set_lines(buffer, 0, -1, true, vim.split(answer, '\n', { trimempty = true }))
  vim.bo[buffer].bufhidden = 'wipe'
  vim.wo[vim.api.nvim_open_win(buffer, true, { split = 'below' })].wrap = false
end

local function execute(line)
  local name, value = line.args:match('^(%S+)%s*(.*)$')
  local client = vim.lsp.get_clients({ name = 'memlens', bufnr = 0 })[1]
    or vim.lsp.get_clients({ name = 'memlens' })[1]
  if not client then
    return vim.notify('memlens is not running: open a source file', vim.log.levels.ERROR)
  end
  local argument = vim.lsp.util.make_position_params(0, client.offset_encoding)
  argument.value = value
  local request = { command = 'memlens.' .. name, arguments = { argument } }
  client:request('workspace/executeCommand', request, function(failure, result)
    if failure then
      vim.notify('memlens: ' .. failure.message, vim.log.levels.ERROR)
    elseif show[name] then
      show[name](result)
    end
  end)
end

local function complete(start, line)
  local is_first = not line:match('^%S+%s+%S+%s')
  return vim.tbl_filter(function(name)
    return is_first and vim.startswith(name, start)
  end, commands)
end

--- @param settings table? The server's settings.
function M.setup(settings)
  vim.lsp.config('memlens', {
    cmd = { 'memlens', 'lsp' },
    filetypes = { 'c', 'cpp', 'rust', 'go' },
    root_markers = { '.memlens', '.git' },
    settings = settings and next(settings) and { memlens = settings } or nil,
  })
  vim.lsp.enable('memlens')
  vim.lsp.inlay_hint.enable()
  if vim.lsp.codelens.enable then
    vim.lsp.codelens.enable()
  end
  vim.api.nvim_create_user_command('Memlens', execute, { nargs = '+', complete = complete })
end

return M
