//! The rows that have been computed for an output, and not yet sent.

use std::rc::Rc;

use restage_expression::Gathered;
use restage_sdk::data::Column;
use restage_sdk::{Result, emit};

use super::saved::Record;
use super::{Setup, Sheet};
use crate::plan::Output;

pub struct Pending {
    /// Each one's input row.
    rows: Vec<u32>,
    /// Where each run of rows from one batch starts. Only saved records make more than one.
    runs: Vec<(usize, Rc<Sheet>)>,
    pub computed: Vec<Gathered>,
    /// The rows before this many are there to stay.
    kept: usize,
}

impl Pending {
    pub fn new(output: &Output) -> Pending {
        let computed = output.computed().map(|(field, _)| Gathered::new(field.ty)).collect();
        Pending { rows: Vec::new(), runs: Vec::new(), computed, kept: 0 }
    }

    /// Ends a row whose computed values have been added.
    #[inline]
    pub fn add(&mut self, record: &Record) {
        if !self.runs.last().is_some_and(|(_, sheet)| Rc::ptr_eq(sheet, &record.sheet)) {
            self.runs.push((self.rows.len(), record.sheet.clone()));
        }
        self.rows.push(record.row as u32);
    }

    /// Makes its rows final, and returns how many they are.
    #[inline]
    pub fn keep(&mut self) -> usize {
        self.kept = self.rows.len();
        self.kept
    }

    /// Takes back the rows since `keep`, and returns how many they were.
    pub fn undo(&mut self) -> usize {
        let dropped = self.rows.len() - self.kept;
        self.rows.truncate(self.kept);
        self.runs.retain(|(start, _)| *start < self.kept);
        self.computed.iter_mut().for_each(|column| column.truncate(self.kept));
        dropped
    }

    pub fn send(&mut self, output: usize, setup: &Setup) -> Result<()> {
        let mut computed: Vec<Column> = self.computed.iter_mut().map(Gathered::take).collect();
        let runs = std::mem::take(&mut self.runs);
        for (at, (start, sheet)) in runs.iter().enumerate() {
            let end = runs.get(at + 1).map_or(self.rows.len(), |(next, _)| *next);
            let columns = if runs.len() == 1 {
                std::mem::take(&mut computed)
            } else {
                let part = Vec::from_iter(*start as u32..end as u32);
                computed.iter().map(|column| column.take(&part)).collect()
            };
            let rows = &self.rows[*start..end];
            let is_whole = rows.iter().copied().eq(0..sheet.frame.rows() as u32);
            let selected = (!is_whole).then(|| sheet.batch.select(rows));
            emit(
                output as u32,
                setup.assemble(output, selected.as_ref().unwrap_or(&sheet.batch), columns),
            )?;
        }
        self.rows.clear();
        self.kept = 0;
        Ok(())
    }
}
