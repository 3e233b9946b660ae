//! Types, columns and values, as the host and the plugins both hold them.
//!
//! The structs that cross the sandbox mirror `wit/types.wit`, so neither side converts them.

pub mod calendar;
pub mod codec;
mod column;
mod convert;
pub mod copy;
pub mod decimal;
pub mod ebcdic;
pub mod order;
mod pattern;
mod schema;
mod size;
mod suggest;
pub mod text;
mod types;
mod validate;
mod value;

pub use column::{Column, Values, Varlen, Wide};
pub use convert::{BadValue, Rounding};
pub use pattern::Pattern;
pub use schema::{Field, NativeType, Schema};
pub use size::parse_size;
pub use suggest::{nearest, quoted, suggestion};
pub use types::{DataType, Decimal, Layout};
pub use value::{Value, float_text};
