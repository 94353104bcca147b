//! A row of a query's result, whose values are found by their columns' names.

use super::datum::{Datum, FromDatum};
use serde::de::DeserializeOwned;

#[derive(Debug, thiserror::Error)]
pub enum ColumnError {
    #[error("there is no column `{0}`")]
    Missing(String),
    #[error("the column `{0}` has a value that does not belong there")]
    WrongValue(String),
    #[error("the column `{column}` has damaged JSON: {cause}")]
    DamagedJson { column: String, cause: serde_json::Error },
}

pub struct Record<'a> {
    pub names: &'a [String],
    /// The value under the name with this index.
    pub datum: &'a dyn Fn(usize) -> Datum<'a>,
}

impl<'a> Record<'a> {
    /// Of several columns with one name, as a join has, it is the first.
    #[inline]
    pub fn find(&self, name: &str) -> Result<Datum<'a>, ColumnError> {
        let index = self.names.iter().position(|own| own == name);
        Ok((self.datum)(index.ok_or_else(|| ColumnError::Missing(name.into()))?))
    }

    #[inline]
    pub fn get<T: FromDatum>(&self, name: &str) -> Result<T, ColumnError> {
        let value = match self.find(name)? {
            Datum::Null => Ok(None),
            datum => T::from_datum(datum),
        };
        let value = value.ok().and_then(|known| known.or(T::UNKNOWN));
        value.ok_or_else(|| ColumnError::WrongValue(name.into()))
    }

    /// The value of a result that has one column.
    pub fn only<T: FromDatum>(&self) -> Result<T, ColumnError> {
        self.get(&self.names[0])
    }

    /// Without a copy. `None` if the value is no text.
    pub fn text(&self, name: &str) -> Result<Option<std::borrow::Cow<'a, str>>, ColumnError> {
        Ok(self.find(name)?.text().ok())
    }

    pub fn json<T: DeserializeOwned>(&self, name: &str) -> Result<T, ColumnError> {
        let text = self.text(name)?.ok_or_else(|| ColumnError::WrongValue(name.into()))?;
        serde_json::from_str(&text)
            .map_err(|cause| ColumnError::DamagedJson { column: name.into(), cause })
    }
}
