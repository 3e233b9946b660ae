//! Taking batches apart, and sending them on.

use crate::Result;
use crate::bindings::restage::plugin::rows;
pub use crate::bindings::restage::plugin::rows::{Batch, Origin, Piece, emit, reject};
use crate::data::{BadValue, Column, DataType};

impl Piece {
    pub fn fresh(ty: DataType, column: Column) -> Piece {
        Piece::Fresh((ty, column))
    }

    /// A column of the first source batch.
    pub fn keep(column: usize) -> Piece {
        Piece::Keep((0, column as u32))
    }
}

impl Batch {
    /// Every one of the batch's `count` columns.
    pub fn columns(&self, count: usize) -> Vec<Column> {
        (0..count as u32).map(|index| self.column(index)).collect()
    }
}

/// Rejects some rows of a batch, each once and for the first reason given. Returns their positions.
pub fn reject_rows(batch: &Batch, mut bad: Vec<BadValue>) -> Result<Vec<u32>> {
    bad.sort_by_key(|value| value.row);
    bad.dedup_by_key(|value| value.row);
    let (positions, reasons): (Vec<u32>, Vec<String>) =
        bad.into_iter().map(|value| (value.row, value.reason)).unzip();
    if !positions.is_empty() {
        rows::reject(batch.select(&positions), &reasons)?;
    }
    Ok(positions)
}
