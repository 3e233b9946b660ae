//! The `parquet` stage: a source without an input, and a target with one.

mod read;
mod types;
mod write;

use restage_sdk::{ColumnSetting, Mode, Planned, Problem, Problems, Request, StageType};
use schemars::JsonSchema;
use serde::Deserialize;

restage_sdk::plugin! { stages: [Settings] }

/// Reads Parquet files, or, if it has an input, writes one.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Settings {
    /// The file. When reading, it may be a pattern such as `lake/*.parquet`.
    path: String,
    /// When reading: the columns to read. By default all of them.
    columns: Option<Vec<ColumnSetting>>,
    /// When writing: `overwrite` or `create`.
    mode: Option<Mode>,
    /// When writing: how pages are compressed.
    compression: Option<write::Codec>,
}

impl StageType for Settings {
    const NAME: &str = "parquet";

    fn plan(self, request: &Request) -> Result<Planned, Problems> {
        let problem = match request.optional_input()? {
            None if self.mode.is_some() => Problem::idle_key("mode", Problem::FOR_WRITING),
            None if self.compression.is_some() => {
                Problem::idle_key("compression", Problem::FOR_WRITING)
            }
            None => return read::plan(self.path, self.columns.as_deref()),
            Some(_) if self.columns.is_some() => Problem::idle_key("columns", Problem::FOR_READING),
            Some(_) if self.mode == Some(Mode::Append) => {
                Problem::new("/mode", "a Parquet file cannot be appended to")
                    .help("write a file for each run, and read them all with a pattern")
            }
            Some(input) => return Ok(write::plan(self, &input.schema)),
        };
        Err(problem.into())
    }
}
