//! The `command` stage and activity.

mod activity;
mod script;
mod shell;

restage_sdk::plugin! { activities: [activity::Settings] }
