//! The two traits behind a stage.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;

pub use crate::bindings::exports::restage::plugin::stage::{
    Input, Opening, OutputUse, Part, Request,
};
use crate::data::Schema;
use crate::{Batch, Grant, Planned, Problem, Problems, Result};

/// The settings of a stage type.
pub trait StageType: DeserializeOwned + JsonSchema {
    /// What users write after `type =`.
    const NAME: &'static str;
    /// What it asks the project to grant.
    const NEEDS: &'static [(Grant, &'static str)] = &[];

    /// Checks the settings against the inputs, and touches nothing.
    fn plan(self, request: &Request) -> Result<Planned, Problems>;
}

/// One instance of a planned stage. See `wit/stage.wit` for the order of calls.
pub trait Stage: std::any::Any {
    /// On the lead: does what is done once, and returns a [note](crate::note) for every instance.
    fn start(&mut self) -> Result<Vec<u8>> {
        Ok(Vec::new())
    }

    /// On the lead, if the plan left an output's schema open: finds the schema of each output.
    fn announce(&mut self) -> Result<Vec<Schema>> {
        Err("it left its columns open, and cannot find them".into())
    }

    fn open(&mut self, _opening: Opening) -> Result<()> {
        Ok(())
    }

    fn push(&mut self, _input: u32, _rows: Batch) -> Result<()> {
        Err("it takes no rows".into())
    }

    fn end(&mut self, _input: u32) -> Result<()> {
        Ok(())
    }

    /// On the lead: gives the next part to read, or emits rows itself and gives [`Part::empty`].
    fn split(&mut self) -> Result<Option<Part>> {
        Ok(None)
    }

    fn read(&mut self, _part: Part) -> Result<()> {
        Ok(())
    }
}

impl Part {
    pub fn empty() -> Part {
        Part { note: Vec::new(), block: None }
    }
}

impl Request {
    /// The input of a stage that takes one or none.
    pub fn optional_input(&self) -> Result<Option<&Input>, Problem> {
        match self.inputs.as_slice() {
            [] | [_] => Ok(self.inputs.first()),
            _ => Err(Problem::new("/input", format!("a {} stage takes one input", self.type_name))),
        }
    }

    /// The input of a stage that takes exactly one.
    pub fn only_input(&self) -> Result<&Input, Problem> {
        self.optional_input()?.ok_or_else(|| {
            Problem::new("", format!("a {} stage needs an input", self.type_name))
                .help("name the stage that feeds it: input = \"NAME\"")
        })
    }
}
