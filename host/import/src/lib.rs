//! DataStage exports to a project.
//!
//! Each reader fills one model, an [`Export`]. One translator turns that into a [`Translation`]:
//! the text of a project's files, and each flow's gaps. Nothing here runs or connects.

mod model;
mod read;
mod translate;
mod write;

use std::path::PathBuf;

pub use model::Export;
use serde::Serialize;

#[derive(Default)]
pub struct Options {
    /// The folder in which file stages are to find their files, by base name.
    pub files: Option<PathBuf>,
    /// Whether to lose what DataStage loses.
    pub faithful: bool,
}

pub struct Translation {
    pub flows: Vec<Imported>,
    files: Vec<write::File>,
    connections: Vec<translate::Connection>,
}

pub struct Imported {
    pub name: String,
    /// `job` or `sequence`.
    pub kind: &'static str,
    /// Its file, from the project's folder.
    pub path: String,
    pub gaps: Vec<Gap>,
    /// What to know before running it.
    pub notes: Vec<String>,
}

/// Something that a person must mend before its flow can run.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Gap {
    /// The same words for all gaps of one kind.
    pub what: String,
    /// The stage or activity, if it is in one.
    pub at: String,
    pub original: String,
}

impl Gap {
    pub fn new(what: impl Into<String>, original: impl Into<String>) -> Gap {
        Gap { what: what.into(), at: String::new(), original: original.into() }
    }
}
