//! The trait behind an activity.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;

pub use crate::bindings::exports::restage::plugin::activity::Outcome;
use crate::{Grant, Problems, Result};

/// The settings of an activity type.
pub trait ActivityType: DeserializeOwned + JsonSchema {
    /// What users write after `type =`.
    const NAME: &'static str;
    /// The variables that it sets. `*` stands for any name.
    const VARIABLES: &'static [&'static str] = &[];
    /// What it asks the project to grant.
    const NEEDS: &'static [(Grant, &'static str)] = &[];

    /// Finds mistakes, and touches nothing.
    fn check(&self) -> Result<(), Problems> {
        Ok(())
    }

    fn run(self) -> Result<Outcome>;
}

impl Outcome {
    pub fn success() -> Outcome {
        Outcome { variables: Vec::new(), items: Vec::new(), failure: None }
    }

    pub fn failure(reason: String) -> Outcome {
        Outcome { failure: Some(reason), ..Outcome::success() }
    }

    pub fn with(mut self, variable: &str, value: Option<String>) -> Outcome {
        self.variables.push((variable.into(), value));
        self
    }
}
