//! The stages that match, group and order rows by their keys.
//!
//! Each decides what is compared with what, in which type, and what comes out. The rows wait in the
//! host's stores, which workers share and which spill: see `wit/stores.wit`.

mod aggregator;
mod change_capture;
mod feed;
mod join;
mod keys;
mod lookup;
mod pairing;
mod pivot;
mod remove_duplicates;
mod sort;
mod stage;

restage_sdk::plugin! {
    stages: [
        aggregator::Settings,
        change_capture::Settings,
        join::Settings,
        lookup::Settings,
        pivot::Settings,
        remove_duplicates::Settings,
        sort::Settings
    ]
}
