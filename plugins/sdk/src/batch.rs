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

/// The positions of a batch's rows, without those in the ascending list `rejected`.
pub fn rows_except(rows: u32, rejected: &[u32]) -> Vec<u32> {
    let mut rejected = rejected.iter().peekable();
    (0..rows).filter(|row| rejected.next_if_eq(&row).is_none()).collect()
}

/// Emits the rows that [`reject_rows`] left.
pub fn emit_except(output: u32, batch: Batch, rejected: &[u32]) -> Result<()> {
    match rejected {
        [] => emit(output, batch),
        _ => emit(output, batch.select(&rows_except(batch.rows(), rejected))),
    }
}
