//! How much a flow or an activity says.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::Property;
use crate::settings::parse;
use crate::source::{Fields, Reader};

/// The least that is logged.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum LogLevel {
    #[default]
    Info,
    Warning,
    Error,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trace {
    /// Each stage and activity, as it starts and ends.
    pub methods: bool,
    /// Each statement and command, with its values.
    pub content: bool,
}

#[derive(Debug)]
pub struct Logging {
    pub level: Property<LogLevel>,
    pub trace: Property<Trace>,
}

impl Logging {
    pub(super) fn read(fields: &mut Fields, reader: &mut Reader) -> Logging {
        Logging {
            level: fields.property("log_level", reader, str::parse),
            trace: fields.property("trace", reader, str::parse),
        }
    }
}

impl FromStr for LogLevel {
    type Err = String;

    fn from_str(text: &str) -> Result<LogLevel, String> {
        let levels =
            [("info", LogLevel::Info), ("warning", LogLevel::Warning), ("error", LogLevel::Error)];
        parse::choice(text, &levels)
    }
}

impl FromStr for Trace {
    type Err = String;

    fn from_str(text: &str) -> Result<Trace, String> {
        let trace = |methods, content| Trace { methods, content };
        let traces = [
            ("none", trace(false, false)),
            ("methods", trace(true, false)),
            ("content", trace(false, true)),
            ("both", trace(true, true)),
        ];
        parse::choice(text, &traces)
    }
}
