//! What a column of MySQL, or of a database behind ODBC, would not keep as it is.

use std::ops::RangeInclusive;

use restage_data::{DataType, Rounding, Value, calendar, quoted};

/// From the year 1 to the year 9999.
const DAYS: RangeInclusive<i64> = -719_162..=2_932_896;

/// None of these databases has infinities, NaN or years of other than four digits.
#[derive(Clone, Default)]
pub(crate) struct Limits {
    /// Of a second, or of a float.
    pub fraction_digits: Option<u8>,
    pub replaces_null: bool,
    /// Shorter bytes would be padded.
    pub byte_length: Option<usize>,
    /// Others, but for 0, would be taken to mean one of these.
    pub integers: Option<RangeInclusive<i64>>,
    /// Of an `ENUM` or a `SET`. A number that is none of them would pick labels by position.
    pub labels: Option<Vec<String>>,
    /// The decimal places of a number that is so long that it travels as text.
    pub scale: Option<i64>,
}

/// How many decimal places a number has, without zeros at their end.
fn places(number: &str) -> i64 {
    let (digits, exponent) = number.trim().split_once(['e', 'E']).unwrap_or((number.trim(), "0"));
    let fraction = digits.split_once('.').map_or("", |(_, fraction)| fraction);
    fraction.trim_end_matches('0').len() as i64 - i64::from(exponent.parse::<i32>().unwrap_or(0))
}

impl Limits {
    pub fn concern(ty: DataType) -> bool {
        !ty.is_text() && !matches!(ty, DataType::Decimal(_) | DataType::Integer | DataType::Bigint)
    }

    pub fn refuse(&self, value: &Value) -> Option<String> {
        let digits = self.fraction_digits;
        let too_fine = |micros: i64| {
            digits.is_some_and(|digits| micros % 10_i64.pow(6 - u32::from(digits.min(6))) != 0)
        };
        let why = match *value {
            Value::Null if self.replaces_null => {
                return Some("NULL would become the current time".into());
            }
            Value::Real(number) if !number.is_finite() => "is no number in this database",
            Value::Double(number) if !number.is_finite() => "is no number in this database",
            Value::Real(_) | Value::Double(_)
                if digits.is_some_and(|digits| value.digits(digits, Rounding::Exact).is_err()) =>
            {
                "has more decimal places than the column holds"
            }
            Value::Date(date) if !DAYS.contains(&date) => "is not within the years 1 to 9999",
            Value::Timestamp(moment) | Value::Timestamptz(moment)
                if !DAYS.contains(&calendar::split(moment).0) =>
            {
                "is not within the years 1 to 9999"
            }
            Value::Time(micros) | Value::Timestamp(micros) | Value::Timestamptz(micros)
                if too_fine(micros) =>
            {
                "has a finer fraction of a second than the column holds"
            }
            Value::Bytes(ref bytes)
                if self.byte_length.is_some_and(|length| bytes.len() < length) =>
            {
                "would be padded to the column's length"
            }
            Value::Int(number @ 1..)
                if self.integers.as_ref().is_some_and(|range| !range.contains(&number)) =>
            {
                "is outside the column's range"
            }
            Value::Text(ref text)
                if self.labels.as_ref().is_some_and(|labels| {
                    text.trim().parse::<i128>().is_ok()
                        && labels.iter().all(|label| **label != **text)
                }) =>
            {
                "is none of the column's labels"
            }
            Value::Text(ref text) if self.scale.is_some_and(|scale| places(text) > scale) => {
                "has more decimal places than the column holds"
            }
            _ => return None,
        };
        Some(format!("{} {why}", quoted(&value.to_string())))
    }
}
