//! New rows, gathered into columns.

use super::assign;
use crate::data::{Column, Field, Value};
use crate::{Batch, Piece, Result};

/// Rows that are added one at a time.
pub struct Page {
    fields: Vec<Field>,
    pub(crate) columns: Vec<Column>,
    rows: usize,
    /// Each bad record, and what is wrong with it.
    pub(crate) bad: Vec<(String, String)>,
}

impl Page {
    pub fn new(fields: &[Field]) -> Page {
        let columns = fields.iter().map(|field| Column::with_capacity(field.ty, 0)).collect();
        Page { fields: fields.to_vec(), columns, rows: 0, bad: Vec::new() }
    }

    /// Adds a value for each field, converted to its type; or, if one does not fit, nothing.
    pub fn push<'a>(&mut self, values: impl IntoIterator<Item = Value<'a>>) -> Result<()> {
        let row = self.fit(values.into_iter().collect())?;
        self.push_fitted(&row);
        Ok(())
    }

    /// The first half of [`Page::push`], for rows that are added together or not at all.
    pub fn fit<'a>(&self, mut row: Vec<Value<'a>>) -> Result<Vec<Value<'a>>> {
        if row.len() != self.fields.len() {
            return Err(format!("{} values for {} columns", row.len(), self.fields.len()));
        }
        for (value, field) in row.iter_mut().zip(&self.fields) {
            *value = assign(field, std::mem::take(value))?;
        }
        Ok(row)
    }

    /// Adds a row that came from [`Page::fit`].
    pub fn push_fitted(&mut self, row: &[Value]) {
        self.columns.iter_mut().zip(row).for_each(|(column, value)| column.push(value));
        self.rows += 1;
    }

    /// In a source: hands over a record that is no row, for the job's `rejects` and `bad_rows`.
    pub fn reject(&mut self, record: String, reason: String) {
        self.bad.push((record, reason));
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The bytes that the rows take.
    pub fn size(&self) -> usize {
        self.columns.iter().map(Column::size).sum()
    }

    /// `origin` has as many rows, and says where in a file each came from.
    pub fn into_batch(self, origin: Option<&Batch>) -> Batch {
        let types = self.fields.iter().map(|field| field.ty);
        let pieces: Vec<_> = types.zip(self.columns).map(Piece::Fresh).collect();
        Batch::build(self.rows as u32, origin.as_slice(), &pieces)
    }
}
