//! A run's state in DataStage's codes and words.

use restage_history::{Run, RunResult};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Running = 0,
    Ok = 1,
    Warnings = 2,
    Failed = 3,
    Validated = 11,
    Reset = 21,
    Stopped = 97,
    NeverRun = 99,
}

impl Status {
    pub fn of(run: Option<&Run>) -> Status {
        match run {
            None => Status::NeverRun,
            Some(run) if !run.resumable => Status::Reset,
            Some(run) => match run.ending.result {
                RunResult::Running => Status::Running,
                RunResult::Success => Status::Ok,
                RunResult::Warning | RunResult::Errors => Status::Warnings,
                RunResult::Failed => Status::Failed,
                RunResult::Cancelled => Status::Stopped,
            },
        }
    }

    /// As `-jobinfo` says it, and as `-report` does.
    pub fn words(self) -> (&'static str, &'static str) {
        match self {
            Status::Running => ("RUNNING", "Running"),
            Status::Ok => ("RUN OK", "Finished OK"),
            Status::Warnings => ("RUN with WARNINGS", "Finished with warnings"),
            Status::Failed => ("RUN FAILED", "Aborted"),
            Status::Validated => ("VALIDATED OK", "Validated OK"),
            Status::Reset => ("RESET", "Has been reset"),
            Status::Stopped => ("STOPPED", "Stopped"),
            Status::NeverRun => ("NOT RUNNING", "Not running"),
        }
    }
}
