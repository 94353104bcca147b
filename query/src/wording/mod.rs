//! Every figure and finding is worded here, once, so that the report and the editor agree.

mod explanation;
mod findings;
mod stats;
mod units;

pub use explanation::{Explanation, explain, inlay_hint};
pub use findings::{finding_text, finding_title};
pub use stats::{StatMeaning, stat_meaning};
pub use units::{bytes, count, duration, percent};
