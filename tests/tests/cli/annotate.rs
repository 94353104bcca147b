//! `memlens annotate`, and `memlens demo`, which ends with it.

use crate::common::{assert_fails, json};
use memlens_tests::{Sandbox, run};

#[test]
fn the_stored_text_is_annotated_after_the_file_is_gone() {
    let sandbox = Sandbox::new();
    let part = |name: &str, count| {
        format!(
            "// \x1b[2J ```\nstatic volatile int x;\nvoid {name}(void) {{\n\
             \tfor (int i = 0; i < {count}; i++)\n\t\t(void)x; // hot\n}}\n"
        )
    };
    sandbox.write("a/part.c", part("a", 777));
    sandbox.write("b/part.c", part("b", 555));
    sandbox.write("main.c", "void a(void), b(void);\nint main(void) { a(); b(); }\n");
    sandbox.run(&["gcc", "-O1", "-g", "main.c", "a/part.c", "b/part.c", "-o", "app"]).success();
    sandbox.record(&[], &["./app"]).success();
    std::fs::remove_dir_all(sandbox.path("a")).unwrap();

    let listing = sandbox.memlens(&["annotate", "a/part.c"]).success().stdout;
    assert!(
        listing.lines().any(|line| line.contains(" 777 ") && line.ends_with("(void)x; // hot")),
        "{listing}"
    );
    assert!(listing.contains(r"\x1b[2J") && !listing.contains('\x1b'), "{listing}");
    let brief = sandbox.memlens(&["annotate", "a/part.c", "--context", "0"]).success().stdout;
    assert!(brief.contains("// hot") && !brief.contains("volatile"), "{brief}");
    let markdown =
        sandbox.memlens(&["annotate", "a/part.c", "--format", "markdown"]).success().stdout;
    assert!(markdown.contains("\n````text\n") && markdown.contains("\n````\n"), "{markdown}");

    let rows = json(&sandbox, &["annotate", &sandbox.path("b/../b/part.c")]);
    let hot = rows.iter().find(|row| row["line"] == 5).unwrap();
    assert_eq!((&hot["loads"], &hot["text"]), (&555.into(), &"\t\t(void)x; // hot".into()));

    assert_fails(sandbox.memlens(&["annotate", "part.c"]), &["a/part.c", "b/part.c"]);
    assert_fails(sandbox.memlens(&["annotate", "art.c"]), &["no lines in art.c", "main.c"]);
    sandbox.record(&[], &["true"]).success();
    assert_fails(sandbox.memlens(&["annotate", "b/part.c"]), &["--run 1"]);
}

#[test]
fn the_demo_shows_a_pointer_chase_and_keeps_its_run() {
    let sandbox = Sandbox::new();
    let demo = sandbox.memlens(&["demo"]).success();
    let links = demo.stdout.lines().find(|line| line.contains("n = n->next"));
    assert!(links.is_some_and(|line| line.contains("chase")), "{demo}");
    let rows = json(&sandbox, &["annotate", "memlens-demo.c", "--run", "demo"]);
    let by_rows = rows.iter().find(|row| row["text"].as_str().unwrap().contains("sum += grid[i]"));
    assert_eq!(by_rows.unwrap()["loads"], 4 * 1024 * 2048);
}

#[test]
fn the_demo_says_when_there_is_no_compiler() {
    let sandbox = Sandbox::new();
    let demo = run(sandbox.memlens_command(&["demo"]).env("PATH", sandbox.root()));
    assert_fails(demo, &["`cc`", "Install"]);
}
