//! The text of a column's values, and rows made of such texts.

use restage_sdk::data::calendar::{COMMON_DATES, MICROS_PER_DAY};
use restage_sdk::data::{BadValue, Column, DataType, Decimal, Values, Varlen, float_text};

use super::digits;
use crate::Listed;
use crate::pen::{Pen, SLACK};
use crate::simd::{Window, windows};
use crate::spelling::Format;

/// A column's values as text. The bytes may go on past the last value.
pub struct Texts {
    pub cells: Varlen,
    /// As in a column. The text of a NULL means nothing.
    pub nulls: Vec<u8>,
}

impl Texts {
    /// A value that has no text in its column's format is added to `bad`.
    pub fn of(column: Column, listed: &Listed, bad: &mut Vec<BadValue>) -> Texts {
        let ty = listed.field.ty;
        let cells = match (&listed.format, column.values) {
            (None, Values::Varlen(cells)) if ty.is_text() => cells,
            (format, values) => {
                let column = Column { values, nulls: column.nulls.clone() };
                let is_plain = matches!(format, None | Some(Format::Stored(_)));
                let quick = if is_plain { quickly(&column, ty) } else { None };
                quick.unwrap_or_else(|| plainly(&column, listed, bad))
            }
        };
        Texts { cells, nulls: column.nulls }
    }

    pub fn rows(&self) -> usize {
        self.cells.offsets.len() - 1
    }

    /// The bytes of all values.
    pub fn bytes(&self) -> &[u8] {
        &self.cells.bytes[..self.cells.offsets[self.rows()] as usize]
    }

    #[inline(always)]
    pub fn is_null(&self, row: usize) -> bool {
        self.nulls.get(row).is_some_and(|null| *null != 0)
    }

    /// For each row, whether `find` finds something in its text; or nothing, if it does in none.
    #[inline(always)]
    pub(super) fn holding(&self, find: impl Fn(Window) -> u64) -> Option<Vec<bool>> {
        let (bytes, offsets) = (self.bytes(), &self.cells.offsets);
        let (whole, last) = windows(bytes, 0);
        let (mut rows, mut row, mut base) = (Vec::new(), 0, 0);
        for part in [whole, &[last]] {
            for window in part {
                let mut found = find(Window::load(window));
                while found != 0 && base + found.trailing_zeros() < bytes.len() as u32 {
                    while offsets[row + 1] <= base + found.trailing_zeros() {
                        row += 1;
                    }
                    rows.resize(self.rows(), false);
                    rows[row] = true;
                    found &= found - 1;
                }
                base += 64;
            }
        }
        (!rows.is_empty()).then_some(rows)
    }
}

/// The values that `write` gives for each of so many rows, which take at most `room` bytes.
#[inline(always)]
pub(super) fn write_each(
    rows: usize,
    room: usize,
    mut write: impl FnMut(&mut Pen, usize),
) -> Varlen {
    let mut cells = Varlen { offsets: vec![0; rows + 1], bytes: vec![0; room + SLACK] };
    let mut pen = Pen::new(&mut cells.bytes);
    for (row, end) in cells.offsets[1..].iter_mut().enumerate() {
        write(&mut pen, row);
        *end = pen.written() as u32;
    }
    cells
}

#[inline(never)]
fn write_values<T: Copy>(
    values: &[T],
    nulls: &[u8],
    longest: usize,
    write: impl Fn(&mut Pen, T),
) -> Varlen {
    let (rows, room) = (values.len(), values.len() * longest);
    if nulls.is_empty() {
        return write_each(rows, room, #[inline(always)] |pen, row| write(pen, values[row]));
    }
    write_each(rows, room, #[inline(always)] |pen, row| {
        if nulls[row] == 0 {
            write(pen, values[row]);
        }
    })
}

fn quickly(column: &Column, ty: DataType) -> Option<Varlen> {
    let nulls = &column.nulls;
    match &column.values {
        Values::Int(numbers) => whole_numbers(numbers, nulls, ty),
        Values::Wide(wide) => {
            let narrow = (0..column.len()).map(|row| i64::try_from(wide.get(row)).ok());
            whole_numbers(&narrow.collect::<Option<Vec<_>>>()?, nulls, ty)
        }
        Values::Float(numbers) => Some(write_values(numbers, nulls, 24, |pen, number| {
            let mut buffer = zmij::Buffer::new();
            let text = if ty == DataType::Real {
                buffer.format(number as f32)
            } else {
                buffer.format(number)
            };
            pen.slice(float_text(text).as_bytes());
        })),
        Values::Varlen(_) => None,
    }
}

fn whole_numbers(numbers: &[i64], nulls: &[u8], ty: DataType) -> Option<Varlen> {
    let common = |per_day: i64| {
        let (first, last) =
            (COMMON_DATES.start() * per_day, (COMMON_DATES.end() + 1) * per_day - 1);
        numbers.iter().fold(true, |all, number| all & (first..=last).contains(number))
    };
    Some(match ty {
        DataType::Boolean => write_values(numbers, nulls, 5, |pen, truth| {
            pen.word(
                u64::from_le_bytes(if truth == 0 { *b"false   " } else { *b"true    " }),
                4 + usize::from(truth == 0),
            );
        }),
        DataType::Decimal(Decimal { scale: scale @ 1..=18, .. }) => {
            let unit = 10_u64.pow(scale.into());
            write_values(
                numbers,
                nulls,
                21,
                #[inline(always)]
                move |pen, number| digits::decimal(pen, number, scale.into(), unit),
            )
        }
        DataType::Date if common(1) => write_values(numbers, nulls, 10, digits::date),
        DataType::Time if numbers.iter().all(|time| (0..=MICROS_PER_DAY).contains(time)) => {
            write_values(numbers, nulls, 15, digits::time)
        }
        DataType::Timestamp if common(MICROS_PER_DAY) => {
            write_values(numbers, nulls, 26, digits::timestamp)
        }
        DataType::Timestamptz if common(MICROS_PER_DAY) => {
            write_values(numbers, nulls, 29, |pen, moment| {
                digits::timestamp(pen, moment);
                pen.word(u64::from_le_bytes(*b"+00     "), 3);
            })
        }
        _ if ty.is_integer() || matches!(ty, DataType::Decimal(Decimal { scale: 0, .. })) => {
            write_values(numbers, nulls, 20, digits::integer)
        }
        _ => return None,
    })
}

fn plainly(column: &Column, listed: &Listed, bad: &mut Vec<BadValue>) -> Varlen {
    let ty = listed.field.ty;
    let mut cells = Varlen::with_capacity(column.len(), 16 * column.len());
    for row in 0..column.len() {
        match &listed.format {
            _ if column.is_null(row) => {}
            Some(format) => {
                if let Err(why) = format.write(column, ty, row, &mut cells.bytes) {
                    bad.push(listed.bad_value(row, why));
                }
            }
            None => cells.bytes.extend_from_slice(column.get(ty, row).to_string().as_bytes()),
        }
        cells.end_value();
    }
    cells
}

/// Rows in which each column's cell is followed by that column's `after`.
pub fn interleave(columns: &[(Varlen, &[u8])], rows: usize) -> Vec<u8> {
    struct Source<'a> {
        offsets: &'a [u32],
        bytes: &'a [u8],
        after: &'a [u8],
        /// `after`, if it is short.
        word: u64,
    }
    let sources = columns.iter().map(|(cells, after)| Source {
        offsets: &cells.offsets,
        bytes: &cells.bytes,
        after,
        word: after.iter().take(8).rev().fold(0, |word, byte| word << 8 | u64::from(*byte)),
    });
    let sources: Vec<Source> = sources.collect();
    let length: usize = sources
        .iter()
        .map(|source| source.offsets[rows] as usize + rows * source.after.len())
        .sum();
    let mut text = vec![0; length + SLACK];
    let mut pen = Pen::new(&mut text);
    for row in 0..rows {
        for source in &sources {
            let (end, start) = (source.offsets[row + 1] as usize, source.offsets[row] as usize);
            pen.copy(source.bytes, start, end - start);
            match source.after.len() {
                length @ ..=8 => pen.word(source.word, length),
                _ => pen.slice(source.after),
            }
        }
    }
    text.truncate(length);
    text
}
