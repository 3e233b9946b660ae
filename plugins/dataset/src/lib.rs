//! The `dataset` stage: Restage's own file format, which keeps everything that a link carries.

mod format;
mod frames;
mod source;
mod target;

use restage_sdk::{ColumnSetting, Mode, Planned, Problem, Problems, Request, StageType};
use schemars::JsonSchema;
use serde::Deserialize;

restage_sdk::plugin! { stages: [Settings] }

/// Reads data sets, or, if it has an input, writes one.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Settings {
    /// The file. When reading, it may be a pattern such as `work/*.ds`.
    path: String,
    /// When reading: the columns to read. By default all of them.
    columns: Option<Vec<ColumnSetting>>,
    /// When writing: what becomes of a file that exists.
    mode: Option<Mode>,
}

impl StageType for Settings {
    const NAME: &str = "dataset";

    fn plan(self, request: &Request) -> Result<Planned, Problems> {
        match request.optional_input()? {
            Some(_) if self.columns.is_some() => {
                Err(Problem::idle_key("columns", Problem::FOR_READING).into())
            }
            None if self.mode.is_some() => {
                Err(Problem::idle_key("mode", Problem::FOR_WRITING).into())
            }
            Some(input) => {
                Ok(target::plan(self.path, self.mode.unwrap_or(Mode::Overwrite), &input.schema))
            }
            None => source::plan(self.path, self.columns.as_deref()),
        }
    }
}
