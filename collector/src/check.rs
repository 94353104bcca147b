//! One thing that `memlens doctor` looks at.

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Check {
    pub name: &'static str,
    pub available: bool,
    /// What this gives, or what is lost without it.
    pub detail: String,
    /// How to enable it.
    pub remedy: Option<String>,
}

impl Check {
    /// `missing` is what is lost, and the remedy, which is empty if there is none.
    pub(crate) fn new(name: &'static str, gives: &str, missing: Option<(String, &str)>) -> Self {
        let available = missing.is_none();
        let (detail, remedy) = missing.unzip();
        let remedy = remedy.filter(|remedy| !remedy.is_empty()).map(Into::into);
        Self { name, available, detail: detail.unwrap_or(gives.into()), remedy }
    }
}
