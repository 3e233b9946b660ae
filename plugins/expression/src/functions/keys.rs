//! Functions that give keys from the project's counters.

use super::Body::Int;
use super::Effect::Ordered;
use super::{Function, define};
use crate::eval::{Call, Outcome, Stop};

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    define("NextSurrogateKey(counter text = 'default', start integer = 1) bigint",
        "The next key of that [counter](stages.md#surrogate_key), and none below `start`. Each call gives a new one.",
        Int(|a| next(a, a.int(1)))).with(Ordered),
    define("KeyMgtGetNextValue|KeyMgtGetNextValueConcurrent(counter text) bigint",
        "The same, as DataStage's sequences and server jobs name it.",
        Int(|a| next(a, 1))).with(Ordered),
];

/// A counter that fails is no fault of the row.
fn next(call: &Call, least: i64) -> Outcome<i64> {
    call.world.next_key(call.text(0), least).map_err(|why| {
        call.world.abort(&why);
        Stop::from(why)
    })
}
