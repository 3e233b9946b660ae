//! Starts a command, and says how it ended.

use restage_sdk::processes::{Ending, Process};
use restage_sdk::{Problem, Result, Template, context};

use crate::script::Script;

/// Finds a reference that stands where no value can reach.
pub fn check(command: &Template) -> Result<(), Problem> {
    Script::new(command).map(drop).map_err(|why| Problem::new("/command", why))
}

pub fn start(command: &Template, pipe_input: bool, pipe_output: bool) -> Result<Process> {
    let script = Script::new(command)?;
    if context::tracing() {
        context::trace(&command.filled_in());
    }
    Process::start(&script.text, &script.values, pipe_input, pipe_output)
}

pub fn failure(ending: &Ending) -> Option<String> {
    let because = if ending.errors.is_empty() { "" } else { ": " };
    (ending.status != 0).then(|| {
        format!("the command exited with status {}{because}{}", ending.status, ending.errors)
    })
}
