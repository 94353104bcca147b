//! Run files of other versions of memlens.

use crate::sample::{add_run, empty_store, select, session};
use crate::views::assert_shows_the_sample;
use memlens_store::{Catalog, Error, RunId, RunWriter, Store};
use std::fs;

/// Changes run 1 as another version might have written it, and drops the index of it.
fn alter(store: &Store, script: &str) {
    duckdb::Connection::open(store.run_path(RunId(1))).unwrap().execute_batch(script).unwrap();
    fs::remove_file(store.catalog_path()).unwrap();
}

/// Each file is the sample as it was first written in its format. Never write one again: add another.
#[test]
fn every_format_stays_readable() {
    for packed in [&include_bytes!("format-1.duckdb.gz")[..], include_bytes!("format-2.duckdb.gz")]
    {
        let (_directory, store) = empty_store();
        store.create().unwrap();
        let mut file = fs::File::create(store.run_path(RunId(1))).unwrap();
        std::io::copy(&mut flate2::read::GzDecoder::new(packed), &mut file).unwrap();
        add_run(&store, "beside a run of today");
        assert_shows_the_sample(&session(&store));
        let file = memlens_store::RunFile::open(&store, RunId(1)).unwrap();
        assert!(file.site_parts().unwrap().iter().all(|part| part.amount.other_ns == [0.0; 3]));
    }
}

#[test]
fn parts_without_other_times_have_none() {
    let (_directory, store) = empty_store();
    add_run(&store, "old");
    alter(&store, "ALTER TABLE site_parts DROP page_faults; ALTER TABLE site_parts DROP locked_ns");
    let parts = memlens_store::RunFile::open(&store, RunId(1)).unwrap().site_parts().unwrap();
    assert!(!parts.is_empty() && parts.iter().all(|part| part.amount.page_faults == 0.0));
}

#[test]
fn what_an_older_file_lacks_is_empty_or_null() {
    let (_directory, store) = empty_store();
    add_run(&store, "old");
    alter(&store, "DROP TABLE threads; ALTER TABLE functions DROP tlb_misses");
    add_run(&store, "new");
    let session = session(&store);
    assert_eq!(select(&session, "SELECT run FROM threads"), ["2"]);
    assert_eq!(select(&session, "SELECT tlb_misses FROM functions ORDER BY run"), ["NULL", "60"]);
}

#[test]
fn what_a_newer_file_adds_is_ignored() {
    let (_directory, store) = empty_store();
    add_run(&store, "a");
    alter(&store, "CREATE TABLE novel AS SELECT 1 AS x; ALTER TABLE sites ADD novel INT");
    assert_shows_the_sample(&session(&store));
}

#[test]
fn a_run_of_a_newer_format_is_refused() {
    let (_directory, store) = empty_store();
    add_run(&store, "a");
    alter(&store, "UPDATE run SET format = 99");
    let refusal = Catalog::open(&store).unwrap().run(None);
    assert!(matches!(refusal, Err(Error::NewerFormat { found: 99, .. })), "{refusal:?}");
}

#[test]
fn an_older_catalog_is_rebuilt_and_hands_on_its_last_id() {
    let (_directory, store) = empty_store();
    add_run(&store, "kept");
    add_run(&store, "removed");
    Catalog::open(&store).unwrap().remove(RunId(2)).unwrap();
    let catalog = rusqlite::Connection::open(store.catalog_path()).unwrap();
    catalog.pragma_update(None, "user_version", 2).unwrap();
    drop(catalog);
    add_run(&store, "new");
    let runs = Catalog::open(&store).unwrap().runs().unwrap();
    assert_eq!(Vec::from_iter(runs.iter().map(|run| run.id.0)), [1, 3]);
}

#[test]
fn a_catalog_of_a_newer_format_is_refused_and_left_alone() {
    let (_directory, store) = empty_store();
    add_run(&store, "a");
    let catalog = rusqlite::Connection::open(store.catalog_path()).unwrap();
    catalog.pragma_update(None, "user_version", 99).unwrap();
    drop(catalog);
    let before = fs::read(store.catalog_path()).unwrap();
    assert!(matches!(Catalog::open(&store), Err(Error::NewerFormat { found: 99, .. })));
    assert!(matches!(RunWriter::create(&store), Err(Error::NewerFormat { .. })));
    assert_eq!(fs::read(store.catalog_path()).unwrap(), before);
}
