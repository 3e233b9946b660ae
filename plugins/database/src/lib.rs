//! The database stage and the sql activity.

restage_sdk::plugin! {}
