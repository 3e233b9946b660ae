use std::time::Duration;

use anyhow::Result;
use restage_history::{History, RunResult};

use crate::{Place, output};

const POLL: Duration = Duration::from_millis(25);

/// Cancel a flow's runs, and wait until they have ended
#[derive(clap::Args)]
pub struct Stop {
    /// A job or sequence, or NAME.ID for one of its invocations
    name: String,
}

impl Stop {
    pub fn run(self, place: &Place) -> Result<()> {
        let (history, (flow, invocation)) =
            (History::open(&place.root()?)?, super::split_name(&self.name));
        let asked = history.ask_to_stop(flow, invocation)?;
        if asked.is_empty() {
            place.open()?.project.ensure_exists(flow)?;
            return output::print(format!("{} is not running", self.name));
        }
        for id in asked {
            let mut run = history.run(id)?;
            let attempt = run.attempt;
            while run.ending.result == RunResult::Running && run.attempt == attempt {
                std::thread::sleep(POLL);
                history.bury_the_dead()?;
                run = history.run(id)?;
            }
            output::print(format!(
                "run {} of {} is {}",
                run.number,
                run.full_name(),
                run.ending.result.name()
            ))?;
        }
        Ok(())
    }
}
