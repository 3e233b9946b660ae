//! JSON Lines: one object a line.

mod read;
mod write;

pub use read::Objects;
pub use write::ObjectWriter;
