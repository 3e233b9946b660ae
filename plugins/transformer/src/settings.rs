//! What users write.

use std::collections::BTreeMap;
use std::fmt;

use restage_sdk::{ColumnSetting, Planned, Problems, Request, StageType, Verbatim};
use schemars::JsonSchema;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::plan::Program;
use crate::run::Runner;

/// Derives columns, and routes rows to one output or several.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Transformer {
    /// Computed in order for each row: `NAME [TYPE] = EXPRESSION`.
    #[serde(default)]
    pub variables: Vec<ColumnSetting>,
    /// Only rows for which this holds go on.
    pub constraint: Option<Verbatim>,
    /// The columns that go on; by default, the input's. `"*"` stands for its others.
    pub columns: Option<Vec<ColumnSetting>>,
    /// Input columns that are not among those others.
    #[serde(default)]
    pub drop: Vec<String>,
    /// Named outputs, in place of `constraint` and `columns`.
    #[serde(default, deserialize_with = "in_order")]
    #[schemars(with = "BTreeMap<String, Output>")]
    pub outputs: Vec<(String, Output)>,
    /// Each row goes to the outputs again and again, for as long as this holds.
    pub loop_while: Option<Verbatim>,
    /// Computed in order for each pass of the loop.
    #[serde(default)]
    pub loop_variables: Vec<ColumnSetting>,
    /// Another name for the input, to use in `LINK.COLUMN`.
    pub link: Option<String>,
    /// A value that does not fit is cut, wrapped or made 0 as in DataStage, with a warning.
    #[serde(default)]
    pub lossy: bool,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Output {
    /// Only rows for which this holds go this way.
    pub constraint: Option<Verbatim>,
    /// Only rows that no other output takes go this way.
    #[serde(default)]
    pub otherwise: bool,
    /// The output's columns; by default, the input's. `"*"` stands for its others.
    pub columns: Option<Vec<ColumnSetting>>,
    /// Input columns that are not among those others.
    #[serde(default)]
    pub drop: Vec<String>,
}

impl StageType for Transformer {
    const NAME: &'static str = "transformer";

    fn plan(self, request: &Request) -> Result<Planned, Problems> {
        let input = request.only_input()?;
        let program = Program::compile(&self, input)?;
        Ok(program.plan(&input.schema).run_by(Runner::new(program)))
    }
}

fn in_order<'de, D: Deserializer<'de>>(table: D) -> Result<Vec<(String, Output)>, D::Error> {
    struct Entries;

    impl<'de> Visitor<'de> for Entries {
        type Value = Vec<(String, Output)>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a table of outputs")
        }

        fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<Self::Value, M::Error> {
            std::iter::from_fn(|| map.next_entry().transpose()).collect()
        }
    }

    table.deserialize_map(Entries)
}
