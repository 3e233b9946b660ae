//! Rows that the host holds for plugins, in memory or on a scratch disk.
//!
//! The stores of `wit/stores.wit` rest on one another: `groups` and a spilled `index` put their
//! results in order with a `sorter`, and an `index` keeps its rows in a `pile` until it is sealed.

mod batch;
mod budget;
mod frame;
mod groups;
mod hashing;
mod index;
mod page;
mod pile;
mod scratch;
mod sorter;
mod spool;

pub use batch::Batch;
pub(crate) use budget::Budget;
pub use groups::Groups;
pub use index::{Index, Matches};
pub use pile::Pile;
pub use sorter::Sorter;
pub use spool::Spool;

/// The making of one part of a store's result, which any worker can do.
pub type Task<T> = Box<dyn FnOnce() -> anyhow::Result<T> + Send>;

/// Stands for no row, in a list of positions.
const NONE: u32 = u32::MAX;
