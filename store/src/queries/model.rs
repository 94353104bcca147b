//! What a run saw of a model.

use crate::Result;
use crate::database::quote;
use crate::sql::{Answer, Session};

/// The operators inside each delegate node of a LiteRT profile.
pub fn delegates(session: &Session) -> Result<Option<Answer>> {
    session.query(
        "SELECT parent AS delegate, name AS operator, count(*) AS count, sum(calls)::BIGINT AS calls,
             sum(duration_ns)::BIGINT AS time_ns
         FROM zones WHERE kind = 'op' AND parent IN (SELECT name FROM zones WHERE kind = 'delegate')
         GROUP BY parent, name ORDER BY min(min(start_ns)) OVER (PARTITION BY parent), 3 DESC, name",
    )
}

/// The faults and accesses of each tensor of the model at `path`, or of any model. `None` if the
/// run has no such model.
pub fn tensor_use(session: &Session, path: Option<&str>) -> Result<Option<Answer>> {
    let is_model = path.map_or("true".into(), |it| format!("path = {}", quote(it)));
    if session.stream(&format!("SELECT 1 FROM tensors WHERE {is_model} LIMIT 1"))?.is_empty() {
        return Ok(None);
    }
    session.query(&format!(
        "SELECT tensor AS name, sum(faults)::BIGINT AS faults, sum(major)::BIGINT AS major_faults,
             sum(wait)::BIGINT AS fault_ns, sum(samples)::BIGINT AS samples, sum(loads)::BIGINT AS accesses
         FROM (
             SELECT path, tensor, 1 AS faults, major::INT AS major, duration_ns AS wait, NULL AS samples, NULL AS loads FROM faults
             UNION ALL SELECT path, tensor, NULL, NULL, NULL, 1, weight FROM accesses)
         WHERE tensor IS NOT NULL AND {is_model} GROUP BY path, tensor ORDER BY 4 DESC NULLS LAST, 6 DESC, tensor"
    ))
}
