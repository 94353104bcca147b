//! The elements that several parts use. A `&str` is plain text here, unless it is called `html`.

use crate::commands::report::Sheet;
use crate::render::svg::escaped;
use crate::render::text::{trim_end, trim_start};
use crate::render::{Fit, Table};
use memlens_report::wording::count;
use std::collections::HashMap;

const CELL_COLUMNS: usize = 56;
/// The most of a name that a tooltip or a sentence has.
const LONGEST_TEXT: usize = 400;

/// For a `file:line`, or a function without lines: the id of its place in the source part.
pub type Links = HashMap<String, String>;

pub fn text(text: &str) -> String {
    escaped(&trim_end(text, 4 * LONGEST_TEXT))
}

pub fn note(words: &str) -> String {
    format!("<p class=\"note\">{}</p>\n", text(words))
}

/// `html` as a link, if `place` is in the source part.
pub fn linked(html: String, place: &str, links: &Links) -> String {
    match links.get(place) {
        Some(id) => format!("<a href=\"#{id}\">{html}</a>"),
        None => html,
    }
}

pub fn table(table: &Table, links: &Links) -> String {
    let class = |fit| match fit {
        Fit::Number => " class=\"n\"",
        Fit::Wrap => " class=\"prose\"",
        _ => "",
    };
    let mut html = String::from("<div class=\"scroll\"><table>\n<thead><tr>");
    for heading in &table.headings {
        html += &format!("<th{}>{}</th>", class(heading.fit), text(&heading.title));
    }
    html += "</tr></thead>\n<tbody>\n";
    for row in &table.rows {
        html += "<tr>";
        for (cell, heading) in row.iter().zip(&table.headings) {
            let shown = match heading.fit {
                Fit::TrimStart => trim_start(cell, CELL_COLUMNS * 2 / 3),
                Fit::TrimEnd => trim_end(cell, CELL_COLUMNS),
                _ => cell.clone(),
            };
            let title = match shown == *cell {
                true => String::new(),
                false => format!(" title=\"{}\"", escaped(&trim_end(cell, LONGEST_TEXT))),
            };
            let content = linked(text(&shown), cell, links);
            html += &format!("<td{}{title}>{content}</td>", class(heading.fit));
        }
        html += "</tr>\n";
    }
    html + "</tbody></table></div>\n"
}

/// Nothing if it has no rows.
pub fn sheet(sheet: &Sheet, links: &Links) -> String {
    let shown = sheet.table.rows.len();
    if shown == 0 {
        return String::new();
    }
    let mut html = table(&sheet.table, links);
    let omission = (sheet.rows > shown).then(|| {
        let (shown, all) = (count(shown as u64), count(sheet.rows as u64));
        format!("These are the first {shown} of {all} rows; --limit sets how many.")
    });
    let notes = omission.iter().chain([&sheet.provenance]).chain(&sheet.notes);
    notes.filter(|words| !words.is_empty()).for_each(|words| html += &note(words));
    html
}

/// Titles with their HTML, of which the empty are left out. It opens on the title `first`, if that
/// is there. Radio buttons switch between them, so that no script is needed.
pub fn tabs(group: &str, mut panels: Vec<(String, String)>, first: &str) -> String {
    panels.retain(|(_, html)| !html.is_empty());
    if panels.is_empty() {
        return String::new();
    }
    let open = panels.iter().position(|(title, _)| title == first).unwrap_or(0);
    let mut all = String::from("<div class=\"tabs\">\n");
    for (at, (title, html)) in panels.iter().enumerate() {
        let checked = if at == open { " checked" } else { "" };
        all += &format!(
            "<input type=\"radio\" name=\"{group}\" id=\"{group}-{at}\"{checked}>\
             <label for=\"{group}-{at}\">{}</label>\n<div class=\"panel\">{html}</div>\n",
            escaped(&trim_end(title, CELL_COLUMNS))
        );
    }
    all + "</div>\n"
}
