//! Settings that are more than plain text. `catalog.offer` in `wit/` describes their formats.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;

use crate::files::{self, WriteMode, WriteOptions};
use crate::streams::Writer;
use crate::{Result, context};

/// Text that arrives as the user wrote it, references and all, as an expression must.
#[derive(Clone, Debug, Deserialize)]
pub struct Verbatim(pub String);

/// The name of another stage's output, which thereby becomes an input.
#[derive(Clone, Debug, Deserialize)]
pub struct Link(pub String);

/// The name of one of the project's connections.
#[derive(Clone, Debug, Deserialize)]
pub struct Connection(pub String);

/// Text whose references are kept apart from it, so that a value can stay a value.
#[derive(Clone, Debug, Deserialize)]
pub struct Template(pub Vec<Segment>);

#[derive(Clone, Debug, Deserialize)]
#[serde(untagged)]
pub enum Segment {
    Literal(String),
    Reference(Reference),
}

#[derive(Clone, Debug, Deserialize)]
pub struct Reference {
    /// As the user wrote it, without the `#` signs.
    pub name: String,
    pub kind: ReferenceKind,
    /// `None` is NULL, and in `check` any value.
    pub text: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ReferenceKind {
    /// A parameter, or any variable but a run variable.
    Parameter,
    /// A parameter of type `code`, which is spliced in as written.
    Code,
    RunVariable,
}

impl Template {
    /// The text with its values filled in: for people to read, never to run.
    pub fn filled_in(&self) -> String {
        let texts = self.0.iter().map(|segment| match segment {
            Segment::Literal(text) => text.as_str(),
            Segment::Reference(reference) => reference.text.as_deref().unwrap_or_default(),
        });
        texts.collect()
    }
}

/// What becomes of a file that exists.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    Overwrite,
    Append,
    Create,
}

impl From<Mode> for WriteMode {
    fn from(mode: Mode) -> WriteMode {
        match mode {
            Mode::Overwrite => WriteMode::Overwrite,
            Mode::Append => WriteMode::Append,
            Mode::Create => WriteMode::Create,
        }
    }
}

impl Mode {
    /// Stages a file that has neither a header nor lines.
    pub fn write_binary(self, path: &str) -> Result<Writer> {
        files::write(
            path,
            &WriteOptions { mode: self.into(), header: Vec::new(), line_end: Vec::new() },
        )
    }
}

/// Whether one of DataStage's switches, such as `$APT_DS_COMPRESSION`, is turned off.
pub fn is_off(variable: &str) -> bool {
    let value = context::lookup(variable).and_then(|variable| variable.text);
    value.is_some_and(|text| matches!(&*text.trim().to_ascii_lowercase(), "false" | "0"))
}

macro_rules! string_format {
    ($($setting:ident => $format:literal),*) => {$(
        impl JsonSchema for $setting {
            fn schema_name() -> Cow<'static, str> {
                $format.into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!({ "type": "string", "format": $format })
            }
        }
    )*};
}

string_format!(Verbatim => "verbatim", Link => "link", Connection => "connection", Template => "template");
