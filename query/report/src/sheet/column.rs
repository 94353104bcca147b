//! What a column is called, and what it holds.

use std::borrow::Cow;

/// Says how people see a value, and what gives when its column is too wide.
#[derive(Debug, Clone, Copy)]
pub enum Kind {
    Count,
    Bytes,
    Nanoseconds,
    /// From 0 to 1.
    Share,
    /// Any other quantity, with the function that words it.
    Real(fn(f64) -> String),
    /// A number that is shown as it is, such as an id.
    Number,
    Address,
    /// A short text or a flag, which is never cut.
    Word,
    /// Loses its end.
    Text,
    /// Loses its start, since its end matters.
    Path,
    /// Takes more lines, and loses nothing.
    Prose,
    /// The path of a file, which Markdown links to.
    Link,
}

impl Kind {
    pub fn is_number(self) -> bool {
        !matches!(self, Self::Word | Self::Text | Self::Path | Self::Prose | Self::Link)
    }
}

#[derive(Debug, Clone)]
pub struct Column {
    /// In CSV and JSON. A column without one is for people only.
    pub name: Cow<'static, str>,
    /// A column without one is for data only.
    pub title: Cow<'static, str>,
    pub kind: Kind,
    /// On a narrow terminal, columns with a priority are left out, the lowest first.
    pub priority: Option<u8>,
}

/// A column for people and for data.
pub const fn both(name: &'static str, title: &'static str, kind: Kind) -> Column {
    Column { name: Cow::Borrowed(name), title: Cow::Borrowed(title), kind, priority: None }
}

/// A column that only CSV and JSON have.
pub const fn data(name: &'static str) -> Column {
    both(name, "", Kind::Word)
}

/// A column that CSV and JSON lack.
pub const fn people(title: &'static str, kind: Kind) -> Column {
    both("", title, kind)
}

impl Column {
    pub const fn optional(mut self, priority: u8) -> Self {
        self.priority = Some(priority);
        self
    }

    pub fn named(self, name: &str) -> Self {
        Self { name: name.to_owned().into(), ..self }
    }

    pub fn titled(self, title: &str) -> Self {
        Self { title: title.to_owned().into(), ..self }
    }

    /// Keeps it from people unless the condition holds.
    pub fn shown_if(self, condition: bool) -> Self {
        if condition { self } else { self.titled("") }
    }

    /// Leaves it out altogether unless the condition holds.
    pub fn only_if(self, condition: bool) -> Self {
        if condition { self } else { self.titled("").named("") }
    }
}
