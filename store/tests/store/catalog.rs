//! The catalog agrees with the run files, whatever happens to either.

use crate::sample::{self, HEADER, MAIN, add_run, empty_store};
use memlens_rows::{ModuleId, Totals};
use memlens_store::{Catalog, Error, RunId, Scope, Store};
use std::fs;

fn ids(store: &Store) -> Vec<u32> {
    Catalog::open(store).unwrap().runs().unwrap().iter().map(|run| run.id.0).collect()
}

fn assert_holds_the_sample(store: &Store) {
    let catalog = Catalog::open(store).unwrap();
    let run = catalog.run(None).unwrap();
    assert_eq!(run.info, sample::info("a"));
    let (time_ns, cost_ns) = (Some(900), Some(800));
    assert_eq!(
        run.totals,
        Totals { loads: 107, stores: 1, time_ns, cost_ns, samples: 3, ..Totals::default() }
    );
    let run = run.id;
    assert_eq!(catalog.lines(run, Scope::Project).unwrap(), sample::lines(MAIN, 2, "main"));
    assert_eq!(catalog.lines(run, Scope::Innermost).unwrap(), sample::lines(HEADER, 40, "at"));
    assert_eq!(
        catalog.line(run, Scope::Project, MAIN, 2).unwrap().unwrap().measures,
        sample::chase()
    );
    assert_eq!(catalog.line(run, Scope::Innermost, MAIN, 2).unwrap(), None);
    assert_eq!(catalog.file_lines(run, Scope::Project, MAIN).unwrap().len(), 1);
    assert_eq!(catalog.source_text(run, MAIN).unwrap().as_deref(), Some(sample::TEXT));
    assert_eq!(
        catalog.function(run, ModuleId(0), "main").unwrap().unwrap().measures,
        sample::chase()
    );
    assert_eq!(catalog.files_at("/p/main.cc").unwrap()[0].id, MAIN);
    assert_eq!(catalog.files_ending_with("include/vector").unwrap()[0].id, HEADER);
    assert_eq!(catalog.files_ending_with("ain.cc").unwrap(), []);
    assert_eq!(catalog.modules(run).unwrap()[1].path, "/lib/libc.so.6");
    assert_eq!(catalog.threads(run).unwrap()[0].loads, Some(96));
    assert_eq!(catalog.stats(run).unwrap()[0].value, 2);
}

#[test]
fn a_lost_or_damaged_catalog_is_rebuilt_with_the_same_rows() {
    let (_directory, store) = empty_store();
    add_run(&store, "a");
    assert_holds_the_sample(&store);
    fs::remove_file(store.catalog_path()).unwrap();
    assert_holds_the_sample(&store);
    fs::write(store.catalog_path(), [0x55; 8192]).unwrap();
    assert_holds_the_sample(&store);

    let mut bytes = fs::read(store.catalog_path()).unwrap();
    bytes[4096..].fill(0x55);
    fs::write(store.catalog_path(), bytes).unwrap();
    assert_holds_the_sample(&store);
}

#[test]
fn the_run_files_decide_which_runs_exist() {
    let (_directory, store) = empty_store();
    let first = add_run(&store, "a");
    // As a recorder leaves it if killed after the rename, and `rm` if killed after the unlink.
    fs::rename(store.run_path(first), store.run_path(RunId(5))).unwrap();
    assert_eq!(add_run(&store, "b"), RunId(6));
    assert_eq!(ids(&store), [5, 6]);
}

#[test]
fn an_unfinished_run_is_invisible_and_leaves_nothing() {
    let (_directory, store) = empty_store();
    let writer = sample::writer(&store);
    assert!(matches!(Catalog::open(&store).unwrap().run(None), Err(Error::Empty { .. })));
    drop(writer);
    let left =
        fs::read_dir(store.path().join("runs")).unwrap().map(|entry| entry.unwrap().file_name());
    assert_eq!(left.collect::<Vec<_>>(), [".lock"]);
}

#[test]
fn names_mean_the_latest_run_and_ids_are_not_reused() {
    let (_directory, store) = empty_store();
    let runs = ["a", "a", "b"].map(|name| add_run(&store, name));
    let mut catalog = Catalog::open(&store).unwrap();
    assert_eq!(catalog.resolve(Some("a")).unwrap(), runs[1]);
    assert_eq!(catalog.resolve(Some("1")).unwrap(), runs[0]);
    catalog.remove(runs[2]).unwrap();
    assert!(matches!(catalog.run(Some("b")), Err(Error::NoSuchRun { .. })));
    assert_eq!(add_run(&store, "c"), RunId(4));
}

#[test]
fn a_reader_notices_new_runs_and_a_replaced_store() {
    let (_directory, store) = empty_store();
    assert!(matches!(Catalog::open(&store), Err(Error::Empty { .. })));
    assert!(!store.path().exists());
    add_run(&store, "a");
    let mut catalog = Catalog::open(&store).unwrap();
    assert!(!catalog.refresh().unwrap());
    add_run(&store, "b");
    assert!(catalog.refresh().unwrap());
    assert!(!catalog.refresh().unwrap());

    fs::remove_dir_all(store.path()).unwrap();
    assert!(matches!(catalog.refresh(), Err(Error::Empty { .. })));
    add_run(&store, "c");
    assert!(catalog.refresh().unwrap());
    assert_eq!(catalog.run(None).unwrap().info, sample::info("c"));
}

#[test]
fn writers_that_start_together_each_get_an_id() {
    let (_directory, store) = empty_store();
    std::thread::scope(|scope| {
        for _ in 0..6 {
            scope.spawn(|| (add_run(&store, "a"), ids(&store)));
        }
    });
    assert_eq!(ids(&store), [1, 2, 3, 4, 5, 6]);
}

#[test]
fn a_damaged_run_spares_the_others_and_can_be_removed() {
    let (_directory, store) = empty_store();
    add_run(&store, "a");
    fs::write(store.run_path(RunId(2)), "not a database").unwrap();
    let mut catalog = Catalog::open(&store).unwrap();
    assert!(matches!(catalog.run(None), Err(Error::DamagedRun { run: RunId(2), .. })));
    assert_eq!(catalog.run(Some("a")).unwrap().id, RunId(1));
    catalog.remove(catalog.resolve(Some("2")).unwrap()).unwrap();
    assert_holds_the_sample(&store);
}
