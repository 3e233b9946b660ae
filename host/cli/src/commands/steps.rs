use anyhow::Result;

use super::WhichRun;
use crate::{Place, output};

/// List the activities and loop passes of a run, in the order in which they ended
#[derive(clap::Args)]
pub struct Steps {
    #[command(flatten)]
    which: WhichRun,
    /// Print an array of objects
    #[arg(long)]
    json: bool,
}

impl Steps {
    pub fn run(self, place: &Place) -> Result<()> {
        let (history, run) = self.which.find(place)?;
        let steps = history.steps(run.id)?;
        if self.json {
            return output::print(serde_json::to_string(&steps)?);
        }
        let rows = steps.into_iter().map(|step| {
            [
                step.place,
                step.result.name().into(),
                output::time(step.began),
                output::between(step.began, step.ended),
            ]
        });
        output::print(output::table(["step", "result", "began", "took"], &[3], rows))
    }
}
