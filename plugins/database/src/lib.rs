//! The database stage and the sql activity.
//!
//! All SQL is written here, by [dialect](dialect::Dialect). The host's drivers only run it and move
//! rows, so this plugin never sees a password.

mod activity;
mod connected;
mod dialect;
mod names;
mod script;
mod settings;
mod source;
mod target;

restage_sdk::plugin! { stages: [settings::Settings], activities: [activity::Sql] }
