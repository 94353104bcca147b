//! Headless Neovim, set up with the very Lua that the manual gives.

use memlens_tests::{Sandbox, have_tools, mark, memlens_binary, program, run};
use serde_json::{Value, json};

const MANUAL: &str = include_str!("../../../docs/editors.md");

/// Does what a person would, and prints what the editor then shows.
const SESSION: &str = r#"
local line, seen = tonumber(vim.env.CHASE_LINE), {}
local function await(what, look)
  local found
  assert(vim.wait(60000, function() found = look(); return found end, 20), 'never came: ' .. what)
  return found
end
local function hint_on(line, text)
  for _, item in ipairs(vim.lsp.inlay_hint.get({ bufnr = 0 })) do
    local hint = item.inlay_hint
    if hint.position.line == line - 1 and hint.label:find(text) then return hint.label end
  end
end

vim.cmd.edit('kernels.c')
await('the server', function() return vim.lsp.get_clients({ bufnr = 0 })[1] end)
local recording = vim.system({ 'memlens', 'record', '--', './kernels', 'chase_l2' }):wait()
assert(recording.code == 0, recording.stderr)
seen.hint = await('a hint', function() return hint_on(line, 'chase') end)
seen.lenses = await('a lens', function()
  local titles = vim.tbl_map(function(item) return item.lens.command.title end, vim.lsp.codelens.get({ bufnr = 0 }))
  return titles[1] and titles
end)

vim.api.nvim_win_set_cursor(0, { line, 8 })
vim.cmd.normal('K')
local float = await('a hover', function() return vim.b.lsp_floating_preview end)
seen.hover = table.concat(vim.api.nvim_buf_get_lines(vim.api.nvim_win_get_buf(float), 0, -1, true), '\n')

vim.cmd.normal('ggO// é😀')
await('a moved hint', function() return hint_on(line + 1, 'chase') end)
vim.cmd.normal((line + 1) .. 'GA é😀')
seen.edited = await('a stale hint', function() return hint_on(line + 1, 'stale') end)

vim.cmd.Hotspots()
seen.hotspots = await('hotspots', function()
  local lines = vim.tbl_map(function(item) return item.lnum end, vim.fn.getqflist())
  return lines[1] and lines
end)
io.stdout:write(vim.json.encode(seen))
"#;

#[test]
fn the_manuals_set_up_shows_a_recording_in_neovim() {
    if !have_tools(&["nvim"]) {
        return;
    }
    let sandbox = Sandbox::new();
    let blocks = MANUAL.split("```lua\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    let init = sandbox.write("init.lua", blocks.collect::<String>());
    let session = sandbox.write("session.lua", SESSION);
    let source = sandbox.write("kernels.c", std::fs::read(program("kernels.c")).unwrap());
    sandbox.compile(&source, &[]);

    let chase = mark("kernels.c", "chase_l2");
    let path = format!(
        "{}:{}",
        memlens_binary().parent().unwrap().display(),
        std::env::var("PATH").unwrap()
    );
    let mut neovim = sandbox.native_command(&[
        "nvim",
        "--headless",
        "-n",
        "-i",
        "NONE",
        "-u",
        &init,
        "-l",
        &session,
    ]);
    neovim.env("PATH", path).env("CHASE_LINE", chase.to_string());
    neovim
        .env("XDG_CONFIG_HOME", sandbox.path(".config"))
        .env("XDG_DATA_HOME", sandbox.path(".data"));
    let seen: Value = serde_json::from_str(&run(&mut neovim).success().stdout).unwrap();

    let text = |name: &str| seen[name].as_str().unwrap();
    assert!(text("hint").ends_with("s chase") && text("edited").ends_with("s stale"), "{seen}");
    assert!(text("hover").contains("Pointer chase") && text("hover").contains("run 1"), "{seen}");
    assert!(seen["lenses"][0].as_str().unwrap().contains("of memory cost"), "{seen}");
    assert!(seen["hotspots"].as_array().unwrap().contains(&json!(chase + 1)), "{seen}");
}
