//! The transformer stage.

restage_sdk::plugin! {}
