//! One value of any type, and its plain text.

use std::borrow::Cow;
use std::fmt;

use crate::calendar;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Value<'a> {
    #[default]
    Null,
    Boolean(bool),
    Int(i64),
    /// The digits without their point, and the scale.
    Decimal(i128, u8),
    Real(f32),
    Double(f64),
    Text(Cow<'a, str>),
    Bytes(Cow<'a, [u8]>),
    Date(i64),
    Time(i64),
    Timestamp(i64),
    Timestamptz(i64),
}

impl Value<'_> {
    pub fn is_null(&self) -> bool {
        matches!(self, Value::Null)
    }

    /// The same value, borrowing nothing.
    pub fn into_owned(self) -> Value<'static> {
        match self {
            Value::Null => Value::Null,
            Value::Boolean(truth) => Value::Boolean(truth),
            Value::Int(number) => Value::Int(number),
            Value::Decimal(digits, scale) => Value::Decimal(digits, scale),
            Value::Real(number) => Value::Real(number),
            Value::Double(number) => Value::Double(number),
            Value::Text(text) => Value::Text(text.into_owned().into()),
            Value::Bytes(bytes) => Value::Bytes(bytes.into_owned().into()),
            Value::Date(days) => Value::Date(days),
            Value::Time(micros) => Value::Time(micros),
            Value::Timestamp(micros) => Value::Timestamp(micros),
            Value::Timestamptz(micros) => Value::Timestamptz(micros),
        }
    }

    /// The value's text; nothing for NULL.
    pub fn to_text(&self) -> Option<String> {
        (!self.is_null()).then(|| self.to_string())
    }
}

macro_rules! value_from {
    ($($ty:ty => $case:ident),*) => {$(
        impl<'a> From<$ty> for Value<'a> {
            fn from(value: $ty) -> Value<'a> {
                Value::$case(value.into())
            }
        }
    )*};
}

value_from!(bool => Boolean, i64 => Int, f64 => Double, &'a str => Text, String => Text);

impl<'a, T: Into<Value<'a>>> From<Option<T>> for Value<'a> {
    fn from(value: Option<T>) -> Value<'a> {
        value.map_or(Value::Null, Into::into)
    }
}

/// The text that files hold, and that [`text::parse`](crate::text::parse) reads back.
impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Value::Null => f.write_str("NULL"),
            Value::Boolean(truth) => write!(f, "{truth}"),
            Value::Int(number) => write!(f, "{number}"),
            Value::Decimal(digits, 0) => write!(f, "{digits}"),
            Value::Decimal(digits, scale) => {
                let figures = format!("{:01$}", digits.unsigned_abs(), usize::from(scale) + 1);
                let (whole, fraction) = figures.split_at(figures.len() - usize::from(scale));
                write!(f, "{}{whole}.{fraction}", if digits < 0 { "-" } else { "" })
            }
            Value::Real(number) => f.write_str(float_text(zmij::Buffer::new().format(number))),
            Value::Double(number) => f.write_str(float_text(zmij::Buffer::new().format(number))),
            Value::Text(ref text) => f.write_str(text),
            Value::Bytes(ref bytes) => {
                f.write_str("\\x")?;
                bytes.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
            }
            Value::Date(days) => write_moment(f, days, None, ""),
            Value::Time(micros) => write_time(f, micros),
            Value::Timestamp(micros) | Value::Timestamptz(micros) => {
                let (date, time) = calendar::split(micros);
                write_moment(
                    f,
                    date,
                    Some(time),
                    if matches!(self, Value::Timestamp(_)) { "" } else { "+00" },
                )
            }
        }
    }
}

/// A float's shortest digits, spelled as databases spell them.
#[inline]
pub fn float_text(shortest: &str) -> &str {
    match shortest {
        "inf" => "Infinity",
        "-inf" => "-Infinity",
        _ => shortest.strip_suffix(".0").unwrap_or(shortest),
    }
}

fn write_moment(
    f: &mut fmt::Formatter<'_>,
    date: i64,
    time: Option<i64>,
    zone: &str,
) -> fmt::Result {
    if calendar::is_infinite(date) {
        return f.write_str(if date < 0 { "-infinity" } else { "infinity" });
    }
    let (year, month, day) = calendar::parts(date);
    let (year, era) = if year < 1 { (1 - year, " BC") } else { (year, "") };
    write!(f, "{year:04}-{month:02}-{day:02}")?;
    if let Some(time) = time {
        f.write_str(" ")?;
        write_time(f, time)?;
    }
    write!(f, "{zone}{era}")
}

fn write_time(f: &mut fmt::Formatter<'_>, time: i64) -> fmt::Result {
    let (hour, minute, second, micros) = calendar::time_parts(time);
    write!(f, "{hour:02}:{minute:02}:{second:02}")?;
    if micros > 0 {
        f.write_str(format!(".{micros:06}").trim_end_matches('0'))?;
    }
    Ok(())
}
