//! DataStage's own commands, so that the scripts of an outside scheduler run unchanged.

mod cpdctl;
mod detached;
mod dsjob;
mod inquiries;
mod projects;
mod status;

use std::ffi::OsString;
use std::path::Path;

pub use cpdctl::Cpdctl;
pub use detached::Detached;
pub use dsjob::Dsjob;

/// The process's arguments. A binary that is linked as `dsjob` or `cpdctl` is that command.
pub fn arguments() -> Vec<OsString> {
    let mut arguments: Vec<_> = std::env::args_os().collect();
    let program = arguments.first().and_then(|program| Path::new(program).file_name()?.to_str());
    if let Some(command @ ("dsjob" | "cpdctl")) = program {
        arguments.splice(..1, ["restage".into(), OsString::from(command)]);
    }
    arguments
}
