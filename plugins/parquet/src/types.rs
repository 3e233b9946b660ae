//! Parquet's types and ours.

use parquet::basic::{ConvertedType, LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::errors::Result;
use parquet::schema::types::{ColumnDescriptor, Type};
use restage_sdk::data::{DataType, Decimal, Field};
use serde::{Deserialize, Serialize};

/// The key of a file's metadata that holds the lengths of `char(n)` and `varchar(n)` columns,
/// which Parquet has no place for: a JSON object of names and types.
pub const TEXT_TYPES: &str = "restage.text_types";

/// The bytes of a decimal of more than 18 digits.
pub const WIDE_BYTES: usize = 16;

/// How a stored value becomes one of ours.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Meaning {
    Plain,
    Unsigned,
    Millis,
    Nanos,
    Uuid,
    Float16,
}

/// The type of a column that is not nested, or else what it is that we have no type for.
pub fn ours(column: &ColumnDescriptor) -> Result<(DataType, Meaning), String> {
    use {ConvertedType as C, DataType as D, Meaning::*};
    let counted = |unit: &TimeUnit| match unit {
        TimeUnit::MILLIS => Millis,
        TimeUnit::MICROS => Plain,
        TimeUnit::NANOS => Nanos,
    };
    // Where a logical type has an older, converted one, the reader has filled that in.
    Ok(match (column.logical_type_ref(), column.converted_type(), column.physical_type()) {
        (Some(LogicalType::Timestamp(about)), ..) => {
            let ty = if about.is_adjusted_to_u_t_c { D::Timestamptz } else { D::Timestamp };
            (ty, counted(&about.unit))
        }
        (Some(LogicalType::Time(about)), ..) => (D::Time, counted(&about.unit)),
        (Some(LogicalType::Uuid), ..) => (D::Char(36), Uuid),
        (Some(LogicalType::Float16), ..) => (D::Real, Float16),
        (_, C::DECIMAL, _) => (decimal(column.type_precision(), column.type_scale())?, Plain),
        (_, C::UTF8 | C::ENUM | C::JSON, _) => (D::TEXT, Plain),
        (_, C::DATE, _) => (D::Date, Plain),
        (_, C::TIME_MILLIS, _) => (D::Time, Millis),
        (_, C::TIME_MICROS, _) => (D::Time, Plain),
        (_, C::TIMESTAMP_MILLIS, _) => (D::Timestamptz, Millis),
        (_, C::TIMESTAMP_MICROS, _) => (D::Timestamptz, Plain),
        (_, C::INT_8, _) => (D::Tinyint, Plain),
        (_, C::INT_16 | C::UINT_8, _) => (D::Smallint, Plain),
        (_, C::UINT_32, _) => (D::Bigint, Unsigned),
        (_, C::UINT_64, _) => (D::decimal(20, 0), Unsigned),
        (_, C::INTERVAL, _) => return Err("an interval".into()),
        (.., Physical::BOOLEAN) => (D::Boolean, Plain),
        (.., Physical::INT32) => (D::Integer, Plain),
        (.., Physical::INT64) => (D::Bigint, Plain),
        (.., Physical::INT96) => (D::Timestamp, Nanos),
        (.., Physical::FLOAT) => (D::Real, Plain),
        (.., Physical::DOUBLE) => (D::Double, Plain),
        (.., Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY) => (D::Varbinary, Plain),
    })
}

fn decimal(precision: i32, scale: i32) -> Result<DataType, String> {
    let narrow = u8::try_from(precision).ok().zip(u8::try_from(scale).ok());
    let decimal = narrow.map(|(precision, scale)| Decimal { precision, scale });
    let valid = decimal.filter(|decimal| decimal.is_valid());
    valid.map(DataType::Decimal).ok_or_else(|| format!("a decimal({precision},{scale})"))
}

pub fn theirs(field: &Field) -> Result<Type> {
    use {LogicalType as L, Physical as P};
    let (physical, logical) = match field.ty {
        DataType::Boolean => (P::BOOLEAN, None),
        DataType::Tinyint => (P::INT32, Some(L::integer(8, true))),
        DataType::Smallint => (P::INT32, Some(L::integer(16, true))),
        DataType::Integer => (P::INT32, None),
        DataType::Bigint => (P::INT64, None),
        DataType::Real => (P::FLOAT, None),
        DataType::Double => (P::DOUBLE, None),
        DataType::Decimal(Decimal { precision, scale }) => {
            let physical = match precision {
                ..=9 => P::INT32,
                10..=Decimal::NARROW_PRECISION => P::INT64,
                _ => P::FIXED_LEN_BYTE_ARRAY,
            };
            (physical, Some(L::decimal(scale.into(), precision.into())))
        }
        DataType::Char(_) | DataType::Varchar(_) => (P::BYTE_ARRAY, Some(L::String)),
        DataType::Varbinary => (P::BYTE_ARRAY, None),
        DataType::Date => (P::INT32, Some(L::Date)),
        DataType::Time => (P::INT64, Some(L::time(false, TimeUnit::MICROS))),
        DataType::Timestamp => (P::INT64, Some(L::timestamp(false, TimeUnit::MICROS))),
        DataType::Timestamptz => (P::INT64, Some(L::timestamp(true, TimeUnit::MICROS))),
    };
    let mut column = Type::primitive_type_builder(&field.name, physical)
        .with_logical_type(logical)
        .with_repetition(if field.nullable { Repetition::OPTIONAL } else { Repetition::REQUIRED });
    if let DataType::Decimal(decimal) = field.ty {
        column = column.with_precision(decimal.precision.into()).with_scale(decimal.scale.into());
    }
    if physical == P::FIXED_LEN_BYTE_ARRAY {
        column = column.with_length(WIDE_BYTES as i32);
    }
    column.build()
}
