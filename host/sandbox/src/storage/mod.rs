//! Rows that the host holds for plugins, in memory or on a scratch disk.

mod batch;
mod scratch;
mod spool;

pub use batch::Batch;
pub use spool::Spool;
