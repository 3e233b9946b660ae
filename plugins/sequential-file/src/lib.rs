//! The `sequential_file` stage: a source without an input, and a target with one.

mod description;
mod fixed;
mod jsonl;
mod schema_file;
mod settings;
mod source;
mod target;

restage_sdk::plugin! { stages: [settings::Settings] }
