//! One of Restage's own keys, whose typed value may come from a reference.

use anyhow::{Context, Result};

use super::{Formula, Lookup};
use crate::source::{Fields, Reader};

#[derive(Clone, Debug)]
pub struct Property<T> {
    key: &'static str,
    formula: Option<Box<Formula>>,
    parse: fn(&str) -> Result<T, String>,
}

impl<T> Property<T> {
    /// `None` if the key was not written.
    pub fn get(&self, lookup: Lookup) -> Result<Option<T>> {
        let value =
            |formula: &Formula| (self.parse)(&formula.text(lookup)?).map_err(anyhow::Error::msg);
        self.formula.as_deref().map(value).transpose().with_context(|| format!("`{}`", self.key))
    }

    /// The value, if it was written without references.
    pub fn literal(&self) -> Option<T> {
        (self.parse)(self.formula.as_ref()?.literal()?).ok()
    }
}

impl Fields<'_> {
    pub fn formula(&mut self, key: &'static str, reader: &mut Reader) -> Option<Formula> {
        reader.formula(self.get(key)?)
    }

    pub fn property<T>(
        &mut self,
        key: &'static str,
        reader: &mut Reader,
        parse: fn(&str) -> Result<T, String>,
    ) -> Property<T> {
        let formula = self.formula(key, reader);
        if let Some(formula) = &formula
            && let Some(Err(message)) = formula.literal().map(parse)
        {
            reader.error(&formula.span, message);
        }
        Property { key, formula: formula.map(Box::new), parse }
    }
}
