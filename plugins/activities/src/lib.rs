//! The `notify` and `wait_for_file` activities.

mod notify;
mod wait_for_file;

restage_sdk::plugin! { activities: [notify::Settings, wait_for_file::Settings] }
