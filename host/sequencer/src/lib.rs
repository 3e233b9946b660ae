//! Activities, triggers and loops: events in, things to start out. It does no I/O.
//!
//! Whoever drives a [`Sequencer`] takes its [`Action`]s and tells it how each step ended. A run is
//! resumed by answering with the endings that were recorded, instead of running those steps again.

mod graph;
mod outcome;
mod passes;
mod sequencer;
#[cfg(test)]
mod tests;

pub use graph::{Graph, Node, On, Trigger};
pub use outcome::{Failure, Outcome, Status, Totals, Variable, Variables};
pub use passes::{Items, Passes};
pub use sequencer::{Action, Condition, Judge, Sequencer, Start, Step};
