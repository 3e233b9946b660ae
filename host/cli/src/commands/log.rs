use std::io::{BufWriter, Write, stdout};
use std::time::Duration;

use anyhow::Result;
use restage_history::RunResult;

use super::WhichRun;
use crate::{Place, output};

const PAGE: u32 = 1000;
const POLL: Duration = Duration::from_millis(100);

/// Print a run's log, with those of the flows that it ran
#[derive(clap::Args)]
pub struct Log {
    #[command(flatten)]
    which: WhichRun,
    /// Keep printing until the run ends
    #[arg(long, short)]
    follow: bool,
    /// Print each entry as an object, on a line of its own
    #[arg(long)]
    json: bool,
}

impl Log {
    pub fn run(self, place: &Place) -> Result<()> {
        let (history, mut run) = self.which.find(place)?;
        let (mut out, mut after) = (BufWriter::new(stdout().lock()), 0);
        let colour = console::colors_enabled();
        loop {
            let entries = history.log(&run, after, PAGE)?;
            for entry in &entries {
                let line = if self.json {
                    serde_json::to_string(entry)?
                } else {
                    output::line(entry, colour)
                };
                writeln!(out, "{line}")?;
            }
            out.flush()?;
            match entries.last() {
                Some(last) => after = last.id,
                None if self.follow && run.ending.result == RunResult::Running => {
                    std::thread::sleep(POLL);
                    history.bury_the_dead()?;
                    run = history.run(run.id)?;
                }
                None => return Ok(()),
            }
        }
    }
}
