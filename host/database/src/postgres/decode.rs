//! Turns row messages into columns, a column at a time.

use restage_data::calendar::{INFINITY, NEGATIVE_INFINITY, is_infinite};
use restage_data::{
    BadValue, Column, DataType, Decimal, Layout, Rounding, Value, Values, Varlen, quoted, text,
};

use super::types::{EPOCH_DAYS, EPOCH_MICROS};
use super::wire::{Body, garbled};
use crate::{Failure, Fetched, Result, Rows};

/// Whether a column is asked for in binary. Decimals and text cost the server less as text.
pub(super) fn is_binary(ty: DataType) -> bool {
    !ty.is_text() && !matches!(ty, DataType::Decimal(_))
}

pub(super) struct RawRows {
    pub bytes: Vec<u8>,
    /// Where each row's next value starts.
    pub starts: Vec<u32>,
    /// Each column's own type, and the type that it is wanted as.
    pub types: Vec<(DataType, DataType)>,
}

impl Fetched for RawRows {
    fn count(&self) -> usize {
        self.starts.len()
    }

    fn decode(mut self: Box<Self>) -> Result<Rows> {
        let mut columns = Vec::with_capacity(self.types.len());
        for (own, wanted) in std::mem::take(&mut self.types) {
            // As text, a decimal can be NaN too.
            let own = if !is_binary(own) && wanted.is_text() && !own.is_text() {
                DataType::TEXT
            } else {
                own
            };
            let (column, mut bad) = self.column(own)?;
            let (column, unconverted) = column.convert(own, wanted, Rounding::Exact);
            bad.extend(unconverted);
            columns.push((column, bad));
        }
        Ok(Rows::new(self.starts.len(), columns))
    }
}

impl RawRows {
    fn column(&mut self, ty: DataType) -> Result<(Column, Vec<BadValue>)> {
        let int = |bytes| i64::from(i32::from_be_bytes(bytes));
        let column = match ty {
            DataType::Boolean => self.fixed(Values::Int, |[truth]| truth.into()),
            DataType::Tinyint | DataType::Smallint => {
                self.fixed(Values::Int, |bytes| i16::from_be_bytes(bytes).into())
            }
            DataType::Integer => self.fixed(Values::Int, int),
            DataType::Bigint | DataType::Time => self.fixed(Values::Int, i64::from_be_bytes),
            DataType::Real => self.fixed(Values::Float, |bytes| f32::from_be_bytes(bytes).into()),
            DataType::Double => self.fixed(Values::Float, f64::from_be_bytes),
            DataType::Date => self.fixed(Values::Int, |bytes| match i32::from_be_bytes(bytes) {
                i32::MAX => INFINITY,
                i32::MIN => NEGATIVE_INFINITY,
                days => i64::from(days) + EPOCH_DAYS,
            }),
            DataType::Timestamp | DataType::Timestamptz => return self.timestamps(),
            DataType::Decimal(decimal) => return self.decimals(decimal),
            DataType::Char(_) | DataType::Varchar(_) | DataType::Varbinary => self.strings(ty),
        };
        Ok((column?, Vec::new()))
    }

    /// Shows `each` the row and the place of each row's next value, and returns the NULL marks.
    #[inline(always)]
    fn walk(
        &mut self,
        mut each: impl FnMut(usize, &[u8], Option<&[u8]>, usize) -> bool,
    ) -> Result<Vec<u8>> {
        let (mut nulls, rows) = (Vec::new(), self.starts.len());
        for (row, start) in self.starts.iter_mut().enumerate() {
            let at = *start as usize;
            let value = Body(self.bytes.get(at..).unwrap_or_default()).value()?;
            *start += 4 + value.map_or(0, <[u8]>::len) as u32;
            if !each(row, &self.bytes, value, at + 4) {
                nulls.resize(rows, 0);
                nulls[row] = 1;
            }
        }
        Ok(nulls)
    }

    #[inline(always)]
    fn fixed<const N: usize, T: Default>(
        &mut self,
        values: fn(Vec<T>) -> Values,
        read: impl Fn([u8; N]) -> T,
    ) -> Result<Column> {
        let (mut numbers, mut sound) = (Vec::with_capacity(self.starts.len()), true);
        let nulls = self.walk(|_, _, value, _| {
            let bytes = value.and_then(|value| value.try_into().ok());
            sound &= bytes.is_some() == value.is_some();
            numbers.push(bytes.map(&read).unwrap_or_default());
            value.is_some()
        })?;
        sound.then(|| Column { nulls, values: values(numbers) }).ok_or_else(garbled)
    }

    fn strings(&mut self, ty: DataType) -> Result<Column> {
        let rows = self.starts.len();
        let mut strings = Varlen::with_capacity(rows, 16 * rows);
        let nulls = self.walk(|_, all, value, at| {
            strings.push_from(all, at..at + value.map_or(0, <[u8]>::len));
            value.is_some()
        })?;
        let column = Column { nulls, values: Values::Varlen(strings) };
        let unreadable = |why| Failure::new("22021", format!("a column cannot be read: {why}"));
        column.validate(ty, rows).map_err(unreadable)?;
        Ok(column)
    }

    fn timestamps(&mut self) -> Result<(Column, Vec<BadValue>)> {
        let (mut moments, mut bad) = (Vec::with_capacity(self.starts.len()), Vec::new());
        let nulls = self.walk(|row, _, value, _| {
            let moment = value.and_then(|value| match i64::from_be_bytes(value.try_into().ok()?) {
                micros if is_infinite(micros) => Some(micros),
                micros => micros.checked_add(EPOCH_MICROS).filter(|micros| !is_infinite(*micros)),
            });
            if moment.is_none() && value.is_some() {
                let reason = "the timestamp is later than the year 294246".into();
                bad.push(BadValue { row: row as u32, reason });
            }
            moments.push(moment.unwrap_or(0));
            moment.is_some()
        })?;
        Ok((Column { nulls, values: Values::Int(moments) }, bad))
    }

    fn decimals(&mut self, decimal: Decimal) -> Result<(Column, Vec<BadValue>)> {
        let ty = DataType::Decimal(decimal);
        let (mut column, mut bad) = (Column::with_capacity(ty, self.starts.len()), Vec::new());
        let is_narrow = ty.layout() == Layout::Int;
        let nulls = self.walk(|row, _, value, _| {
            let digits = value.and_then(|value| {
                let quick = is_narrow.then(|| narrow_digits(value, decimal)).flatten();
                quick.map(i128::from).or_else(|| {
                    let refuse = |reason| bad.push(BadValue { row: row as u32, reason });
                    any_digits(value, ty).map_err(refuse).ok()
                })
            });
            match &mut column.values {
                Values::Int(numbers) => numbers.push(digits.unwrap_or(0) as i64),
                Values::Wide(numbers) => numbers.push(digits.unwrap_or(0)),
                _ => {}
            }
            digits.is_some()
        })?;
        Ok((Column { nulls, ..column }, bad))
    }
}

/// Reads a decimal that is written as the server writes one of its type: with every decimal place.
#[inline(always)]
fn narrow_digits(text: &[u8], decimal: Decimal) -> Option<i64> {
    let figures = text.strip_prefix(b"-").unwrap_or(text);
    let point = figures.len().checked_sub(usize::from(decimal.scale) + 1)?;
    let (whole, fraction) = match figures.split_at(point) {
        _ if decimal.scale == 0 => (figures, &[][..]),
        (whole, [b'.', fraction @ ..]) => (whole, fraction),
        _ => return None,
    };
    let (mut digits, mut plain) = (0_i64, whole.len() + fraction.len() <= decimal.precision.into());
    for part in [whole, fraction] {
        for figure in part.iter().map(|byte| byte.wrapping_sub(b'0')) {
            plain &= figure <= 9;
            digits = digits.wrapping_mul(10).wrapping_add(figure.into());
        }
    }
    plain.then(|| if figures.len() < text.len() { -digits } else { digits })
}

fn any_digits(text: &[u8], ty: DataType) -> Result<i128, String> {
    let text = String::from_utf8_lossy(text);
    match text::parse(&text, ty, Rounding::Exact) {
        Ok(Value::Decimal(digits, _)) => Ok(digits),
        _ => Err(format!(
            "{} does not go into {ty}; to keep it, list the column as varchar in `columns`",
            quoted(&text)
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_quick_way_reads_decimals_as_the_plain_way_does() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..10_000 {
            let precision = random.u8(1..=18);
            let decimal = Decimal { precision, scale: random.u8(0..precision) };
            let limit = 10_i64.pow(random.u32(1..=precision.into()));
            let digits = random.i64(1 - limit..limit);
            let text = Value::Decimal(digits.into(), decimal.scale).to_string();
            assert_eq!(narrow_digits(text.as_bytes(), decimal), Some(digits), "{text}");
        }
        for (text, scale) in [("NaN", 0), ("NaN", 2), ("1.5", 2), ("123456.00", 2), ("", 0)] {
            assert_eq!(narrow_digits(text.as_bytes(), Decimal { precision: 5, scale }), None);
        }
    }
}
