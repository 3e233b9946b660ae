//! What users write about a file.

use std::collections::BTreeMap;

use restage_delimited::read::rejects_schema;
use restage_sdk::data::Schema;
use restage_sdk::{
    ColumnSetting, Mode, Plan, Planned, Problem, Problems, Request, StageType, Verbatim,
};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::schema_file::Deferred;
use crate::source::Source;
use crate::target::Target;

/// Reads files, or, if it has an input, writes one.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// The file, or when reading, a pattern such as `in/*.csv`. `.gz` and `.zst` are compressed.
    pub path: String,
    /// How records are laid out. By default they are delimited.
    pub format: Option<FileFormat>,
    /// Such as `windows-1252`, `utf-16` or `ibm037`. By default UTF-8, or what a byte-order mark says.
    pub encoding: Option<String>,
    /// A DataStage schema file, which gives the columns and the keys that are not set here.
    pub schema_file: Option<String>,
    /// What the widths of a fixed-width file count. By default characters.
    pub widths_in: Option<WidthsIn>,
    /// The columns to read or write. By default all of them, and when reading, as text.
    pub columns: Option<Vec<ColumnSetting>>,
    /// Whether a line of names comes first. By default it does.
    pub header: Option<bool>,
    /// What stands between fields. By default a comma, or when reading, what cuts the header.
    pub delimiter: Option<String>,
    /// The character around a field that holds a delimiter: `"` by default, or `""` for none.
    pub quote: Option<String>,
    /// Within quotes, the character before a quote that is text. By default a quote is doubled.
    pub escape: Option<String>,
    /// The unquoted text that stands for NULL. By default, none at all.
    pub null: Option<String>,
    /// What ends a record. By default a line feed, or when reading, any usual line end.
    pub line_end: Option<String>,
    /// The format of each date column that has none of its own, such as `%dd/%mm/%yyyy`.
    pub date_format: Option<String>,
    /// The same for times, such as `%hh.%nn`.
    pub time_format: Option<String>,
    /// The same for timestamps.
    pub timestamp_format: Option<String>,
    /// The same for decimals and floats, such as `#.##0,00`.
    pub decimal_format: Option<Verbatim>,
    /// When reading: how `columns` are found under a header.
    pub r#match: Option<Match>,
    /// When reading: how many lines at the top of each file to pass over.
    pub skip_lines: Option<u32>,
    /// When reading: the name of a column to add, with each row's file.
    pub file_name_column: Option<String>,
    /// When reading: the name of a column to add, with each row's line.
    pub line_number_column: Option<String>,
    /// When reading: for some columns, the text that stands for NULL in place of `null`.
    pub nulls: Option<BTreeMap<String, String>>,
    /// When reading: in a `not null` text column, an empty field is empty text.
    pub empty_text: Option<bool>,
    /// When reading: text that is too long for its column is cut, with a warning.
    pub lossy: Option<bool>,
    /// When writing: what becomes of a file that exists.
    pub mode: Option<Mode>,
    /// When writing: whether every value but NULL is quoted.
    pub quote_all: Option<bool>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum FileFormat {
    Delimited,
    Fixed,
    Jsonl,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum WidthsIn {
    Characters,
    Bytes,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Match {
    Name,
    Position,
}

impl StageType for Settings {
    const NAME: &str = "sequential_file";

    fn plan(self, request: &Request) -> Result<Planned, Problems> {
        let input = request.optional_input()?;
        self.refuse_idle_keys(input.is_some())?;
        let input = input.map(|input| &input.schema);
        let source = |schema| Plan::source(schema).rejecting(rejects_schema()).parallel(true);
        let target = input.map(|input| Plan::target(input).parallel(true));
        Ok(match (self.schema_file.clone(), input.zip(target)) {
            (Some(path), target) => {
                let settings = request.settings.clone();
                let plan = target.map_or_else(|| source(Schema::unknown()), |(_, plan)| plan);
                plan.run_by(Deferred { path, settings, input: input.cloned(), stage: None })
            }
            (None, Some((input, plan))) => plan.run_by(Target::new(self, input)?),
            (None, None) => {
                let stage = Source::new(self)?;
                source(stage.schema()).run_by(stage)
            }
        })
    }
}

impl Settings {
    /// A key that would have no effect is a misunderstanding.
    fn refuse_idle_keys(&self, writes: bool) -> Result<(), Problems> {
        let mut problems = Problems::default();
        let mut refuse = |keys: &[(&str, bool)], why: &str| {
            for (key, _) in keys.iter().filter(|(_, is_set)| *is_set) {
                problems.add(Problem::idle_key(key, why));
            }
        };
        if writes {
            let keys = [
                ("match", self.r#match.is_some()),
                ("skip_lines", self.skip_lines.is_some()),
                ("nulls", self.nulls.is_some()),
                ("empty_text", self.empty_text.is_some()),
                ("lossy", self.lossy.is_some()),
                ("file_name_column", self.file_name_column.is_some()),
                ("line_number_column", self.line_number_column.is_some()),
            ];
            refuse(&keys, Problem::FOR_READING);
        } else {
            let keys = [("mode", self.mode.is_some()), ("quote_all", self.quote_all.is_some())];
            refuse(&keys, Problem::FOR_WRITING);
        }
        let quoting = [
            ("delimiter", self.delimiter.is_some()),
            ("quote", self.quote.is_some()),
            ("escape", self.escape.is_some()),
            ("quote_all", self.quote_all.is_some()),
            ("match", self.r#match.is_some()),
        ];
        if matches!(self.format, Some(FileFormat::Fixed | FileFormat::Jsonl)) {
            refuse(&quoting, "is for delimited files");
        }
        if self.format == Some(FileFormat::Jsonl) {
            let keys = [("null", self.null.is_some()), ("header", self.header == Some(true))];
            refuse(&keys, "is not for JSON Lines, which has its own names and NULLs");
        }
        if self.schema_file.is_some() {
            refuse(
                &[("columns", self.columns.is_some())],
                "cannot stand beside `schema_file`, which lists them",
            );
        } else if self.format != Some(FileFormat::Fixed) {
            refuse(&[("widths_in", self.widths_in.is_some())], "is for format = \"fixed\"");
        }
        problems.into_result()
    }
}
