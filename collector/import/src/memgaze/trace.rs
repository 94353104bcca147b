//! Reads a trace of any variant. Its first row says which.

use super::call_paths;
use super::row::{MODULES_HEADING, ROWS_HEADING, Row, fields, has_prefix, is_raw};
use super::samples::Samples;
use super::sites::Sites;
use crate::text::{Line, Lines};
use crate::{BadRow, Input, Result, Rows};
use memlens_rows::Stat;

const MAX_MODULES: usize = 1 << 16;
const MAX_PATH_BYTES: usize = 4096;

pub fn read(input: &mut Input, mut samples: Samples, rows: &mut Rows<'_>) -> Result<Sites> {
    let mut lines = Lines::open(input)?;
    let (mut columns, mut lists_modules) = (None, false);
    while let Some(line) = lines.read()? {
        let row = match Row::parse(line.text) {
            Ok(row) => row,
            Err(cause) => {
                other_line(line, cause, &mut lists_modules, &mut samples.sites, rows)?;
                continue;
            }
        };
        let (has_sample, has_module) = (row.sample.is_some(), row.module.is_some());
        let (with_samples, with_modules) = *columns.get_or_insert_with(|| {
            // Of the variants with four fields, only the load-latency script omits the `0x`.
            samples.are_single = !has_sample && row.second.is_none() && !has_prefix(line.text);
            let without_ids = if samples.are_single { "ldlat" } else { "memcamera" };
            rows.info.source = if has_sample { "memgaze" } else { without_ids }.into();
            (has_sample, has_module)
        });
        lists_modules = false;
        let is_short = || has_module != with_modules || row.sample < samples.last_sample();
        if has_sample != with_samples {
            line.reject(rows, "its number of fields differs from the first row's");
        } else if !line.is_ended && is_short() {
            rows.cut_off(line.place());
        } else {
            let site =
                samples.sites.visit(row.module, row.ip).map_err(|cause| line.error(cause))?;
            samples.add(site, &row, rows)?;
        }
    }
    samples.finish(rows)
}

#[cold]
fn other_line(
    line: Line<'_>,
    cause: BadRow,
    lists_modules: &mut bool,
    sites: &mut Sites,
    rows: &mut Rows<'_>,
) -> Result<()> {
    let text = line.text.trim();
    let module = || {
        let (path, id) = text.rsplit_once([' ', '\t']).filter(|_| text.len() <= MAX_PATH_BYTES)?;
        Some((id.parse().ok()?, path.trim().to_owned()))
    };
    if text.starts_with(MODULES_HEADING) || text.starts_with(ROWS_HEADING) {
        *lists_modules = text.starts_with(MODULES_HEADING);
    } else if text.starts_with(call_paths::MARK) {
        rows.count(Stat::SkippedEvents, 1);
    } else if is_raw(text) && sites.sites.is_empty() {
        return Err(line.error(
            "this is the raw output of MemGaze's perf script, whose addresses are still in halves. \
             Finish it with memgaze-xtrace, or import the perf.data",
        ));
    } else if *lists_modules
        && sites.modules.len() < MAX_MODULES
        && let Some((id, path)) = module()
    {
        sites.modules.insert(id, path);
    } else if !text.starts_with('#') && fields(text).next().is_some() {
        line.reject(rows, cause);
    }
    Ok(())
}
