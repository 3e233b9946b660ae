//! A batch, with all that can be computed for it before any output.

use restage_expression::{Frame, Mask};
use restage_sdk::Batch;
use restage_sdk::data::{BadValue, Column, DataType, Values};

use super::Setup;
use crate::plan::Home;

pub struct Sheet {
    pub batch: Batch,
    pub frame: Frame,
    /// The rows that are not bad so far, and the reasons of those that are.
    pub good: Mask,
    pub bad: Vec<BadValue>,
    /// For each `LastRowInGroup` or `LastRow`, a 1 for each row for which it holds.
    group_ends: Vec<Vec<i64>>,
}

impl Sheet {
    pub fn new(batch: Batch, next: Option<&Batch>, first_row: i64, setup: &Setup) -> Sheet {
        let (program, rows) = (&setup.program, batch.rows() as usize);
        let mut frame = Frame::new(rows);
        for (column, ty) in &program.reads {
            frame.set(*column, *ty, batch.column(*column as u32));
        }
        let mut supply = |slot, numbers, nulls| {
            frame.set(slot, DataType::Bigint, Column { nulls, values: Values::Int(numbers) });
        };
        if let Some(slot) = program.supplied.input_row {
            supply(slot, (first_row..first_row + rows as i64).collect(), Vec::new());
        }
        if let Some(slot) = program.supplied.line {
            match batch.row_numbers() {
                Some(numbers) => {
                    supply(slot, numbers.into_iter().map(|n| n as i64).collect(), Vec::new())
                }
                None => supply(slot, vec![0; rows], vec![1; rows]),
            }
        }
        let mut group_ends = Vec::new();
        for (slot, keys) in &program.supplied.group_ends {
            let ends = ends_of_groups(&batch, next, keys);
            supply(*slot, ends.clone(), Vec::new());
            group_ends.push(ends);
        }
        let mut sheet = Sheet { batch, frame, good: Mask::all(rows), bad: Vec::new(), group_ends };
        sheet.compute_variables(setup);
        sheet
    }

    fn compute_variables(&mut self, setup: &Setup) {
        for variable in &setup.program.variables {
            if let Home::Slot { slot, tested } = variable.home {
                let invalid = self.frame.derive(slot, &variable.term, &self.good, &setup.context);
                if !tested {
                    let invalid = invalid.to_vec();
                    self.condemn(invalid, || variable.label.clone());
                }
            }
        }
    }

    /// Marks rows as bad, each for its first reason.
    pub fn condemn(&mut self, values: Vec<BadValue>, label: impl Fn() -> String) {
        for BadValue { row, reason } in values {
            if self.good.contains(row as usize) {
                self.good.remove(row as usize);
                self.bad.push(BadValue { row, reason: format!("{}: {reason}", label()) });
            }
        }
    }

    pub fn ends_group(&self, row: usize) -> bool {
        self.group_ends.iter().any(|ends| ends[row] != 0)
    }
}

fn ends_of_groups(batch: &Batch, next: Option<&Batch>, keys: &[(usize, DataType)]) -> Vec<i64> {
    let mut ends = vec![0; batch.rows() as usize];
    let peeked = next.map(|next| next.select(&[0]));
    for (key, _) in keys {
        let mut column = batch.column(*key as u32);
        peeked.iter().for_each(|next| column.append(&next.column(*key as u32)));
        for (row, end) in ends.iter_mut().enumerate().take(column.len() - 1) {
            *end |= i64::from(differs_from_next(&column, row));
        }
    }
    if let (None, Some(last)) = (next, ends.last_mut()) {
        *last = 1;
    }
    ends
}

#[inline]
fn differs_from_next(column: &Column, row: usize) -> bool {
    match (column.is_null(row), column.is_null(row + 1), &column.values) {
        (false, false, Values::Int(numbers)) => numbers[row] != numbers[row + 1],
        (false, false, Values::Wide(numbers)) => numbers.get(row) != numbers.get(row + 1),
        (false, false, Values::Varlen(strings)) => strings.get(row) != strings.get(row + 1),
        (false, false, Values::Float(numbers)) => {
            numbers[row] != numbers[row + 1] && numbers[row].to_bits() != numbers[row + 1].to_bits()
        }
        (this, next, _) => this != next,
    }
}
