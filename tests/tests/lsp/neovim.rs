//! Headless Neovim, set up with the very Lua that the manual gives.

use crate::project::{editor, kernels, manual_blocks};
use memlens_tests::{have_tools, run};
use serde_json::{Value, json};

const OPEN: &str = r#"
local line, seen = tonumber(vim.env.CHASE_LINE), {}
local function await(what, look)
  local found
  assert(vim.wait(150000, function() found = look(); return found end, 20), 'never came: ' .. what)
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
"#;

/// Does what a person would, and prints what the editor then shows.
const SESSION: &str = r#"
vim.ui.select = function(answers, options, choose) seen.question = options.prompt; choose(answers[1]) end
vim.fn.inputlist = function(lines) seen.question = lines[1]; return 1 end
vim.cmd('Memlens record ./kernels chase_l2')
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

vim.cmd('Memlens hotspots')
seen.hotspots = await('hotspots', function()
  local lines = vim.tbl_map(function(item) return item.lnum end, vim.fn.getqflist())
  return lines[1] and lines
end)

vim.cmd('Memlens sql select 6 * 7 * 101 as answer')
await('an answer', function() return vim.fn.search('4242', 'nw') > 0 end)
io.stdout:write(vim.json.encode(seen))
"#;

#[test]
fn the_manuals_set_up_shows_a_recording_in_neovim() {
    if !have_tools(&["nvim"]) {
        return;
    }
    let (sandbox, chase) = kernels();
    let [plain, plugin] = manual_blocks("lua")[..] else { panic!("two set-ups") };
    let session = |init: &str, session: &str| {
        let (init, session) = (
            sandbox.write("init.lua", init),
            sandbox.write("session.lua", [OPEN, session].concat()),
        );
        let words = ["nvim", "--headless", "-n", "-i", "NONE", "-u", &init, "-l", &session];
        run(editor(&sandbox, &words).env("CHASE_LINE", chase.to_string())).success().stdout
    };
    let seen: Value = serde_json::from_str(&session(plugin, SESSION)).unwrap();

    let text = |name: &str| seen[name].as_str().unwrap();
    assert!(text("question").contains("`memlens record ./kernels chase_l2`"), "{seen}");
    assert!(text("hint").ends_with("s chase") && text("edited").ends_with("s stale"), "{seen}");
    assert!(text("hover").contains("Pointer chase") && text("hover").contains("run 1"), "{seen}");
    assert!(seen["lenses"][0].as_str().unwrap().contains("of memory cost"), "{seen}");
    assert!(seen["hotspots"].as_array().unwrap().contains(&json!(chase + 1)), "{seen}");

    let hint = "io.stdout:write(await('a hint', function() return hint_on(line, 'chase') end))";
    assert_eq!(session(plain, hint), text("hint"));
}
