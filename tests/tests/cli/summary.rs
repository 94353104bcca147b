//! `memlens summary`

use crate::common::{assert_fails, json};
use crate::plot::import_profile;
use memlens_tests::Sandbox;
use std::fs;

const START: &str = "<!-- memlens:summary:start -->";
const END: &str = "<!-- memlens:summary:end -->";

/// Each link of `text` leads from `folder` to a file.
#[track_caller]
fn assert_links(sandbox: &Sandbox, folder: &str, text: &str, count: usize) {
    let links: Vec<_> =
        text.split("[plot](").skip(1).filter_map(|it| it.split(')').next()).collect();
    let exists = |link: &&str| sandbox.root().join(folder).join(link.replace("%20", " ")).is_file();
    assert!(links.len() == count && links.iter().all(exists), "{text}");
}

#[test]
fn only_the_table_is_rewritten_and_its_links_lead_to_plots() {
    let sandbox = Sandbox::new();
    import_profile(&sandbox, "first", 20.0);
    import_profile(&sandbox, &format!("../a|b\n{END}"), 25.0);
    let before = format!("\u{feff}# Log\n\r\n{START}\r\n").into_bytes();
    let after = [format!("{END}\r\nLatin-1: ").as_bytes(), b"\xe9"].concat();
    let path = sandbox.write("docs/log.md", [&before[..], b"stale\r\n", &after].concat());
    let update = ["summary", "--update", "docs/log.md", "--plots", "my plots"];
    sandbox.memlens(&update).success();

    let once = fs::read(&path).unwrap();
    let table =
        once.strip_prefix(&before[..]).and_then(|rest| rest.strip_suffix(&after[..])).unwrap();
    let table = String::from_utf8_lossy(table);
    let rows: Vec<_> = table.trim().split("\r\n").collect();
    assert!(rows.len() == 4 && rows[2].starts_with(r"| 2 | ../a\|b"), "{table}");
    assert!(
        rows[3].contains("| 3000.0 | 20.00 | 50.0 | 29.5 → 40.0 (max 40.0) | 4 GiB | 1000 MiB |"),
        "{table}"
    );
    assert_links(&sandbox, "docs", &table, 2);
    assert!(sandbox.memlens(&update).success().stderr.contains("no change"));
    assert_eq!(fs::read(&path).unwrap(), once);

    assert_links(&sandbox, "", &sandbox.memlens(&["summary"]).success().stdout, 2);
    assert_eq!(json(&sandbox, &["summary", "--run", "first"])[0]["tokens_per_s"], 50);
}

#[test]
fn missing_markers_are_added_and_stray_ones_change_nothing() {
    let sandbox = Sandbox::new();
    import_profile(&sandbox, "first", 20.0);
    for (text, problem) in [
        (format!("{START}\ntext\n"), "no end marker"),
        (format!("{END}\n{START}\n"), "start marker at line 2"),
        (format!("{START}\n{END}\n{START}\n{END}\n"), "start markers at lines 1, 3"),
    ] {
        let path = sandbox.write("README.md", &text);
        assert_fails(sandbox.memlens(&["summary", "--update", &path]), &["README.md", problem]);
        assert!(
            fs::read_to_string(path).unwrap() == text && !sandbox.root().join("plots").exists()
        );
    }
    sandbox.write("README.md", "# Title");
    for (name, beginning) in [("README.md", "# Title\n\n"), ("new.md", "")] {
        sandbox.memlens(&["summary", "--update", name]).success();
        let text = fs::read_to_string(sandbox.path(name)).unwrap();
        assert!(
            text.starts_with(&format!("{beginning}{START}\n"))
                && text.ends_with(&format!("{END}\n"))
        );
        assert_links(&sandbox, "", &text, 1);
    }
}
