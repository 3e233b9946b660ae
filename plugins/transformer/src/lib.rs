//! The transformer stage: derives columns, and routes rows to its outputs.
//!
//! `plan` turns the settings into a [`plan::Program`] of typed terms. `run` carries that out a
//! column at a time, or a row at a time where there is a loop or a row depends on earlier ones.

mod plan;
mod run;
mod settings;
mod world;

restage_sdk::plugin! { stages: [settings::Transformer] }
