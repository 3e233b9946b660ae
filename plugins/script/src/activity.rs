//! A script as a step of a sequence.

use restage_sdk::context;
use restage_sdk::{ActivityType, Outcome, Problems, Result, Verbatim};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::engine::{Engine, Js};
use crate::program::Program;

/// Runs JavaScript that defines `function main(parameters)`. What it returns is `$UserStatus`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// The script itself.
    code: Option<Verbatim>,
    /// The file that holds the script.
    file: Option<String>,
    /// The most memory that the script may use. By default 256.
    memory_mb: Option<u32>,
}

impl Settings {
    fn program(&self) -> Result<Program, restage_sdk::Problem> {
        Program::new(self.code.as_ref(), self.file.as_deref(), self.memory_mb)
    }
}

impl ActivityType for Settings {
    const NAME: &str = "script";
    const VARIABLES: &[&str] = &["$UserStatus"];

    fn check(&self) -> Result<(), Problems> {
        Ok(Engine::check(&self.program()?)?)
    }

    fn run(self) -> Result<Outcome> {
        let program = self.program().map_err(|problem| problem.message)?;
        let engine = Engine::new(&program)?;
        engine.open_console(false);
        engine.load(&program)?;
        let main = engine.function("main");
        let main = main.ok_or_else(|| format!("{} defines no `function main`", program.name))?;
        let parameters: Js = engine.helper("parameters", ())?;
        let returned = engine.settled(engine.caught(main.call((parameters,)))?)?;
        let status: Option<String> = engine.helper("status", (returned,))?;
        status.iter().for_each(|status| context::set_user_status(status));
        Ok(Outcome::success().with("$UserStatus", Some(status.unwrap_or_default())))
    }
}
