//! What a run saw of a model.

use super::sheet::Sheet;
use super::{Args, View};
use crate::describe;
use anyhow::{Result, ensure};
use memlens_store::Store;
use memlens_store::sql::{Session, Value};

const DELEGATES: &str = "
    SELECT parent, name, count(*), sum(calls)::BIGINT, sum(duration_ns)::BIGINT FROM zones
    WHERE kind = 'op' AND parent IN (SELECT name FROM zones WHERE kind = 'delegate')
    GROUP BY parent, name ORDER BY min(min(start_ns)) OVER (PARTITION BY parent), 3 DESC, name";

/// `PATH` stands for a condition on the model's path.
const USE: &str = "
    SELECT tensor, sum(faults)::BIGINT, sum(major)::BIGINT, sum(wait)::BIGINT, sum(samples)::BIGINT, sum(loads)::BIGINT
    FROM (
        SELECT path, tensor, 1 AS faults, major::INT AS major, duration_ns AS wait, NULL AS samples, NULL AS loads FROM faults
        UNION ALL SELECT path, tensor, NULL, NULL, NULL, 1, weight FROM accesses)
    WHERE tensor IS NOT NULL AND PATH GROUP BY path, tensor ORDER BY 4 DESC NULLS LAST, 6 DESC, tensor";

/// Without `--run`, the latest one speaks if it has anything to say, and its faults are no error.
pub fn sheets(args: &Args, store: &Store, path: Option<&str>) -> Result<Vec<Sheet>> {
    match &args.run {
        None if !store.exists() => Ok(Vec::new()),
        None => Ok(read(args, store, path).unwrap_or_default()),
        Some(name) => {
            let sheets = read(args, store, path)?;
            ensure!(
                !sheets.is_empty(),
                "run {name} neither used this model nor is a LiteRT profile with delegate nodes"
            );
            Ok(sheets)
        }
    }
}

fn read(args: &Args, store: &Store, path: Option<&str>) -> Result<Vec<Sheet>> {
    let catalog = args.sharing.catalog_for(&args.output, store)?;
    let run = catalog.run(args.run.as_deref())?;
    let session = Session::open(&catalog, &[run.id])?;
    let rows = |query: &str| -> Result<Vec<serde_json::Value>> {
        let cell = |value| match value {
            Value::Text(text) => text.into(),
            Value::Number(digits) => digits.parse().unwrap_or_default(),
            _ => serde_json::Value::Null,
        };
        let answer = session.query(query)?;
        Ok(answer
            .iter()
            .flat_map(|it| it.rows())
            .map(|row| row.into_iter().map(cell).collect())
            .collect())
    };
    let is_model =
        path.map_or("true".into(), |path| format!("path = '{}'", path.replace('\'', "''")));
    let is_used = !rows(&format!("SELECT 1 FROM tensors WHERE {is_model} LIMIT 1"))?.is_empty();
    let title = describe::title(&run);
    let sheets = [
        Sheet {
            view: View::Delegates,
            title: format!("Operators inside each delegate node. {title}"),
            columns: vec!["delegate", "operator", "count", "calls", "time_ns"],
            rows: rows(DELEGATES)?,
        },
        Sheet {
            view: View::Use,
            title: format!("Faults, and accesses estimated from samples. {title}"),
            columns: vec!["name", "faults", "major_faults", "fault_ns", "samples", "accesses"],
            rows: if is_used { rows(&USE.replace("PATH", &is_model))? } else { Vec::new() },
        },
    ];
    Ok(sheets.into_iter().filter(|sheet| !sheet.rows.is_empty()).collect())
}
