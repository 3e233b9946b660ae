//! Small stages that most jobs have a use for.

mod funnel;
mod head;
mod peek;
mod row_generator;
mod surrogate_key;

restage_sdk::plugin! {
    stages: [
        funnel::Settings,
        head::Settings,
        peek::Settings,
        row_generator::Settings,
        surrogate_key::Settings
    ]
}
