//! The `peek` stage.

use restage_sdk::context::{self, Level};
use restage_sdk::data::{Field, Value, quoted, suggestion};
use restage_sdk::{
    Batch, InputPlan, OutputPlan, Plan, Planned, Problem, Problems, Request, Result, Stage,
    StageType, emit,
};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::head::Window;

/// Logs some rows, and passes all of them on.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// How many rows to log. By default 10.
    rows: Option<u64>,
    /// How many rows to pass over first.
    skip: Option<u64>,
    /// Logs one row in every so many. By default every row.
    period: Option<u64>,
    /// The names of the columns to log. By default all of them.
    columns: Option<Vec<String>>,
}

struct Peek {
    window: Window,
    shown: Vec<(usize, Field)>,
    passed: u64,
}

impl StageType for Settings {
    const NAME: &str = "peek";

    fn plan(self, request: &Request) -> Result<Planned, Problems> {
        let schema = &request.only_input()?.schema;
        let mut problems = Problems::default();
        let mut find = |(index, name): (usize, &String)| {
            let position = schema.find(name);
            if position.is_none() && !schema.open {
                let problem = Problem::new(
                    format!("/columns/{index}"),
                    format!("there is no column `{name}`"),
                );
                problems.add(problem.help(suggestion(name, schema.names())));
            }
            position
        };
        let positions: Vec<_> = match &self.columns {
            Some(names) => names.iter().enumerate().filter_map(&mut find).collect(),
            None => (0..schema.fields.len()).collect(),
        };
        problems.into_result()?;
        let peek = Peek {
            window: Window::new(self.rows, self.skip, self.period)?,
            shown: positions.iter().map(|at| (*at, schema.fields[*at].clone())).collect(),
            passed: 0,
        };
        let output = OutputPlan::copy("", 0, schema);
        Ok(Plan::transform(vec![InputPlan::reading(positions)], vec![output]).run_by(peek))
    }
}

impl Stage for Peek {
    fn push(&mut self, _: u32, rows: Batch) -> Result<()> {
        for position in self.window.pick(rows.rows()) {
            let row = rows.select(&[position]);
            let cell = |(index, field): &(usize, Field)| match row
                .column(*index as u32)
                .get(field.ty, 0)
            {
                Value::Text(text) => format!("{} = {}", field.name, quoted(&text)),
                value => format!("{} = {value}", field.name),
            };
            let cells: Vec<_> = self.shown.iter().map(cell).collect();
            let number = self.passed + u64::from(position) + 1;
            context::log(Level::Info, &format!("row {number}: {}", cells.join(", ")));
        }
        self.passed += u64::from(rows.rows());
        emit(0, rows)
    }
}
