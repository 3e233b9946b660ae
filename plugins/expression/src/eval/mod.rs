//! Evaluates terms: by column wherever rows are independent, and by row where they are not.
//!
//! Both ways run the same function bodies, through [`Call`]. While it is being computed, a decimal
//! column is held in 64 bits for as long as its values fit, whatever its precision.

mod call;
mod cells;
mod frame;
mod machine;
mod mask;
mod short;
mod text;
mod vector;

pub use call::{Call, Operand, Outcome, Site, Stop, check_constants, index};
pub use cells::{Gathered, narrowed};
pub use frame::Frame;
pub use machine::{Machine, Routine};
pub use mask::Mask;
pub use text::Text;
pub use vector::Vector;
