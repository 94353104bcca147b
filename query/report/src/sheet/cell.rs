//! One value of a table.

use super::column::Kind;
use crate::wording::{UNKNOWN, bytes, count, duration, fine_percent, percent};
use memlens_rows::names::short_name;
use memlens_store::sql::Value;

#[derive(Debug, Clone)]
pub struct Cell {
    pub value: Value,
    /// What people see, where that does not follow from the column's kind.
    words: Option<String>,
}

impl Cell {
    pub fn worded(value: impl Into<Self>, words: impl Into<String>) -> Self {
        Self { value: value.into().value, words: Some(words.into()) }
    }

    /// People see the short name.
    pub fn function(name: Option<&str>) -> Self {
        name.map(|name| Self::worded(name, short_name(name))).into()
    }

    /// To the nearest percent. It is unknown if the part or the whole is.
    pub fn share(part: Option<u64>, whole: Option<u64>) -> Self {
        let known = |(part, whole)| Self::worded(part as f64 / whole as f64, percent(part, whole));
        part.zip(whole).map(known).into()
    }

    pub fn text(self, kind: Kind) -> String {
        let real = self.value.number::<f64>();
        let whole = self.value.number::<u64>().or(real.map(|real| real.round() as u64));
        let figure = match kind {
            Kind::Count => whole.map(count),
            Kind::Bytes => whole.map(bytes),
            Kind::Nanoseconds => whole.map(duration),
            Kind::Share => real.map(fine_percent),
            Kind::Real(word) => real.map(word),
            Kind::Address => self.value.number::<i64>().map(|address| format!("{address:#x}")),
            _ => None,
        };
        self.words.or(figure).unwrap_or_else(|| match self.value {
            Value::Null => UNKNOWN.into(),
            value => value.to_string(),
        })
    }
}

impl From<Value> for Cell {
    fn from(value: Value) -> Self {
        Self { value, words: None }
    }
}

impl<T: Into<Self>> From<Option<T>> for Cell {
    fn from(value: Option<T>) -> Self {
        value.map_or(Value::Null.into(), Into::into)
    }
}

impl From<String> for Cell {
    fn from(text: String) -> Self {
        Value::Text(text).into()
    }
}

impl From<&str> for Cell {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<bool> for Cell {
    fn from(flag: bool) -> Self {
        Value::Bool(flag).into()
    }
}

macro_rules! from_numbers {
    ($($number:ty),*) => {$(
        impl From<$number> for Cell {
            fn from(number: $number) -> Self {
                Value::Number(number.to_string()).into()
            }
        }
    )*};
}
from_numbers!(u32, u64, usize, i32, i64, f64);
