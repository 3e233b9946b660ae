//! What every Restage plugin is written with, Restage's own included.
//!
//! A plugin's settings are a serde struct that implements [`StageType`] or [`ActivityType`], and
//! [`plugin!`] lists them. `wit/` says when the host calls what, and documents the capabilities.

mod activity;
mod batch;
mod columns;
mod export;
pub mod note;
mod plan;
mod problem;
mod settings;
mod stage;
pub mod stored;

mod bindings {
    wit_bindgen::generate!({
        path: "../../wit",
        world: "plugin",
        with: { "restage:plugin/types@0.1.0": restage_data },
    });
}

pub use restage_data as data;

pub use activity::{ActivityType, Outcome};
pub use batch::{Batch, Origin, Piece, emit, emit_except, reject, reject_rows, rows_except};
pub use bindings::restage::plugin::{
    context, counters, files, mail, processes, relay, sql, stores, streams,
};
pub use columns::{ColumnSetting, Declaration, Source};
#[doc(hidden)]
pub use export::Registry;
pub use plan::{ColumnSource, InputPlan, OutputPlan, Plan, Planned, Reading};
pub use problem::{Problem, Problems};
pub use settings::{
    Connection, Link, Mode, Reference, ReferenceKind, Segment, Template, Verbatim, is_off,
};
pub use stage::{Input, Opening, OutputUse, Part, Request, Stage, StageType};

/// An error is a sentence for the user. The host adds the stage's name.
pub type Result<T, E = String> = std::result::Result<T, E>;
