//! Rows for programs to read: CSV and JSON.

use memlens_report::text;
use memlens_store::sql::Value;
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;
use std::borrow::Cow;
use std::collections::HashSet;
use std::io::{self, Write};

pub fn csv(
    out: &mut dyn Write,
    names: &[&str],
    rows: impl Iterator<Item = Vec<Value>>,
    to_terminal: bool,
) -> io::Result<()> {
    let field = |value: &Value| {
        let field = match value {
            Value::Null => String::new(),
            Value::Text(text) if is_formula(text) => format!("'{text}"),
            value => value.to_string(),
        };
        if to_terminal { text::printable(&field).into_owned() } else { field }
    };
    let header = names.iter().map(|&name| Value::Text(name.into())).collect();
    let mut writer = csv::Writer::from_writer(out);
    for row in std::iter::once(header).chain(rows) {
        writer.write_record(row.iter().map(field)).map_err(|error| match error.into_kind() {
            // Its kind tells a closed pipe from a failure.
            csv::ErrorKind::Io(cause) => cause,
            cause => io::Error::other(format!("{cause:?}")),
        })?;
    }
    writer.flush()
}

/// Whether a spreadsheet would work it out. Even `-O2` is a formula, and shows the cell O2.
fn is_formula(text: &str) -> bool {
    let text = text.trim_start();
    let is_number = |rest: &str| rest.chars().all(|c| c.is_ascii_digit() || c == '.');
    text.starts_with('=') || text.strip_prefix(['+', '-', '@']).is_some_and(|rest| !is_number(rest))
}

pub fn json(
    out: &mut dyn Write,
    names: &[&str],
    rows: impl Iterator<Item = Vec<Value>>,
) -> io::Result<()> {
    let names = distinct(names);
    let mut is_empty = true;
    for row in rows {
        out.write_all(if is_empty { b"[\n" } else { b",\n" })?;
        let members = names.iter().zip(row.iter().map(Json));
        serde_json::Serializer::with_formatter(&mut *out, Printable).collect_map(members)?;
        is_empty = false;
    }
    out.write_all(if is_empty { b"[]\n" } else { b"\n]\n" })
}

/// A join can give two columns one name, and a JSON reader would keep only the last.
fn distinct<'a>(names: &[&'a str]) -> Vec<Cow<'a, str>> {
    let mut taken = HashSet::new();
    let rename = |&name: &&'a str| {
        let mut candidate = Cow::from(name);
        let mut suffix = 0;
        while (suffix > 0 && names.contains(&&*candidate)) || !taken.insert(candidate.clone()) {
            suffix += 1;
            candidate = format!("{name}_{suffix}").into();
        }
        candidate
    };
    names.iter().map(rename).collect()
}

struct Json<'a>(&'a Value);

impl Serialize for Json<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Null => out.serialize_none(),
            Value::Bool(flag) => flag.serialize(out),
            // Every digit is kept. NaN and infinity, which JSON lacks, become null.
            Value::Number(digits) => serde_json::from_str::<&RawValue>(digits).ok().serialize(out),
            Value::Text(text) => text.serialize(out),
            Value::List(items) => out.collect_seq(items.iter().map(Json)),
            Value::Fields(fields) => out.collect_map(fields.iter().map(|it| (&it.0, Json(&it.1)))),
        }
    }
}

/// Also escapes the characters that JSON allows, but that a terminal would act on.
struct Printable;

impl serde_json::ser::Formatter for Printable {
    fn write_string_fragment<W: Write + ?Sized>(
        &mut self,
        out: &mut W,
        part: &str,
    ) -> io::Result<()> {
        if !part.contains(text::is_unsafe) {
            return out.write_all(part.as_bytes());
        }
        let escape = |c| if text::is_unsafe(c) { format!("\\u{:04x}", c as u32) } else { c.into() };
        out.write_all(String::from_iter(part.chars().map(escape)).as_bytes())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(text: &str) -> Value {
        Value::Text(text.into())
    }

    #[test]
    fn csv_quotes_and_defuses_but_keeps_numbers() {
        let row = vec![text("a,\"b\""), text("=1+1"), text("-O2"), text("-1.5"), Value::Null];
        let mut out = Vec::new();
        csv(&mut out, &["a", "b", "c", "d", "e"], [row].into_iter(), false).unwrap();
        assert_eq!(
            String::from_utf8(out).unwrap(),
            "a,b,c,d,e\n\"a,\"\"b\"\"\",'=1+1,'-O2,-1.5,\n"
        );
    }

    #[test]
    fn json_keeps_every_column_and_is_valid() {
        let row =
            vec![Value::Number("-1.5e-7".into()), Value::Number("NaN".into()), text("\u{9b}")];
        let mut out = Vec::new();
        json(&mut out, &["a", "a", "a_1"], [row].into_iter()).unwrap();
        assert!(out.is_ascii());
        assert_eq!(
            serde_json::from_slice::<serde_json::Value>(&out).unwrap(),
            serde_json::json!([{"a": -1.5e-7, "a_2": null, "a_1": "\u{9b}"}])
        );
    }
}
