use anyhow::Result;

use super::call::Call;
use crate::{Place, output};

/// Show the value that each parameter and environment variable would have, and what set it
#[derive(clap::Args)]
pub struct Explain {
    #[command(flatten)]
    call: Call,
    /// Include the variables that come from the process's own environment
    #[arg(long)]
    all: bool,
    /// Print an array of objects
    #[arg(long)]
    json: bool,
}

impl Explain {
    pub fn run(self, place: &Place) -> Result<()> {
        let mut values = place.open()?.explain(&self.call.request()?)?;
        values.retain(|value| self.all || !value.is_incidental);
        if self.json {
            return output::print(serde_json::to_string(&values)?);
        }
        let rows = values
            .into_iter()
            .map(|value| [value.name, value.set_by, value.value.unwrap_or("(unset)".into())]);
        output::print(output::table(["name", "set by", "value"], &[], rows))
    }
}
