//! The elements that several parts use. A `&str` is plain text here, unless it is called `html`.

use memlens_report::sheet::{Audience, Grid, Kind, Sheet};
use memlens_report::text::{escaped, trim_end, trim_start};
use memlens_report::wording::{count, explain};
use memlens_rows::{Measures, Totals};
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

pub fn cards(html: String) -> String {
    if html.is_empty() { html } else { format!("<div class=\"cards\">\n{html}</div>\n") }
}

pub fn table(grid: &Grid, links: &Links) -> String {
    let class = |kind: Kind| match kind {
        Kind::Prose => " class=\"prose\"",
        _ if kind.is_number() => " class=\"n\"",
        _ => "",
    };
    let mut html = String::from("<div class=\"scroll\"><table>\n<thead><tr>");
    for column in &grid.columns {
        html += &format!("<th{}>{}</th>", class(column.kind), text(&column.title));
    }
    html += "</tr></thead>\n<tbody>\n";
    for row in &grid.rows {
        html += "<tr>";
        for (cell, column) in row.iter().zip(&grid.columns) {
            let shown = match column.kind {
                Kind::Path => trim_start(cell, CELL_COLUMNS * 2 / 3),
                Kind::Text => trim_end(cell, CELL_COLUMNS),
                _ => cell.clone(),
            };
            let whole = || format!(" title=\"{}\"", escaped(&trim_end(cell, LONGEST_TEXT)));
            let title = if shown == *cell { String::new() } else { whole() };
            let content = linked(text(&shown), cell, links);
            html += &format!("<td{}{title}>{content}</td>", class(column.kind));
        }
        html += "</tr>\n";
    }
    html + "</tbody></table></div>\n"
}

/// Its tables that have rows. The page says once what heads and ends every sheet of a run.
pub fn sheet(sheet: &Sheet<'_>, links: &Links) -> String {
    let mut html = String::new();
    for it in sheet.tables.iter().filter(|it| it.row_count > 0 && it.audience != Audience::Data) {
        html += &table(&it.grid(), links);
        let [shown, all] = [it.row_count, it.row_count + it.left_out].map(|it| count(it as u64));
        let omission = (it.left_out > 0)
            .then(|| format!("These are the first {shown} of {all} rows; --limit sets how many."));
        let notes =
            omission.iter().chain(&sheet.provenance).chain(it.notes.iter().map(|it| &it.text));
        notes.filter(|words| !words.is_empty()).for_each(|words| html += &note(words));
    }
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

/// What a hover says, with `html` under the headline.
pub fn explanation(measures: &Measures, totals: &Totals, html: &str) -> String {
    let words = explain(measures, totals.cost_ns.unwrap_or(0));
    let mut all = format!("<h3>{}</h3>{html}", text(&words.headline));
    words.finding.iter().for_each(|it| all += &format!("<p class=\"advice\">{}</p>", text(it)));
    words.details().for_each(|line| all += &format!("<p>{}</p>", text(line)));
    all + &note(&words.provenance)
}
