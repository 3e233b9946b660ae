//! JSON Lines: one object a line.

mod flat;
mod read;
mod write;

pub use read::Objects;
pub use write::ObjectWriter;
