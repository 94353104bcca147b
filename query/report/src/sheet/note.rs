//! What is said below a table.

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Audience {
    #[default]
    Both,
    /// Those who read a table, Markdown or HTML.
    People,
    /// Those who ask for CSV or JSON. A note for them goes to standard error.
    Data,
}

#[derive(Debug, Clone)]
pub struct Note {
    pub text: String,
    pub audience: Audience,
}

impl Note {
    /// Something that bears on the figures, whoever reads them.
    pub fn caveat(text: impl Into<String>) -> Self {
        Self { text: text.into(), audience: Audience::Both }
    }

    /// An explanation or a next step, for people.
    pub fn remark(text: impl Into<String>) -> Self {
        Self { text: text.into(), audience: Audience::People }
    }

    /// Tells readers of data what people have in the heading.
    pub fn for_data(text: impl Into<String>) -> Self {
        Self { text: text.into(), audience: Audience::Data }
    }
}
