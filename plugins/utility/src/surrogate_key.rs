//! The `surrogate_key` stage.

use restage_sdk::data::{DataType, Field, Values};
use restage_sdk::{
    Batch, InputPlan, OutputPlan, Piece, Plan, Planned, Problem, Problems, Request, Result, Stage,
    StageType, counters, emit,
};
use schemars::JsonSchema;
use serde::Deserialize;

/// Adds a column of keys that no run has given before.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// The name of the column to add.
    column: String,
    /// The project's counter that the keys come from, such as the name of their table.
    counter: String,
    /// No key is less than this. By default 1.
    start: Option<i64>,
}

struct Keys {
    settings: Settings,
    input_columns: usize,
}

impl StageType for Settings {
    const NAME: &str = "surrogate_key";

    fn plan(self, request: &Request) -> Result<Planned, Problems> {
        let input = &request.only_input()?.schema;
        if self.column.is_empty() {
            return Err(Problem::new("/column", "a column needs a name").into());
        } else if input.find(&self.column).is_some() {
            let message = format!("the input already has a column `{}`", self.column);
            return Err(Problem::new("/column", message).into());
        }
        let mut output = OutputPlan::copy("", 0, input);
        let key = Field { nullable: false, ..Field::new(&self.column, DataType::Bigint) };
        output.schema.fields.push(key);
        output.passes.push(Vec::new());
        // The key is what now tells rows apart: an earlier one may come again in a later run.
        output.schema.key = vec![input.fields.len() as u32];
        let keys = Keys { settings: self, input_columns: input.fields.len() };
        Ok(Plan::transform(vec![InputPlan::reading([])], vec![output]).run_by(keys))
    }
}

impl Stage for Keys {
    fn push(&mut self, _: u32, rows: Batch) -> Result<()> {
        let count = rows.rows();
        let first =
            counters::take(&self.settings.counter, count, self.settings.start.unwrap_or(1))?;
        let keys = Values::Int((first..first + i64::from(count)).collect());
        let mut pieces: Vec<_> = (0..self.input_columns).map(Piece::keep).collect();
        pieces.push(Piece::fresh(DataType::Bigint, keys.into()));
        emit(0, Batch::build(count, &[&rows], &pieces))
    }
}
