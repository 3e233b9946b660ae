//! Carries out a program on batches.

mod by_column;
mod by_row;
mod counts;
mod pending;
mod routines;
mod saved;
mod sheet;

use std::rc::Rc;

use by_row::ByRow;
use counts::Counts;
use restage_sdk::data::Column;
use restage_sdk::{Batch, Opening, Piece, Result, Stage};
pub use saved::Saved;
use sheet::Sheet;

use crate::plan::{Derivation, Program};
use crate::world::Context;

/// A longer batch is taken in parts, so that wide results of narrow rows stay within memory.
const MOST_ROWS: u32 = 16_384;

/// What every batch is run with.
pub struct Setup {
    program: Program,
    context: Context,
    /// For each column of each output, whether anything reads it.
    wanted: Vec<Vec<bool>>,
}

pub struct Runner {
    setup: Setup,
    counts: Counts,
    by_row: Option<ByRow>,
    /// Rows that wait for the next, to see whether their group ends.
    held: Option<Batch>,
}

impl Runner {
    pub fn new(program: Program) -> Runner {
        let counts = Counts::new(&program);
        let setup = Setup { program, context: Context::default(), wanted: Vec::new() };
        Runner { setup, counts, by_row: None, held: None }
    }

    fn feed(&mut self, batch: Batch, ends_chunk: bool) -> Result<()> {
        if self.setup.program.supplied.group_ends.is_empty() {
            return self.process(batch, None, ends_chunk);
        }
        if let Some(held) = self.held.take() {
            self.process(held, Some(&batch), false)?;
        }
        self.held = Some(batch);
        Ok(())
    }

    fn process(&mut self, batch: Batch, next: Option<&Batch>, ends_chunk: bool) -> Result<()> {
        let first_row = self.counts.number_input(batch.rows(), ends_chunk)?;
        let mut sheet = Sheet::new(batch, next, first_row, &self.setup);
        let Some(by_row) = &mut self.by_row else {
            return by_column::run(sheet, &self.setup);
        };
        by_row.prepare(&mut sheet, &self.setup);
        by_row.run(&Rc::new(sheet), self.counts.outputs()?, &self.setup)?;
        if ends_chunk {
            self.counts.pass();
        }
        by_row.flush(&self.setup)
    }
}

impl Stage for Runner {
    fn open(&mut self, opening: Opening) -> Result<()> {
        self.setup.wanted = opening.outputs.into_iter().map(|output| output.wanted).collect();
        self.by_row = self.setup.program.goes_by_row().then(|| ByRow::new(&self.setup.program));
        Ok(())
    }

    fn push(&mut self, _: u32, batch: Batch) -> Result<()> {
        match batch.rows() {
            0 => Ok(()),
            1..=MOST_ROWS => self.feed(batch, true),
            rows => (0..rows).step_by(MOST_ROWS as usize).try_for_each(|start| {
                let end = rows.min(start + MOST_ROWS);
                self.feed(batch.select(&Vec::from_iter(start..end)), end == rows)
            }),
        }
    }

    fn end(&mut self, _: u32) -> Result<()> {
        if let Some(held) = self.held.take() {
            self.process(held, None, true)?;
        }
        self.setup.context.saved.borrow().check_drained()
    }
}

impl Setup {
    /// An output's batch, from as many input rows and the values of its computed columns.
    fn assemble(&self, output: usize, source: &Batch, computed: Vec<Column>) -> Batch {
        let mut computed = computed.into_iter();
        let columns = self.program.outputs[output].columns.iter().zip(&self.wanted[output]);
        let pieces = columns.map(|((field, derivation), wanted)| {
            let piece = match derivation {
                Derivation::Pass(column) => Some(Piece::keep(*column)),
                Derivation::Compute(_) => {
                    computed.next().map(|column| Piece::fresh(field.ty, column))
                }
            };
            piece.filter(|_| *wanted).unwrap_or(Piece::Unused)
        });
        Batch::build(source.rows(), &[source], &pieces.collect::<Vec<_>>())
    }
}
