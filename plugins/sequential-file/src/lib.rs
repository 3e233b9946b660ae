//! The sequential_file stage.

restage_sdk::plugin! {}
