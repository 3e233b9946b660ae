use anyhow::Result;

use crate::{Place, output};

/// Forget a flow's checkpoints, and set its run count back to 0
#[derive(clap::Args)]
pub struct Reset {
    /// A job or sequence
    name: String,
}

impl Reset {
    pub fn run(self, place: &Place) -> Result<()> {
        for target in place.open()?.reset(&self.name)? {
            output::print(format!("gave up a publication of {target} that had been cut off"))?;
        }
        output::print(format!("{} is reset", self.name))
    }
}
