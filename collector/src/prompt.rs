//! Flash-SLiM's prompt files: one JSON object, or an array of them. A change replaces only the
//! text of its own value, so that unknown keys, numbers and layout stay as they are.

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use std::ops::Range;

/// The settings, in the order in which Flash-SLiM prints them.
pub const SETTINGS: [&str; 6] =
    ["tokens", "temperature", "top_k", "top_p", "repetition_penalty", "enable_repetition_penalty"];
/// Those that Flash-SLiM's updater adds where they are missing.
const LATER_SETTINGS: &[&str] = SETTINGS.split_at(3).1;

fn default(key: &str) -> Value {
    let defaults = [json!(0), json!(0.7), json!(40), json!(0.9), json!(1.0), json!(false)];
    SETTINGS
        .iter()
        .zip(defaults)
        .find(|(known, _)| **known == key)
        .map_or(Value::Null, |(_, value)| value)
}

/// The value that `text` stands for as the setting `key`. One of an unknown key is JSON, or else a string.
pub fn parse_setting(key: &str, text: &str) -> Result<Value, String> {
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
    value.ok_or_else(|| format!("{key} must be {expected}, not `{text}`"))
}

/// An object's keys and the text of their values, in order.
struct Members<'a>(Vec<(String, &'a RawValue)>);

impl<'a> Deserialize<'a> for Members<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Members(Vec::new()))
    }
}

impl<'a> Visitor<'a> for Members<'a> {
    type Value = Self;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}

pub struct Item<'a> {
    whole: &'a str,
    members: Vec<(String, &'a RawValue)>,
}

impl Item<'_> {
    /// The value, or else the default.
    pub fn get(&self, key: &str) -> Value {
        let member = self.members.iter().rfind(|(name, _)| name == key);
        member
            .and_then(|(_, text)| serde_json::from_str(text.get()).ok())
            .unwrap_or_else(|| default(key))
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
    pub fn parse(text: &'a str) -> Result<Self, String> {
        let json = text.trim_start_matches('\u{feff}');
        let is_array = json.trim_start().starts_with('[');
        let parts: Result<Vec<&RawValue>, _> = match is_array {
            true => serde_json::from_str(json),
            false => serde_json::from_str(json).map(|single| vec![single]),
        };
        let item = |(index, part): (usize, &'a RawValue)| match serde_json::from_str(part.get()) {
            Ok(Members(members)) => Ok(Item { whole: part.get(), members }),
            Err(_) if is_array => Err(format!("item {index} is not an object")),
            Err(_) => Err("it is neither an object nor an array of them".into()),
        };
        let parts = parts.map_err(|cause| format!("it is not JSON: {cause}"))?;
        Ok(Self {
            text,
            is_array,
            items: parts.into_iter().enumerate().map(item).collect::<Result<_, _>>()?,
        })
    }

    fn place(&self, part: &str) -> Range<usize> {
        let start = part.as_ptr().addr() - self.text.as_ptr().addr();
        start..start + part.len()
    }

    /// The file's text with `changes` made in one item, or in all. With no changes, the settings
    /// that older files lack are added with their defaults.
    pub fn with(&self, only: Option<usize>, changes: &[(String, Value)]) -> Result<String, String> {
        if let Some(index) = only.filter(|&index| index >= self.items.len()) {
            return Err(format!(
                "it has no item {index}: there are {}, counted from 0",
                self.items.len()
            ));
        }
        let defaults: Vec<_> =
            LATER_SETTINGS.iter().map(|&key| (key.to_owned(), default(key))).collect();
        let wanted = if changes.is_empty() { &defaults } else { changes };
        let latest = |key: &str| wanted.iter().rposition(|(name, _)| name == key);
        let (mut new, mut copied) = (String::new(), 0);
        let mut replace = |place: Range<usize>, with: &str| {
            new.extend([&self.text[copied..place.start], with]);
            copied = place.end;
        };
        for (_, item) in self
            .items
            .iter()
            .enumerate()
            .filter(|(index, _)| only.is_none_or(|only| only == *index))
        {
            for (key, text) in item.members.iter().filter(|_| !changes.is_empty()) {
                latest(key)
                    .into_iter()
                    .for_each(|at| replace(self.place(text.get()), &wanted[at].1.to_string()));
            }
            // A new member goes after the last, and is indented like the first.
            let inside = &item.whole[1..];
            let indent = &inside[..inside.len() - inside.trim_start().len()];
            let last = item.members.last().map_or(&item.whole[..1], |(_, text)| text.get());
            let (end, mut comma) =
                (self.place(last).end, if item.members.is_empty() { "" } else { "," });
            for (at, (key, value)) in wanted.iter().enumerate() {
                if latest(key) == Some(at) && !item.members.iter().any(|(name, _)| name == key) {
                    replace(end..end, &format!("{comma}{indent}{}: {value}", json!(key)));
                    comma = ",";
                }
            }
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
