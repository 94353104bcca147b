//! `prompt show` and `prompt set`.

use crate::common::*;
use memlens_tests::Sandbox;
use memlens_tests::sample;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

const FILE: &str = "\u{feff}[\r\n\t{\r\n\t\t\"prompt\": [\" 새벽\", \"two \"],\r\n\t\t\"mine\": {\"top_k\": 1e-7},\r\n\t\t\"top_k\": 5\r\n\t},\r\n\t{\"temperature\": 1.0, \"top_p\": 0.50}\r\n]";

#[test]
fn prompts_are_shown_as_the_scripts_of_flash_slim_expect() {
    let sandbox = Sandbox::new();
    let expected = "ARRAY 2\nITEM 0 0 0.7 5 0.9 1.0 False\nPROMPT_START\n새벽\ntwo\nPROMPT_END\n\
                    ITEM 1 0 1.0 40 0.5 1.0 False\nPROMPT_START\n\nPROMPT_END\n";
    assert_eq!(
        sandbox.memlens(&["prompt", "show", &sandbox.write("p.json", FILE)]).success().stdout,
        expected
    );
    let Some(folder) = sample("flash-slim/prompts") else { return };
    let rows = json(&sandbox, &["prompt", "show", &format!("{folder}/set_1_line.json")]);
    let lengths: Vec<_> =
        rows.iter().map(|row| row["prompt"].as_str().unwrap().chars().count()).collect();
    assert_eq!(lengths, [22, 57, 319, 595, 1314, 2631]);
}

#[test]
fn only_the_named_values_change() {
    let sandbox = Sandbox::new();
    let path = sandbox.write("p.json", FILE);
    fs::set_permissions(&path, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&path, sandbox.path("link.json")).unwrap();
    sandbox
        .memlens(&["prompt", "set", "link.json", "--item", "0", "--top-k", "9", "seed=7"])
        .success();
    let changed = FILE.replace("\"top_k\": 5", "\"top_k\": 9,\r\n\t\t\"seed\": 7");
    assert_eq!(fs::read_to_string(&path).unwrap(), changed);
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o640);

    sandbox.write("cut.json", "[{\"prompt\": ");
    for (arguments, status, words) in [
        (&["cut.json", "top_k=1"][..], 1, "cut.json: it is not JSON"),
        (&["--top-p", "1.5"], 2, "from 0 to 1"),
        (&["--item", "2", "top_k=1"], 1, "no item 2"),
    ] {
        let output =
            sandbox.memlens(&[&["prompt", "set", "p.json"], arguments].concat()).exits(status);
        assert!(output.stderr.contains(words), "{output}");
    }
    assert_eq!(fs::read_to_string(&path).unwrap(), changed);

    sandbox.memlens(&["prompt", "set", "p.json", "--item", "1"]).success();
    let defaults = "0.50,\"repetition_penalty\": 1.0,\"enable_repetition_penalty\": false";
    assert_eq!(fs::read_to_string(&path).unwrap(), changed.replace("0.50", defaults));
}
