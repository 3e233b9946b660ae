//! The `head` stage.

use restage_sdk::{
    Batch, InputPlan, OutputPlan, Plan, Planned, Problem, Problems, Request, Result, Stage,
    StageType, emit,
};
use schemars::JsonSchema;
use serde::Deserialize;

/// Passes on the first rows of its input.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// How many rows to pass on. By default 10.
    rows: Option<u64>,
    /// How many rows to pass over first.
    skip: Option<u64>,
    /// Takes one row in every so many. By default every row.
    period: Option<u64>,
}

/// Picks rows of a stream by their place in it.
pub struct Window {
    left: u64,
    /// The rows still to pass before the next one is picked.
    gap: u64,
    period: u64,
}

impl Window {
    pub fn new(
        rows: Option<u64>,
        skip: Option<u64>,
        period: Option<u64>,
    ) -> Result<Window, Problem> {
        if period == Some(0) {
            return Err(Problem::new("/period", "`period` is 1 or more"));
        }
        Ok(Window { left: rows.unwrap_or(10), gap: skip.unwrap_or(0), period: period.unwrap_or(1) })
    }

    /// The positions picked among the stream's next `rows` rows.
    pub fn pick(&mut self, rows: u32) -> Vec<u32> {
        let mut picked = Vec::new();
        while self.left > 0 && self.gap < rows.into() {
            picked.push(self.gap as u32);
            self.left -= 1;
            self.gap = self.gap.saturating_add(self.period);
        }
        self.gap = self.gap.saturating_sub(rows.into());
        picked
    }
}

impl StageType for Settings {
    const NAME: &str = "head";

    fn plan(self, request: &Request) -> Result<Planned, Problems> {
        let output = OutputPlan::copy("", 0, &request.only_input()?.schema);
        let window = Window::new(self.rows, self.skip, self.period)?;
        Ok(Plan::transform(vec![InputPlan::reading([])], vec![output]).run_by(window))
    }
}

impl Stage for Window {
    fn push(&mut self, _: u32, rows: Batch) -> Result<()> {
        match self.pick(rows.rows()) {
            all if all.len() == rows.rows() as usize => emit(0, rows),
            some => emit(0, rows.select(&some)),
        }
    }
}
