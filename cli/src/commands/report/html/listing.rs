//! A file's lines, each shaded by its cost and opening on its explanation and assembly.

use super::markup::{self, Links, explanation, note, text};
use memlens_report::pictures::Selection;
use memlens_report::pictures::assembly::Assembly;
use memlens_report::pictures::sources::Sources;
use memlens_report::ranking::is_notable;
use memlens_report::text::{expand_tabs, trim_end};
use memlens_report::wording::{counted, inlay_hint};
use memlens_rows::names::short_name;
use std::collections::{BTreeMap, BTreeSet, HashMap};

const OPEN_LINES: usize = 3;
/// A file is shown whole if it has no more lines than the first, while the second lasts.
const WHOLE_FILE: usize = 600;
const WHOLE_FILES: usize = 2400;
/// Otherwise it shows so many lines round each explained one.
const CONTEXT: u32 = 6;
const LONGEST_LINE: usize = 200;
/// The shares of the hottest line at which the styles have the next shade.
const HEAT_LEVELS: [f64; 5] = [0.001, 0.01, 0.05, 0.2, 0.5];

/// A rank is a line's place in the report.
pub struct Listing<'a> {
    run: &'a Selection,
    chosen: &'a Sources<'a>,
    hottest: u64,
    /// The lines that are left for whole files.
    room: usize,
    /// Of the lines listed so far, by rank.
    pub texts: HashMap<usize, String>,
}

impl<'a> Listing<'a> {
    pub fn new(run: &'a Selection, chosen: &'a Sources<'a>) -> Self {
        let hottest = chosen.heats.iter().copied().fold(1, u64::max);
        Self { run, chosen, hottest, room: WHOLE_FILES, texts: HashMap::new() }
    }

    fn explains(&self, rank: usize) -> bool {
        self.chosen.explained.contains_key(&rank)
    }

    pub fn file(&mut self, ranks: &[usize], stored: Option<&str>) -> String {
        let lines: Vec<&str> = stored.into_iter().flat_map(str::lines).collect();
        let ranks: BTreeMap<u32, usize> =
            ranks.iter().filter_map(|&rank| Some((self.run.lines[rank].line?, rank))).collect();
        let explained = ranks.iter().filter(|(_, rank)| self.explains(**rank)).map(|it| *it.0);
        let mut shown: BTreeSet<u32> = explained.clone().collect();
        let near =
            explained.flat_map(|line| line.saturating_sub(CONTEXT)..=line.saturating_add(CONTEXT));
        shown.extend(near.filter(|&line| (1..=lines.len()).contains(&(line as usize))));
        if lines.len() <= WHOLE_FILE.min(self.room) {
            self.room -= lines.len();
            shown.extend(1..=lines.len() as u32);
        }
        let (mut html, mut previous) = (String::new(), 0);
        for number in shown {
            if number - previous > 1 && stored.is_some() {
                html += "<div class=\"gap\">⋯</div>\n";
            }
            previous = number;
            let rank = ranks.get(&number).copied();
            let code = (number as usize).checked_sub(1).and_then(|at| lines.get(at));
            let code = code.map(|code| expand_tabs(&trim_end(code, LONGEST_LINE)));
            self.texts.extend(rank.zip(code.clone()));
            let function = || rank.and_then(|rank| self.run.lines[rank].function.clone());
            let code = code.or_else(|| function().map(|name| format!("in {}", short_name(&name))));
            html += &self.row(rank, &number.to_string(), &code.unwrap_or_default());
        }
        html
    }

    pub fn functions(&self, ranks: &[usize]) -> String {
        let row =
            |&rank: &usize| self.row(Some(rank), "", &self.run.line_name(&self.run.lines[rank]));
        ranks.iter().filter(|&&rank| self.explains(rank)).map(row).collect()
    }

    fn row(&self, rank: Option<usize>, number: &str, code: &str) -> String {
        let cells = format!("<i>{number}</i><code>{}</code>", text(&trim_end(code, LONGEST_LINE)));
        let Some(rank) = rank else { return format!("<div class=\"line\">{cells}</div>\n") };
        let measures = &self.run.lines[rank].measures;
        let share = self.chosen.heats[rank] as f64 / self.hottest as f64;
        let level = HEAT_LEVELS.iter().filter(|&&least| share >= least).count();
        let cells = format!("<span>{}</span>{cells}", text(&inlay_hint(measures)));
        let Some(assembly) = self.chosen.explained.get(&rank) else {
            return format!("<div class=\"line heat{level}\">{cells}</div>\n");
        };
        let is_open = rank == 0 || (rank < OPEN_LINES && is_notable(measures, &self.run.totals));
        format!(
            "<details id=\"line-{rank}\"{}><summary class=\"line heat{level}\">{cells}</summary>\n\
             <div class=\"why\">{}{}</div></details>\n",
            if is_open { " open" } else { "" },
            explanation(measures, &self.run.totals, ""),
            instructions(assembly)
        )
    }
}

fn instructions(assembly: &Assembly) -> String {
    if assembly.sites.is_empty() {
        return String::new();
    }
    let mut html = markup::table(&assembly.table().grid(), &Links::new());
    let more = assembly.count.saturating_sub(assembly.sites.len() as u64);
    if more > 0 {
        html += &note(&format!("And {}.", counted(more, "cheaper instruction")));
    }
    html
}
