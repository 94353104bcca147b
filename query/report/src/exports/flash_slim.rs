//! Flash-SLiM's operator profile, which its planner and `memlens plan io --profile` read.

use crate::error::{Error, Result};
use crate::text::printable;
use memlens_store::queries::exports::operator_times;
use memlens_store::sql::Session;
use memlens_store::{Catalog, Run};

pub fn export(catalog: &Catalog, run: &Run) -> Result<String> {
    let session = Session::open(catalog, &[run.id])?;
    let mut rows = operator_times(&session)?;
    if rows.is_empty() {
        let lacked =
            "operators. They come from the probes ops_start and ops_check, or from --op-function";
        return Err(Error::lacks(run.id, lacked));
    }
    let mut text = "===== Ops Report (start–stop) =====\n\n-- Summary by Ops --\n".to_owned();
    text += &line("Ops", ["Count", "Avg(ms)", "Min(ms)", "Max(ms)", "Total(ms)"].map(Into::into));
    for row in rows.by_ref() {
        let ms = |at: usize| format!("{:.3}", row[at].number::<f64>().unwrap_or(0.0) / 1e6);
        let name = printable(row[0].text().unwrap_or_default());
        text += &line(&name, [row[1].to_string(), ms(2), ms(3), ms(4), ms(5)]);
    }
    rows.finish()?;
    Ok(text)
}

fn line(name: &str, figures: [String; 5]) -> String {
    format!("{name:45}{}\n", figures.map(|figure| format!(" {figure:>11}")).concat())
}
