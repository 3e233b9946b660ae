//! The `row_generator` stage. A value depends only on its row's number, so any worker can make it.

mod recipe;
mod series;

use std::ops::Range;

use restage_sdk::data::{Field, Schema};
use restage_sdk::{
    Batch, Opening, Origin, Part, Piece, Plan, Planned, Problem, Problems, Request, Result, Stage,
    StageType, context, emit, note,
};
use schemars::JsonSchema;
use serde::Deserialize;

use recipe::Recipe;
use series::Series;

const BATCH_BYTES: usize = 256 << 10;

/// Makes up rows.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// How many rows to make. By default 10.
    rows: Option<u64>,
    /// Each column, and how its values are made.
    columns: Vec<Recipe>,
    /// Another seed gives other random values.
    seed: Option<u64>,
}

struct Generator {
    name: String,
    columns: Vec<(Field, Series)>,
    wanted: Vec<bool>,
    unsplit: Range<u64>,
    batch_rows: u64,
}

impl StageType for Settings {
    const NAME: &str = "row_generator";

    fn plan(self, request: &Request) -> Result<Planned, Problems> {
        if !request.inputs.is_empty() {
            let problem = Problem::new("/input", "a row_generator stage takes no input");
            return Err(problem.help("to add columns to rows, use a transformer").into());
        } else if self.columns.is_empty() {
            return Err(Problem::new("/columns", "it needs at least one column").into());
        }
        let columns = recipe::read(&self.columns, self.seed.unwrap_or(0))?;
        let schema = Schema::new(columns.iter().map(|(field, _)| field.clone()).collect());
        let row_bytes: usize = columns.iter().map(|(_, series)| series.widest()).sum();
        Ok(Plan::source(schema).parallel(true).run_by(Generator {
            name: request.name.clone(),
            columns,
            wanted: Vec::new(),
            unsplit: 0..self.rows.unwrap_or(10),
            batch_rows: BATCH_BYTES.div_ceil(row_bytes) as u64,
        }))
    }
}

impl Stage for Generator {
    fn open(&mut self, mut opening: Opening) -> Result<()> {
        self.wanted = opening.outputs.remove(0).wanted;
        Ok(())
    }

    fn split(&mut self) -> Result<Option<Part>> {
        let Range { start, end } = self.unsplit;
        self.unsplit.start = end.min(start.saturating_add(self.batch_rows));
        context::progress(start, end);
        let note = note::write(&(start..self.unsplit.start))?;
        Ok((start < end).then_some(Part { note, block: None }))
    }

    fn read(&mut self, part: Part) -> Result<()> {
        let rows: Range<u64> = note::read(&part.note)?;
        let pieces = self.columns.iter().zip(&self.wanted).map(|((field, series), wanted)| {
            if *wanted {
                Piece::fresh(field.ty, series.column(rows.clone()))
            } else {
                Piece::Unused
            }
        });
        let batch = Batch::build((rows.end - rows.start) as u32, &[], &pieces.collect::<Vec<_>>());
        let row = rows.start + 1;
        batch.locate(&Origin { file: self.name.clone(), line: row, row, lines: Vec::new() });
        emit(0, batch)
    }
}
