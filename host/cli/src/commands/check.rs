use anyhow::Result;

use crate::{Place, output};

/// Find every mistake, without running or connecting
#[derive(clap::Args)]
pub struct Check {
    /// A job or sequence, which is checked with all that it runs [default: all]
    name: Option<String>,
}

impl Check {
    pub fn run(self, place: &Place) -> Result<()> {
        let runner = place.open()?;
        let checked = match self.name {
            Some(name) => runner.check(&name).map(|_| name)?,
            None => output::counted(runner.check_all()? as u64, "flow"),
        };
        output::print(format!("no mistakes in {checked}"))
    }
}
