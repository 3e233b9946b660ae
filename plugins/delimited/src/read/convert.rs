//! Turns one column of cells into values.
//!
//! A tight loop takes the usual spellings and marks the cells that it doubts. Those are then read
//! one by one, which is also where every message comes from.

use restage_sdk::data::{BadValue, Column, DataType, Decimal, Value, Values, Varlen};

use super::grid::{Cell, Cells};
use super::{Grid, quick};
use crate::pen::{Pen, SLACK};
use crate::spelling::{Format, Point, Spelling};

const NULL: u8 = 1;
const DOUBT: u8 = 2;

/// The cells at one place in each record of a chunk.
pub struct Strip<'a> {
    grids: &'a [Grid<'a>],
    place: usize,
    /// For each row, `NULL`, `DOUBT` or 0.
    marks: Vec<u8>,
}

impl<'a> Strip<'a> {
    pub fn new(grids: &'a [Grid<'a>], place: usize) -> Strip<'a> {
        Strip { grids, place, marks: vec![0; grids.iter().map(|grid| grid.rows).sum()] }
    }

    /// The column, with NULL for each bad value. `paper` is a buffer to reuse.
    pub fn convert(mut self, spelling: Spelling, paper: &mut Vec<u8>) -> (Column, Vec<BadValue>) {
        let mut bad = Vec::new();
        let values = match self.quickly(spelling, paper) {
            Some(mut values) => {
                self.settle_doubts(spelling, &mut bad, |row, value| set(&mut values, row, value));
                values
            }
            None => {
                let mut column = Column::with_capacity(spelling.ty, self.marks.len());
                self.marks.fill(DOUBT);
                self.settle_doubts(spelling, &mut bad, |_, value| column.push(value));
                column.values
            }
        };
        if self.marked() == 0 {
            self.marks.clear();
        }
        (Column { nulls: self.marks, values }, bad)
    }

    fn marked(&self) -> u8 {
        self.marks.iter().fold(0, |any, mark| any | mark)
    }

    /// Each grid's cells, with their rows' marks.
    fn parts(&mut self) -> impl Iterator<Item = (Cells<'a>, &mut [u8])> {
        let (place, mut rest) = (self.place, &mut self.marks[..]);
        self.grids.iter().map(move |grid| {
            (grid.cells(place), rest.split_off_mut(..grid.rows).unwrap_or_default())
        })
    }

    fn settle_doubts(
        &mut self,
        spelling: Spelling,
        bad: &mut Vec<BadValue>,
        mut keep: impl FnMut(usize, &Value),
    ) {
        if self.marked() & DOUBT == 0 {
            return;
        }
        let mut first = 0;
        for (cells, marks) in self.parts() {
            for (row, mark) in marks.iter_mut().enumerate().filter(|(_, mark)| **mark == DOUBT) {
                let bytes = cells.value(row);
                let value = bytes.as_deref().map_or(Ok(Value::Null), |bytes| spelling.read(bytes));
                let value = value.unwrap_or_else(|reason| {
                    bad.push(BadValue { row: (first + row) as u32, reason });
                    Value::Null
                });
                *mark = if value.is_null() { NULL } else { 0 };
                keep(first + row, &value);
            }
            first += marks.len();
        }
    }

    /// Nothing, if every cell has to be read the plain way.
    fn quickly(&mut self, spelling: Spelling, paper: &mut Vec<u8>) -> Option<Values> {
        let point = if spelling.point == Point::Comma { b',' } else { b'.' };
        let ints = match (spelling.ty, spelling.format) {
            (_, Some(Format::Moment(pattern))) => {
                self.fill(|text, start, end| pattern.parse(&text[start..end]))
            }
            (_, Some(Format::Number(_) | Format::Truth(..))) | (DataType::Varbinary, _) => {
                return None;
            }
            (DataType::Char(_) | DataType::Varchar(_), _) => {
                return self.text(spelling.ty.max_length(), paper).map(Values::Varlen);
            }
            (DataType::Real, _) => {
                return Some(Values::Float(
                    self.fill(|text, start, end| quick::float::<f32>(&text[start..end], point)),
                ));
            }
            (DataType::Double, _) => {
                return Some(Values::Float(
                    self.fill(|text, start, end| quick::float::<f64>(&text[start..end], point)),
                ));
            }
            (DataType::Decimal(Decimal { precision, scale }), _) => {
                let most = quick::POWERS[usize::from(precision.min(Decimal::NARROW_PRECISION))] - 1;
                let decimal = quick::Decimal { scale: scale.into(), point, most };
                if precision > Decimal::NARROW_PRECISION {
                    let wide = self
                        .fill(|text, start, end| decimal.read_wide(text, start, end, precision));
                    return Some(Values::Wide(wide.into_iter().collect()));
                }
                self.fill(
                    #[inline(always)]
                    move |text, start, end| decimal.read(text, start, end),
                )
            }
            (DataType::Boolean, _) => {
                self.fill(|text, start, end| quick::boolean(&text[start..end]))
            }
            (DataType::Date, _) => self.fill(quick::date),
            (DataType::Time, _) => self.fill(quick::time),
            (DataType::Timestamp, _) => self.fill(quick::timestamp),
            (DataType::Timestamptz, _) => self.fill(quick::timestamptz),
            (integer, _) => {
                let most = integer.integer_range()?.1 as u64;
                self.fill(
                    #[inline(always)]
                    move |text, start, end| quick::integer(text, start, end, most),
                )
            }
        };
        Some(Values::Int(ints))
    }

    fn fill<T: Clone + Default>(
        &mut self,
        read: impl Fn(&[u8], usize, usize) -> Option<T> + Copy,
    ) -> Vec<T> {
        let mut values = vec![T::default(); self.marks.len()];
        let mut rest = &mut values[..];
        for (cells, marks) in self.parts() {
            fill(cells, rest.split_off_mut(..marks.len()).unwrap_or_default(), marks, read);
        }
        values
    }

    fn text(&mut self, most: Option<u32>, paper: &mut Vec<u8>) -> Option<Varlen> {
        let room = self.grids.iter().map(|grid| grid.text.len()).sum::<usize>() + SLACK;
        paper.resize(room.max(paper.len()), 0);
        let mut offsets = vec![0; self.marks.len() + 1];
        let (mut rest, mut pen) = (&mut offsets[1..], Pen::new(paper));
        for (cells, marks) in self.parts() {
            let ends = rest.split_off_mut(..marks.len()).unwrap_or_default();
            pen = gather(cells, pen, ends, marks, most.unwrap_or(u32::MAX) as usize);
        }
        let length = pen.written();
        let strings = Varlen { offsets, bytes: paper[..length].to_vec() };
        strings.is_text().then_some(strings)
    }
}

#[inline(never)]
fn fill<T>(
    cells: Cells,
    values: &mut [T],
    marks: &mut [u8],
    read: impl Fn(&[u8], usize, usize) -> Option<T>,
) {
    for (row, (value, mark)) in values.iter_mut().zip(marks).enumerate() {
        match cells.get(row) {
            Some(cell) => match read(cells.text, cell.start, cell.end) {
                Some(read) => *value = read,
                None => *mark = if cell.start == cell.end { NULL } else { DOUBT },
            },
            None => *mark = NULL,
        }
    }
}

/// Copies text values end to end, and doubts those of more than `most` bytes.
#[inline(never)]
fn gather<'p>(
    cells: Cells,
    mut pen: Pen<'p>,
    ends: &mut [u32],
    marks: &mut [u8],
    most: usize,
) -> Pen<'p> {
    let doubled = cells.wrapping.quote.filter(|_| cells.wrapping.doubled);
    for (row, (offset, mark)) in ends.iter_mut().zip(marks).enumerate() {
        match cells.get(row) {
            Some(Cell { mut start, end, quoted }) => {
                if end - start > most {
                    *mark = DOUBT;
                }
                match doubled {
                    Some(quote) if quoted => {
                        while let Some(length) = pen.copy_through(cells.text, start, end, quote) {
                            start += length + 1;
                        }
                    }
                    _ => pen.copy(cells.text, start, end - start),
                }
            }
            None => *mark = NULL,
        }
        *offset = pen.written() as u32;
    }
    pen
}

/// Text is in its place already.
fn set(values: &mut Values, row: usize, value: &Value) {
    match (values, value) {
        (
            Values::Int(numbers),
            Value::Int(n)
            | Value::Date(n)
            | Value::Time(n)
            | Value::Timestamp(n)
            | Value::Timestamptz(n),
        ) => {
            numbers[row] = *n;
        }
        (Values::Int(numbers), Value::Boolean(truth)) => numbers[row] = (*truth).into(),
        (Values::Int(numbers), Value::Decimal(digits, _)) => numbers[row] = *digits as i64,
        (Values::Wide(numbers), Value::Decimal(digits, _)) => {
            numbers.halves[2 * row..][..2]
                .copy_from_slice(&[*digits as u64, (digits >> 64) as u64]);
        }
        (Values::Float(numbers), Value::Real(number)) => numbers[row] = (*number).into(),
        (Values::Float(numbers), Value::Double(number)) => numbers[row] = *number,
        _ => {}
    }
}
