//! Environment variables, each with the level that set it.

use std::collections::BTreeMap;
use std::fmt;

use super::is_private;
use crate::Formula;
use crate::source::{Node, Reader};

const DEFAULTS: [(&str, &str); 11] = [
    ("APT_SCRATCH_RESERVE_MB", "10"),
    ("APT_TSORT_SCRATCH_COMPRESSION", "true"),
    ("APT_DS_COMPRESSION", "true"),
    ("APT_IMPORT_FORCE_QUOTE_DELIM", "true"),
    ("APT_IMPEXP_INFER_EOL_RECORD_DELIM", "true"),
    ("APT_DOWNGRADED_MESSAGES", "Picked up JAVA_TOOL_OPTIONS:"),
    ("APT_DISABLE_JOBMON_SCHEMA_STRING", "true"),
    ("CC_MSG_LEVEL", "3"),
    ("APT_OLD_BOUNDED_LENGTH", "true"),
    ("APT_DONT_ALLOW_DOUBLE_TSORT_COMBINE", "true"),
    ("APT_THREAD_SAFE_FAST_ALLOC", "threadsafe"),
];

/// From weakest to strongest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Default,
    Process,
    Runtime,
    Sequence,
    Flow,
    CommandLine,
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Level::Default => "default",
            Level::Process => "process",
            Level::Runtime => "runtime environment",
            Level::Sequence => "sequence above",
            Level::Flow => "flow",
            Level::CommandLine => "command line",
        })
    }
}

/// A variable without a value was removed by `$UNSET`.
#[derive(Clone, Debug)]
pub struct Environment(BTreeMap<String, (Option<String>, Level)>);

impl Environment {
    /// The defaults, and the process's own variables over them.
    pub fn of_process() -> Environment {
        let mut environment = Environment(BTreeMap::new());
        for (name, value) in DEFAULTS {
            environment.set(name, Some(value), Level::Default);
        }
        for (name, value) in std::env::vars_os() {
            if let Some((name, value)) = name.to_str().zip(value.to_str()) {
                environment.set(name, Some(value), Level::Process);
            }
        }
        environment
    }

    /// Sets a variable, unless a stronger level has.
    pub fn set(&mut self, name: &str, value: Option<&str>, level: Level) {
        if !is_private(name) && self.0.get(name).is_none_or(|(_, other)| *other <= level) {
            self.0.insert(name.into(), (value.map(String::from), level));
        }
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name)?.0.as_deref()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, Option<&str>, Level)> {
        self.0.iter().map(|(name, (value, level))| (name.as_str(), value.as_deref(), *level))
    }

    /// The name of a variable as a user gives it, where a leading `$` is allowed.
    pub fn name(written: &str) -> Result<&str, String> {
        match written.strip_prefix('$').unwrap_or(written) {
            name if is_private(name) => {
                Err(format!("only the process's own environment can set {name}"))
            }
            name if name.is_empty() || name.contains(['=', '\0']) => {
                Err(format!("`{written}` cannot name an environment variable"))
            }
            name => Ok(name),
        }
    }
}

impl Reader {
    pub(crate) fn environment(&mut self, node: Option<&Node>) -> Vec<(String, Formula)> {
        let variables = self.entries(node).iter().filter_map(|entry| {
            let name =
                Environment::name(&entry.key).map_err(|message| self.error(&entry.span, message));
            Some((name.ok()?.into(), self.formula(&entry.node)?))
        });
        variables.collect()
    }
}
