//! Flash-SLiM's prompt files: one JSON object, or an array of them. A change replaces only the
//! text of its own value, so that unknown keys, numbers and layout stay as they are.

use serde_json::value::RawValue;
use serde_json::{Map, Value, json};
use std::collections::BTreeMap;
use std::ops::Range;

/// The settings, in the order in which Flash-SLiM prints them.
pub const SETTINGS: [&str; 6] =
    ["tokens", "temperature", "top_k", "top_p", "repetition_penalty", "enable_repetition_penalty"];
/// Those that Flash-SLiM's updater adds where they are missing.
const LATER_SETTINGS: &[&str] = SETTINGS.split_at(3).1;

fn default(key: &str) -> Value {
    let defaults = [json!(0), json!(0.7), json!(40), json!(0.9), json!(1.0), json!(false)];
    let index = SETTINGS.iter().position(|known| *known == key);
    index.map_or(Value::Null, |index| defaults[index].clone())
}

/// The value that `text` stands for as the setting `key`. One of an unknown key is JSON, or else a string.
pub fn parse_setting(key: &str, text: &str) -> Result<Value, PromptError> {
    let real = |fits: fn(f64) -> bool| {
        text.parse().ok().filter(|&x: &f64| x.is_finite() && fits(x)).map(Value::from)
    };
    let (value, expected) = match key {
        "tokens" | "top_k" => (text.parse::<u32>().ok().map(Value::from), "a whole number from 0"),
        "temperature" => (real(|x| x >= 0.0), "a number from 0"),
        "top_p" => (real(|x| (0.0..=1.0).contains(&x)), "a number from 0 to 1"),
        "repetition_penalty" => (real(|x| x > 0.0), "a number above 0"),
        "enable_repetition_penalty" => {
            (text.to_lowercase().parse::<bool>().ok().map(Value::from), "true or false")
        }
        "prompt" | "description" => return Ok(text.into()),
        _ => return Ok(serde_json::from_str(text).unwrap_or_else(|_| text.into())),
    };
    value.ok_or_else(|| PromptError::Setting { key: key.into(), expected, text: text.into() })
}

#[derive(Debug, thiserror::Error)]
pub enum PromptError {
    #[error("{key} must be {expected}, not `{text}`")]
    Setting { key: String, expected: &'static str, text: String },
    #[error("it is not JSON: {0}")]
    NotJson(serde_json::Error),
    #[error("it is neither an object nor an array of them")]
    NotAnObject,
    #[error("item {0} is not an object")]
    ItemNotAnObject(usize),
    #[error("it has no item {index}: there are {count}, counted from 0")]
    NoItem { index: usize, count: usize },
}

pub struct Item<'a> {
    whole: &'a str,
    /// The text of each value. Of a key that is repeated, the last counts.
    members: BTreeMap<String, &'a RawValue>,
}

impl Item<'_> {
    /// The value, or else the default.
    pub fn get(&self, key: &str) -> Value {
        let value = self.members.get(key).and_then(|text| serde_json::from_str(text.get()).ok());
        value.unwrap_or_else(|| default(key))
    }

    /// The prompt, with its lines joined and its ends trimmed.
    pub fn prompt(&self) -> String {
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
        let whole = match self.get("prompt") {
            Value::Null => String::new(),
            Value::Array(lines) => lines.iter().map(text).collect::<Vec<_>>().join("\n"),
            other => text(&other),
        };
        whole.trim().into()
    }
}

pub struct PromptFile<'a> {
    text: &'a str,
    pub is_array: bool,
    pub items: Vec<Item<'a>>,
}

impl<'a> PromptFile<'a> {
    pub fn parse(text: &'a str) -> Result<Self, PromptError> {
        let json = text.trim_start_matches('\u{feff}');
        let whole: &RawValue = serde_json::from_str(json).map_err(PromptError::NotJson)?;
        let array = serde_json::from_str::<Vec<&RawValue>>(whole.get()).ok();
        let is_array = array.is_some();
        let item = |(index, part): (usize, &'a RawValue)| match serde_json::from_str(part.get()) {
            Ok(members) => Ok(Item { whole: part.get(), members }),
            Err(_) if is_array => Err(PromptError::ItemNotAnObject(index)),
            Err(_) => Err(PromptError::NotAnObject),
        };
        let items = array.unwrap_or(vec![whole]).into_iter().enumerate().map(item);
        Ok(Self { text, is_array, items: items.collect::<Result<_, _>>()? })
    }

    fn place(&self, part: &str) -> Range<usize> {
        let start = part.as_ptr().addr() - self.text.as_ptr().addr();
        start..start + part.len()
    }

    /// The file's text with `changes` made in one item, or in all. With no changes, the settings
    /// that older files lack are added with their defaults.
    pub fn with(
        &self,
        only: Option<usize>,
        changes: &[(String, Value)],
    ) -> Result<String, PromptError> {
        let missing = |index| PromptError::NoItem { index, count: self.items.len() };
        let items = match only {
            Some(index) => self.items.get(index..=index).ok_or(missing(index))?,
            None => &self.items,
        };
        // A key that is given twice keeps its first place, and gets its last value.
        let mut wanted: Map<_, _> = changes.iter().cloned().collect();
        if changes.is_empty() {
            wanted.extend(LATER_SETTINGS.iter().map(|&key| (key.to_owned(), default(key))));
        }
        let mut edits = Vec::new();
        for Item { whole, members } in items {
            // A new member goes after the last, and is indented like the first.
            let inside = &whole[1..whole.len() - 1];
            let indent = &inside[..inside.len() - inside.trim_start().len()];
            let end = self.place(whole[..whole.len() - 1].trim_end()).end;
            let mut comma = if members.is_empty() { "" } else { "," };
            for (key, value) in &wanted {
                match members.get(key) {
                    Some(_) if changes.is_empty() => {}
                    Some(old) => edits.push((self.place(old.get()), value.to_string())),
                    None => {
                        edits.push((end..end, format!("{comma}{indent}{}: {value}", json!(key))));
                        comma = ",";
                    }
                }
            }
        }
        edits.sort_by_key(|(place, _)| place.start);
        let (mut new, mut copied) = (String::new(), 0);
        for (place, text) in edits {
            new.extend([&self.text[copied..place.start], &text]);
            copied = place.end;
        }
        Ok(new + &self.text[copied..])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn editing_the_text_is_editing_the_tree(
            items in prop::collection::vec(prop::collection::vec(("[ab\"é]", ".{0,4}"), 0..4), 0..3),
            changes in prop::collection::vec(("[a-c\"]", any::<i32>()), 1..4),
            is_pretty: bool,
        ) {
            let object = |members: &Vec<(String, String)>| members.iter().cloned().collect::<Value>();
            let mut tree: Vec<Value> = items.iter().map(object).collect();
            let text = if is_pretty { format!("{:#}", json!(tree)) } else { json!(tree).to_string() };
            let changes: Vec<_> = changes.into_iter().map(|(key, value)| (key, json!(value))).collect();
            for item in &mut tree {
                changes.iter().for_each(|(key, value)| item[key] = value.clone());
            }
            let edited = PromptFile::parse(&text).unwrap().with(None, &changes).unwrap();
            prop_assert_eq!(serde_json::from_str::<Vec<Value>>(&edited).unwrap(), tree);
        }
    }
}
