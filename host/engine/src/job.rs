//! A job as the engine takes it, and what comes of it.

use std::fmt;
use std::time::Duration;

use restage_sandbox::Problem;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default)]
pub struct Job {
    /// In file order.
    pub stages: Vec<Stage>,
}

#[derive(Clone, Debug, Default)]
pub struct Stage {
    pub name: String,
    pub type_name: String,
    /// Its plugin's settings, without the keys that every stage has.
    pub settings: serde_json::Value,
    pub inputs: Vec<Input>,
    /// The values of its settings whose format is `connection`.
    pub connections: Vec<String>,
    /// `bad_rows`, if it is set.
    pub drop_bad_rows: Option<bool>,
    /// How long after it starts the stage may still be working.
    pub timeout: Option<Duration>,
}

#[derive(Clone, Debug)]
pub struct Input {
    /// `input`, or the key whose format is `link`.
    pub setting: String,
    /// Where it is written, as a JSON Pointer.
    pub pointer: String,
    /// Such as `orders` or `priced.large`.
    pub link: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Report {
    /// Written to targets.
    pub rows: u64,
    /// The rows of each output, by its name.
    pub links: Vec<(String, u64)>,
}

#[derive(Clone, Debug)]
pub struct StageProblem {
    pub stage: usize,
    pub problem: Problem,
}

/// The error of a job whose mistakes showed only once its columns were known.
#[derive(Debug)]
pub struct Mistakes {
    pub problems: Vec<StageProblem>,
    text: String,
}

impl Mistakes {
    pub(crate) fn new(job: &Job, problems: Vec<StageProblem>) -> Mistakes {
        let lines = problems.iter().map(|StageProblem { stage, problem }| {
            let help = problem.help.as_ref().map(|help| format!("; {help}")).unwrap_or_default();
            format!("stage `{}`: {}{help}", job.stages[*stage].name, problem.message)
        });
        Mistakes { text: lines.collect::<Vec<_>>().join("\n"), problems }
    }
}

impl fmt::Display for Mistakes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl std::error::Error for Mistakes {}
