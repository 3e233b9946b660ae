//! Puts a value into a type, or says why it does not go.

use crate::decimal::{self, Misfit};
use crate::{Column, DataType, Decimal, Value, Values, calendar, quoted, text};

/// What becomes of digits that a type has no room for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    /// They are an error, as in reading a file or writing a table.
    Exact,
    /// To the nearest, and halves away from zero, as in an assignment.
    HalfAway,
    TowardZero,
    Up,
    Down,
}

impl Rounding {
    /// Whether a number that was cut short moves one step away from zero.
    pub fn goes_away(
        self,
        negative: bool,
        inexact: bool,
        half_or_more: bool,
    ) -> Result<bool, Misfit> {
        match self {
            _ if !inexact => Ok(false),
            Rounding::Exact => Err(Misfit::TooFine),
            Rounding::HalfAway => Ok(half_or_more),
            Rounding::TowardZero => Ok(false),
            Rounding::Up => Ok(!negative),
            Rounding::Down => Ok(negative),
        }
    }
}

impl Misfit {
    pub fn describe(self, value: &str, ty: DataType) -> String {
        let value = quoted(value);
        match self {
            Misfit::NotANumber => format!("{value} is not a number, as {ty} needs"),
            Misfit::TooLarge => format!("{value} is too large for {ty}"),
            Misfit::TooFine => format!("{value} has more decimal places than {ty} holds"),
        }
    }
}

impl Decimal {
    pub(crate) fn fit(self, digits: i128) -> Result<i128, Misfit> {
        decimal::fits(digits, self.precision).then_some(digits).ok_or(Misfit::TooLarge)
    }
}

impl DataType {
    pub(crate) fn fit_integer(self, whole: i128) -> Result<i64, Misfit> {
        let within =
            |n: &i64| self.integer_range().is_some_and(|(least, most)| (least..=most).contains(n));
        i64::try_from(whole).ok().filter(within).ok_or(Misfit::TooLarge)
    }

    /// Whether some values of this type go into the other.
    pub fn converts_to(self, to: DataType) -> bool {
        let numeric = |ty: DataType| ty.is_number() || ty == DataType::Boolean;
        let dated = |ty| matches!(ty, DataType::Date | DataType::Timestamp | DataType::Timestamptz);
        self == to
            || self.is_text()
            || to.is_text()
            || numeric(self) && numeric(to)
            || dated(self) && dated(to)
    }

    /// Whether every column of this type is, just as it is stored, a column of the other.
    pub fn widens_to(self, to: DataType) -> bool {
        match (self, to) {
            (DataType::Decimal(from), DataType::Decimal(wider)) => {
                from.scale == wider.scale
                    && from.precision <= wider.precision
                    && self.layout() == to.layout()
            }
            _ if self.is_text() && to.is_text() => to
                .max_length()
                .is_none_or(|most| self.max_length().is_some_and(|length| length <= most)),
            _ => match (self.integer_range(), to.integer_range()) {
                (Some((_, from)), Some((_, most))) => from <= most,
                _ => self == to,
            },
        }
    }
}

impl<'a> Value<'a> {
    /// The same value in another type. The error names the value.
    pub fn convert(self, to: DataType, rounding: Rounding) -> Result<Value<'a>, String> {
        let refuse = |misfit: Misfit| misfit.describe(&self.to_string(), to);
        let no_way = || format!("{} cannot become a {to}", quoted(&self.to_string()));
        match (&self, to) {
            (Value::Null, _)
            | (Value::Bytes(_), DataType::Varbinary)
            | (Value::Time(_), DataType::Time) => Ok(self),
            (Value::Text(text), _) if to.is_text() => {
                match to.max_length().map(|most| most as usize) {
                    Some(most) if text.len() > most && text.chars().count() > most => Err(format!(
                        "{} has {} characters, too many for {to}",
                        quoted(text),
                        text.chars().count()
                    )),
                    _ => Ok(self),
                }
            }
            (Value::Text(text), _) => text::parse(text, to, rounding).map(Value::into_owned),
            _ if to.is_text() => Value::Text(self.to_string().into()).convert(to, rounding),
            (Value::Date(date), DataType::Date) => Ok(Value::Date(*date)),
            (Value::Date(date), _) => {
                Value::Timestamp(calendar::timestamp(*date, 0).ok_or_else(no_way)?)
                    .convert(to, rounding)
            }
            (Value::Timestamp(micros) | Value::Timestamptz(micros), _) => {
                match (to, calendar::split(*micros)) {
                    (DataType::Timestamp, _) => Ok(Value::Timestamp(*micros)),
                    (DataType::Timestamptz, _) => Ok(Value::Timestamptz(*micros)),
                    (DataType::Date, (date, 0)) => Ok(Value::Date(date)),
                    (DataType::Date, _) => {
                        Err(format!("{} without losing its time of day", no_way()))
                    }
                    _ => Err(no_way()),
                }
            }
            (Value::Time(_) | Value::Bytes(_), _) => Err(no_way()),
            (_, DataType::Real | DataType::Double) => {
                self.to_float(to, rounding).map_err(|misfit| match misfit {
                    Misfit::TooFine => {
                        format!("{} has more digits than {to} holds", quoted(&self.to_string()))
                    }
                    other => refuse(other),
                })
            }
            (_, DataType::Decimal(d)) => {
                let digits = self.digits(d.scale, rounding).and_then(|digits| d.fit(digits));
                digits.map(|digits| Value::Decimal(digits, d.scale)).map_err(refuse)
            }
            (_, DataType::Boolean) => match self.digits(0, Rounding::Exact) {
                Ok(number @ (0 | 1)) => Ok(Value::Boolean(number == 1)),
                _ => Err(no_way()),
            },
            _ if to.is_integer() => self
                .digits(0, rounding)
                .and_then(|whole| to.fit_integer(whole))
                .map(Value::Int)
                .map_err(refuse),
            _ => Err(no_way()),
        }
    }

    /// A number's digits at a scale. A float counts as the shortest decimal that reads back as it.
    pub fn digits(&self, scale: u8, rounding: Rounding) -> Result<i128, Misfit> {
        match *self {
            Value::Boolean(truth) => decimal::rescale(truth.into(), 0, scale, rounding),
            Value::Int(number) => decimal::rescale(number.into(), 0, scale, rounding),
            Value::Decimal(digits, from) => decimal::rescale(digits, from, scale, rounding),
            Value::Real(number) => {
                decimal::parse(zmij::Buffer::new().format(number), scale, rounding)
            }
            Value::Double(number) => {
                decimal::parse(zmij::Buffer::new().format(number), scale, rounding)
            }
            _ => Err(Misfit::NotANumber),
        }
    }

    /// Under `Exact`, the float must read back as the number that it came from.
    fn to_float(&self, to: DataType, rounding: Rounding) -> Result<Value<'static>, Misfit> {
        let (number, exact) = match *self {
            Value::Real(number) if to == DataType::Real => return Ok(Value::Real(number)),
            Value::Real(number) => {
                (fast_float2::parse(zmij::Buffer::new().format(number)).unwrap_or(f64::NAN), None)
            }
            Value::Double(number) => (number, None),
            Value::Decimal(digits, scale) => {
                (decimal::to_float(digits, scale), Some((digits, scale)))
            }
            Value::Int(number) => (number as f64, Some((number.into(), 0))),
            _ => (self.digits(0, rounding)? as f64, None),
        };
        let float =
            if to == DataType::Real { Value::Real(number as f32) } else { Value::Double(number) };
        if to == DataType::Real && number.is_finite() && (number as f32).is_infinite() {
            return Err(Misfit::TooLarge);
        }
        let reads_back = || match exact {
            Some((digits, scale)) => float.digits(scale, rounding) == Ok(digits),
            None if to == DataType::Double
                || !number.is_finite()
                || f64::from(number as f32) == number =>
            {
                true
            }
            None => float.to_float(DataType::Double, rounding) == Ok(Value::Double(number)),
        };
        if rounding == Rounding::Exact && !reads_back() { Err(Misfit::TooFine) } else { Ok(float) }
    }
}

/// A row whose value could not be had, and why.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BadValue {
    pub row: u32,
    pub reason: String,
}

impl BadValue {
    pub fn in_column(self, name: &str) -> BadValue {
        BadValue { reason: format!("column `{name}`: {}", self.reason), ..self }
    }
}

impl Column {
    /// Whether this column is, just as it is stored, also one of the other type.
    pub fn goes_unchanged(&self, from: DataType, to: DataType) -> bool {
        from.widens_to(to)
            || match (&self.values, to.max_length(), to.integer_range()) {
                (Values::Varlen(strings), Some(most), _) if from.is_text() => {
                    let ends = strings.offsets.iter().zip(&strings.offsets[1..]);
                    ends.fold(0, |longest, (start, end)| longest.max(end - start)) <= most
                }
                (Values::Int(numbers), _, Some((least, most))) if from.is_integer() => {
                    numbers.iter().fold(true, |all, n| all & (least..=most).contains(n))
                }
                _ => false,
            }
    }

    /// The column in another type, with NULL for each value that does not go.
    pub fn convert(
        self,
        from: DataType,
        to: DataType,
        rounding: Rounding,
    ) -> (Column, Vec<BadValue>) {
        let mut bad = Vec::new();
        if self.goes_unchanged(from, to) {
            return (self, bad);
        }
        let mut converted = Column::with_capacity(to, self.len());
        for row in 0..self.len() {
            converted.push(&self.get(from, row).convert(to, rounding).unwrap_or_else(|reason| {
                bad.push(BadValue { row: row as u32, reason });
                Value::Null
            }));
        }
        (converted, bad)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn convert(value: Value, to: &str, rounding: Rounding) -> Option<String> {
        value.convert(to.parse().unwrap(), rounding).ok().map(|value| value.to_string())
    }

    #[test]
    fn assignment_rounds_half_away_from_zero() {
        let assign = |value, to| convert(value, to, Rounding::HalfAway).unwrap();
        assert_eq!(assign(Value::Decimal(-1005, 3), "decimal(5,2)"), "-1.01");
        assert_eq!(assign(Value::Double(2.675), "decimal(5,2)"), "2.68");
        assert_eq!(assign(Value::Decimal(25, 1), "integer"), "3");
    }

    #[test]
    fn exact_conversion_keeps_the_value_or_refuses() {
        let exact = |value, to| convert(value, to, Rounding::Exact);
        assert_eq!(exact(Value::Decimal(110, 2), "double").unwrap(), "1.1");
        assert_eq!(exact(Value::Double(0.1), "real").unwrap(), "0.1");
        assert_eq!(exact(Value::Real(0.1), "double").unwrap(), "0.1");
        assert_eq!(exact(Value::Int(9_007_199_254_740_993), "double"), None);
        assert_eq!(exact(Value::Double(0.123_456_789_012), "real"), None);
        assert_eq!(exact(Value::Double(f64::NAN), "bigint"), None);
        assert_eq!(exact(Value::Int(2), "boolean"), None);
        assert_eq!(exact(Value::Timestamp(1), "date"), None);
    }
}
