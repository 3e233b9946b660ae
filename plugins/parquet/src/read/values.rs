//! Turns stored values into a column of ours, exactly, or says which rows are bad.

use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::{AsBytes, DataType as Physical, Int96};
use parquet::errors::{ParquetError, Result};
use restage_sdk::data::calendar::{INFINITY, MICROS_PER_DAY, NEGATIVE_INFINITY};
use restage_sdk::data::{
    BadValue, Column, DataType, Layout, Value, Values, Varlen, decimal, quoted,
};

use crate::types::Meaning;

/// Reads `rows` rows of one column, after passing over `skip`.
pub struct Reading {
    skip: usize,
    rows: usize,
    ty: DataType,
    meaning: Meaning,
    nulls: Vec<u8>,
    pub bad: Vec<BadValue>,
}

impl Reading {
    pub fn new(skip: usize, rows: usize, ty: DataType, meaning: Meaning) -> Reading {
        Reading { skip, rows, ty, meaning, nulls: Vec::new(), bad: Vec::new() }
    }

    pub fn read(&mut self, reader: &mut ColumnReader) -> Result<Column> {
        use ColumnReader::*;
        let unsigned = self.meaning == Meaning::Unsigned;
        let values = match reader {
            BoolColumnReader(reader) => Values::Int(self.each(reader, i64::from)?),
            Int32ColumnReader(reader) => {
                let numbers = match self.ty {
                    DataType::Date => self.each(reader, date)?,
                    _ if unsigned => self.each(reader, |n| i64::from(n as u32))?,
                    _ => self.each(reader, i64::from)?,
                };
                self.narrow(numbers)
            }
            Int64ColumnReader(reader) if unsigned => {
                let numbers = self.each(reader, |n| i128::from(n as u64))?;
                self.wide(numbers)
            }
            Int64ColumnReader(reader) => {
                let numbers = self.each(reader, |n| n)?;
                self.narrow(numbers)
            }
            Int96ColumnReader(reader) => {
                let numbers = self.each(reader, nanoseconds)?;
                self.wide(numbers)
            }
            FloatColumnReader(reader) => Values::Float(self.each(reader, f64::from)?),
            DoubleColumnReader(reader) => Values::Float(self.each(reader, |n| n)?),
            ByteArrayColumnReader(reader) => self.bytes(reader)?,
            FixedLenByteArrayColumnReader(reader) => self.bytes(reader)?,
        };
        Ok(Column { nulls: std::mem::take(&mut self.nulls), values })
    }

    /// The values that are not NULL.
    fn present<T: Physical>(&mut self, reader: &mut ColumnReaderImpl<T>) -> Result<Vec<T::T>> {
        let (mut values, mut levels) =
            (Vec::with_capacity(self.rows), Vec::with_capacity(self.rows));
        if reader.skip_records(self.skip)? != self.skip
            || reader.read_records(self.rows, Some(&mut levels), None, &mut values)?.0 != self.rows
        {
            return Err(ParquetError::General("it has fewer values than rows".into()));
        }
        if values.len() < self.rows {
            self.nulls = levels.iter().map(|level| u8::from(*level != 1)).collect();
        }
        Ok(values)
    }

    /// A value for every row, NULL or not.
    fn each<T: Physical, U: Default>(
        &mut self,
        reader: &mut ColumnReaderImpl<T>,
        convert: impl FnMut(T::T) -> U,
    ) -> Result<Vec<U>> {
        let mut values = self.present(reader)?.into_iter().map(convert);
        if self.nulls.is_empty() {
            return Ok(values.collect());
        }
        let next = |null: &u8| if *null == 0 { values.next() } else { None }.unwrap_or_default();
        Ok(self.nulls.iter().map(next).collect())
    }

    fn bytes<T: Physical>(&mut self, reader: &mut ColumnReaderImpl<T>) -> Result<Values> {
        if let DataType::Decimal(_) = self.ty {
            let numbers = self.each(reader, |bytes| twos_complement(bytes.as_bytes()))?;
            return Ok(self.wide(numbers));
        } else if self.meaning == Meaning::Float16 {
            return self.each(reader, |bytes| float16(bytes.as_bytes())).map(Values::Float);
        }
        let present = self.present(reader)?;
        let size = present.iter().map(|value| value.as_bytes().len()).sum();
        let (mut strings, mut present) = (Varlen::with_capacity(self.rows, size), present.iter());
        for row in 0..self.rows {
            let is_null = self.nulls.get(row) == Some(&1);
            match if is_null { None } else { present.next() } {
                Some(value) if self.meaning == Meaning::Uuid => {
                    strings.push(&uuid(value.as_bytes()))
                }
                Some(value) => strings.push(value.as_bytes()),
                None => strings.end_value(),
            }
        }
        if self.ty.is_text() && !strings.is_text() {
            strings = self.only_text(&strings);
        }
        Ok(Values::Varlen(strings))
    }

    fn only_text(&mut self, strings: &Varlen) -> Varlen {
        let mut texts = Varlen::with_capacity(self.rows, strings.bytes.len());
        for row in 0..self.rows {
            let value = strings.get(row);
            if str::from_utf8(value).is_ok() {
                texts.push(value);
            } else {
                self.refuse(
                    row,
                    format!("{} is not UTF-8", quoted(&value.escape_ascii().to_string())),
                );
                texts.end_value();
            }
        }
        texts
    }

    /// The least and greatest number that stands for a value of the type.
    fn range(&self) -> (i128, i128) {
        let (least, most) = match self.ty {
            DataType::Decimal(decimal) => {
                let most = decimal::POWERS[usize::from(decimal.precision)] - 1;
                return (-most, most);
            }
            DataType::Time => (0, MICROS_PER_DAY),
            ty => ty.integer_range().unwrap_or((i64::MIN, i64::MAX)),
        };
        (least.into(), most.into())
    }

    fn narrow(&mut self, mut numbers: Vec<i64>) -> Values {
        if matches!(self.ty, DataType::Timestamp | DataType::Timestamptz) {
            // DuckDB's spelling, which is the only one in use.
            numbers.iter_mut().filter(|n| **n == -INFINITY).for_each(|n| *n = NEGATIVE_INFINITY);
        }
        let (least, most) = self.range();
        let range = least as i64..=most as i64;
        let as_they_are = !matches!(self.meaning, Meaning::Millis | Meaning::Nanos)
            && self.ty.layout() == Layout::Int
            && numbers.iter().fold(true, |all, n| all & range.contains(n));
        if as_they_are {
            return Values::Int(numbers);
        }
        self.wide(numbers.into_iter().map(i128::from).collect())
    }

    fn wide(&mut self, mut numbers: Vec<i128>) -> Values {
        let (least, most) = self.range();
        for (row, number) in numbers.iter_mut().enumerate() {
            let stored = *number;
            let is_infinite = stored == INFINITY.into() || stored == NEGATIVE_INFINITY.into();
            let micros = match self.meaning {
                Meaning::Millis if !is_infinite => Some(stored * 1000),
                Meaning::Nanos if !is_infinite => {
                    Some(stored / 1000).filter(|n| n * 1000 == stored)
                }
                _ => Some(stored),
            };
            *number = micros.filter(|n| (least..=most).contains(n)).unwrap_or_else(|| {
                let why = match micros {
                    Some(_) => format!("{} is too large for {}", Value::Decimal(stored, self.ty.scale()), self.ty),
                    None => format!(
                        "{stored} nanoseconds is finer than a {} holds; to read that number, list the column as bigint under `columns`",
                        self.ty
                    ),
                };
                self.refuse(row, why);
                0
            });
        }
        match self.ty.layout() {
            Layout::Wide => Values::Wide(numbers.into_iter().collect()),
            _ => Values::Int(numbers.into_iter().map(|n| n as i64).collect()),
        }
    }

    fn refuse(&mut self, row: usize, reason: String) {
        self.nulls.resize(self.rows, 0);
        self.nulls[row] = 1;
        self.bad.push(BadValue { row: row as u32, reason });
    }
}

fn date(days: i32) -> i64 {
    match days {
        i32::MAX => INFINITY,
        _ if days == -i32::MAX => NEGATIVE_INFINITY,
        _ => days.into(),
    }
}

/// Since 1970, of a Julian day and the nanoseconds into it.
fn nanoseconds(moment: Int96) -> i128 {
    const JULIAN_1970: i128 = 2_440_588;
    let words = moment.data();
    let days = i128::from(words[2] as i32) - JULIAN_1970;
    days * i128::from(MICROS_PER_DAY) * 1000
        + ((i128::from(words[1] as i32) << 32) | i128::from(words[0]))
}

/// A big-endian number. One that overflows comes to more than any decimal holds.
fn twos_complement(bytes: &[u8]) -> i128 {
    let sign = if bytes.first().is_some_and(|first| *first >= 0x80) { 0xff } else { 0 };
    let (excess, digits) = bytes.split_at(bytes.len().saturating_sub(16));
    let mut wide = [sign; 16];
    wide[16 - digits.len()..].copy_from_slice(digits);
    let number = i128::from_be_bytes(wide);
    let fits = excess.iter().all(|byte| *byte == sign) && (number < 0) == (sign != 0);
    if fits { number } else { i128::MAX }
}

fn float16(bytes: &[u8]) -> f64 {
    let bits = bytes.first_chunk().map_or(0, |bits| u16::from_le_bytes(*bits));
    let fraction = f64::from(bits & 0x3ff);
    let size = match i32::from((bits >> 10) & 0x1f) {
        0 => fraction * 2_f64.powi(-24),
        31 if fraction == 0.0 => f64::INFINITY,
        31 => f64::NAN,
        exponent => (1024.0 + fraction) * 2_f64.powi(exponent - 25),
    };
    if bits >> 15 == 1 { -size } else { size }
}

fn uuid(bytes: &[u8]) -> [u8; 36] {
    const PLACES: [usize; 16] = [0, 2, 4, 6, 9, 11, 14, 16, 19, 21, 24, 26, 28, 30, 32, 34];
    let (mut text, figure) = ([b'-'; 36], |n: u8| b"0123456789abcdef"[usize::from(n & 15)]);
    for (place, byte) in PLACES.into_iter().zip(bytes) {
        (text[place], text[place + 1]) = (figure(byte >> 4), figure(*byte));
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rare_encodings_keep_their_values() {
        assert_eq!(
            [&[0xff, 0x7f][..], &[0, 0x80], &[0xff; 20]].map(twos_complement),
            [-129, 128, -1]
        );
        assert_eq!(twos_complement(&[&[0][..], &[0x80; 16]].concat()), i128::MAX);
        assert_eq!(
            [[0, 0x3c], [0xff, 0xfb], [1, 0]].map(|b| float16(&b)),
            [1.0, -65504.0, 0.5_f64.powi(24)]
        );
        assert_eq!(
            nanoseconds(Int96::from(vec![5, 1, 2_440_587])),
            5 + (1 << 32) - 86_400_000_000_000
        );
    }
}
