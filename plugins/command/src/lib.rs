//! The `command` stage and activity.

mod activity;
mod script;
mod shell;
mod stage;

restage_sdk::plugin! { stages: [stage::Settings], activities: [activity::Settings] }
