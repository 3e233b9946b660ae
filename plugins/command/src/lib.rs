//! The command stage and activity.

restage_sdk::plugin! {}
