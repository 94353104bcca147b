//! What every part of the page is made from.

use super::markup::note;
use memlens_report::pictures::Selection;
use memlens_report::reports::{By, Request};
use memlens_report::subset::Subset;

pub struct Report<'a> {
    pub request: Request<'a>,
    pub by: By,
    pub subset: &'a Subset,
    /// Its lines are in the report's order.
    pub run: Selection,
}

impl Report<'_> {
    /// Marks a part that cannot be narrowed, unless it is empty.
    pub fn of_whole_run(&self, html: String, subject: &str) -> String {
        if html.is_empty() || self.request.only.is_none() {
            return html;
        }
        html + &note(&format!("{subject} of the whole run: the filter does not apply."))
    }
}
