//! A command as a step of a sequence.

use restage_sdk::context::{self, Level};
use restage_sdk::{ActivityType, Outcome, Problems, Result, Template};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::shell;

/// A line of output that starts this way sets the user status.
const USER_STATUS: &str = "RESTAGE_USER_STATUS=";

/// Runs a command. An exit status other than 0 is a failure.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// Run by `sh` in the project folder. A reference reaches it as the exact text of its value.
    command: Template,
}

impl ActivityType for Settings {
    const NAME: &str = "command";
    const VARIABLES: &[&str] = &["$ReturnValue", "$CommandOutput", "$UserStatus"];

    fn check(&self) -> Result<(), Problems> {
        Ok(shell::check(&self.command)?)
    }

    fn run(self) -> Result<Outcome> {
        let ending = shell::start(&self.command, false, false)?.wait()?;
        let output = ending
            .output
            .strip_suffix('\n')
            .map_or(ending.output.as_str(), |line| line.strip_suffix('\r').unwrap_or(line));
        if !output.is_empty() {
            context::log(Level::Info, output);
        }
        let status = output.lines().rev().find_map(|line| line.strip_prefix(USER_STATUS));
        status.into_iter().for_each(context::set_user_status);
        Ok(Outcome { failure: shell::failure(&ending), ..Outcome::success() }
            .with("$ReturnValue", Some(ending.status.to_string()))
            .with("$CommandOutput", Some(output.into()))
            .with("$UserStatus", Some(status.unwrap_or_default().into())))
    }
}
