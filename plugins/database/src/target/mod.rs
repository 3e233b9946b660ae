//! Writes a table, within the job's transaction.
//!
//! A target that has its database to itself loads rows as they come. Any other holds them until the
//! job's sources have ended and the targets before it in the file are done.

mod careful;
mod merge;
mod probe;
mod table;
mod writing;

use restage_sdk::data::{Schema, suggestion};
use restage_sdk::{
    Batch, Opening, Part, Plan, Planned, Problem, Problems, Reading, Result, Stage, context, sql,
};

use crate::connected::{Connected, explain};
use crate::settings::Settings;
use writing::Writing;

pub fn plan(
    settings: Settings,
    input: &Schema,
    mut problems: Problems,
) -> Result<Planned, Problems> {
    if settings.keys.as_ref().is_some_and(Vec::is_empty) {
        problems.add(
            Problem::new("/keys", "`keys` is empty").help("without it, the primary key is used"),
        );
    }
    for (position, key) in settings.keys.iter().flatten().enumerate() {
        if input.find(key).is_none() && !input.open {
            let problem = Problem::new(
                format!("/keys/{position}"),
                format!("the input has no column `{key}`"),
            );
            problems.add(problem.help(suggestion(key, input.names())));
        }
    }
    problems.into_result()?;
    let mut plan = Plan { reading: Reading::Last, ..Plan::target(input).parallel(true) };
    plan.inputs[0].streams = false;
    Ok(plan.run_by(Target {
        settings,
        input: input.clone(),
        is_lead: false,
        tolerant: false,
        writing: None,
    }))
}

struct Target {
    settings: Settings,
    input: Schema,
    is_lead: bool,
    tolerant: bool,
    writing: Option<Writing>,
}

impl Target {
    /// Nothing, if an earlier try of the job has written the rows.
    fn begin(&self) -> Result<Option<Writing>> {
        match Connected::join(&self.settings.connection, &writing::subject(&self.settings))? {
            Ok(database) => {
                Writing::begin(database, &self.settings, &self.input, self.tolerant).map(Some)
            }
            Err(written) if self.tolerant => {
                Err(format!("the rows that were refused are not known: {}", written.message))
            }
            Err(_) => Ok(None),
        }
    }
}

impl Stage for Target {
    fn start(&mut self) -> Result<Vec<u8>> {
        self.is_lead = true;
        if context::is_checking() {
            probe::probe(&self.settings, &self.input)?;
        }
        Ok(Vec::new())
    }

    fn open(&mut self, opening: Opening) -> Result<()> {
        self.tolerant = opening.tolerant;
        if self.is_lead && sql::is_alone(&self.settings.connection.0).map_err(explain)? {
            self.writing = self.begin()?;
        }
        Ok(())
    }

    fn push(&mut self, _input: u32, rows: Batch) -> Result<()> {
        writing::put(&rows, &writing::subject(&self.settings))
    }

    fn split(&mut self) -> Result<Option<Part>> {
        let writing = if self.writing.is_some() { self.writing.take() } else { self.begin()? };
        writing.map_or(Ok(()), |writing| writing.finish(&self.settings, &self.input)).map(|()| None)
    }
}
