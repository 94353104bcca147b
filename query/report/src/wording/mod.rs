//! Every figure and finding is worded here, once, so that the report and the editor agree.

mod calls;
mod data;
mod explanation;
mod faults;
mod findings;
mod machine;
mod observed;
mod other_time;
mod paths;
mod prefetch;
mod runs;
mod units;
mod zone_lines;

pub use calls::caller_lines;
pub use data::{allocation_lines, data_lines, object_text};
pub use explanation::{Explanation, circumstances, explain, inlay_hint, no_cause};
pub use faults::fault_lines;
pub use findings::{WithFindingTexts, finding_text, finding_title};
pub use machine::{machine_origin, modelled_for};
pub use paths::{file_and_line, file_name, short_path};
pub use prefetch::{fix_title, refusal_text, verdict_name, verdict_text};
pub use runs::{known_total, paragraphs, provenance, run_title, totals_text, warnings};
pub use units::{UNKNOWN, bytes, count, counted, duration, fine_percent, fractional_duration};
pub use units::{joules, percent, real, seconds_text};
pub use zone_lines::{zone_figures, zone_hint};
