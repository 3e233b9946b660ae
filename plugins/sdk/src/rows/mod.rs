//! Stages that are written a row at a time, and never meet a batch.

mod page;
pub(crate) mod source;
pub(crate) mod transform;

pub use page::Page;
pub use source::paged_source;
pub use transform::{In, Out, Row, Transform};

use crate::Result;
use crate::data::{Field, Rounding, Value};

/// The value as the field holds it, rounded as an assignment is.
#[inline]
fn assign<'a>(field: &Field, value: Value<'a>) -> Result<Value<'a>> {
    if value.is_null() && !field.nullable {
        return Err(format!("column `{}` is not null, but its value is NULL", field.name));
    }
    let converted = value.convert(field.ty, Rounding::HalfAway);
    converted.map_err(|why| format!("column `{}`: {why}", field.name))
}
