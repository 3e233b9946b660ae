//! Records cut into cells, which is what every format is read to before any value is converted.

use std::borrow::Cow;
use std::ops::Range;

use restage_sdk::data::BadValue;

use crate::simd::array;

pub struct Grid<'a> {
    /// The whole records at the start of the text that was scanned.
    pub(super) source: &'a [u8],
    /// Each cell, and then one byte. This is `source` itself where that has such a form.
    pub(super) text: Cow<'a, [u8]>,
    /// Where each cell starts, row by row, and then where another would. What follows is unused.
    pub(super) starts: Vec<u32>,
    pub(super) width: usize,
    pub(super) rows: usize,
    pub(super) wrapping: Wrapping<'a>,
    /// Each row's place in `source`; or empty, if `text` is `source`.
    pub(super) records: Vec<Range<u32>>,
    /// How many lines come before each row; or empty, if each line is a row.
    pub(super) lines: Vec<u32>,
    pub(super) line_count: u32,
    /// The rows that are no proper records.
    pub(super) faults: Vec<BadValue>,
}

/// What has to be taken off a cell to get its value.
#[derive(Clone, Copy)]
pub(super) struct Wrapping<'a> {
    /// A cell that starts with this is a value between two of them.
    pub quote: Option<u8>,
    /// Some quoted values hold doubled quotes.
    pub doubled: bool,
    /// Every row ends in a carriage return.
    pub returns: bool,
    /// An unquoted cell with this text is NULL.
    pub null: &'a [u8],
}

/// The place of a value in a grid's text.
#[derive(Clone, Copy)]
pub(super) struct Cell {
    pub start: usize,
    pub end: usize,
    pub quoted: bool,
}

/// The cells at one position of each row.
#[derive(Clone, Copy)]
pub(super) struct Cells<'a> {
    pub text: &'a [u8],
    pub wrapping: Wrapping<'a>,
    /// The bytes from the end of one of these cells to the start of the next in the text.
    gap: usize,
    starts: &'a [u32],
    width: usize,
}

impl<'a> Grid<'a> {
    pub(super) fn cells(&self, position: usize) -> Cells<'_> {
        Cells {
            text: &self.text,
            wrapping: self.wrapping,
            gap: 1 + usize::from(self.wrapping.returns && position + 1 == self.width),
            starts: self.starts.get(position..).unwrap_or_default(),
            width: self.width,
        }
    }

    /// A row as it was read, without its line end.
    pub(super) fn record(&self, row: usize) -> &'a [u8] {
        if let Some(range) = self.records.get(row) {
            return &self.source[range.start as usize..range.end as usize];
        }
        let start = |row: usize| self.starts[row * self.width] as usize;
        let record = &self.source[start(row)..start(row + 1) - 1];
        record.strip_suffix(b"\r").filter(|_| self.wrapping.returns).unwrap_or(record)
    }

    /// Makes a fault of each row that has these values.
    pub(super) fn refuse_rows(&mut self, values: &[String], reason: &str) {
        let has = |row: usize, (place, value): (usize, &String)| {
            self.cells(place).value(row).unwrap_or_default() == value.as_bytes()
        };
        let (first, length) = (self.cells(0), values[0].len());
        let opening = values[0].bytes().next();
        let rows = (0..self.rows)
            .filter(|row| {
                let (start, end) = first.span(*row);
                let opens = |at: usize| opening.is_none() || first.text.get(at).copied() == opening;
                opens(start) && end - start == length
                    || opens(start + 1) && end - start == length + 2
            })
            .filter(|row| values.iter().enumerate().all(|value| has(*row, value)));
        let faults: Vec<_> =
            rows.map(|row| BadValue { row: row as u32, reason: reason.into() }).collect();
        self.faults.extend(faults);
    }

    pub(super) fn line(&self, row: usize) -> u32 {
        self.lines.get(row).copied().unwrap_or(row as u32)
    }
}

impl<'a> Cells<'a> {
    /// Where a cell starts and ends, quotes and all.
    #[inline(always)]
    pub fn span(&self, row: usize) -> (usize, usize) {
        let [start, next] = array(self.starts, row * self.width).expect("the grid has this row");
        (*start as usize, *next as usize - self.gap)
    }

    /// The quote, or else a number that no byte equals.
    #[inline(always)]
    pub fn quote(&self) -> u32 {
        self.wrapping.quote.map_or(u32::MAX, u32::from)
    }

    #[inline(always)]
    pub fn is_null(&self, row: usize) -> bool {
        let ((start, end), null) = (self.span(row), self.wrapping.null);
        end - start == null.len() && self.text[start..end].iter().eq(null)
    }

    /// Nothing if the cell is NULL.
    #[inline(always)]
    pub fn get(&self, row: usize) -> Option<Cell> {
        let (start, end) = Some(self.span(row)).filter(|_| !self.is_null(row))?;
        let quoted = u32::from(self.text[start]) == self.quote();
        Some(Cell { start: start + usize::from(quoted), end: end - usize::from(quoted), quoted })
    }

    pub fn value(&self, row: usize) -> Option<Cow<'a, [u8]>> {
        let cell = self.get(row)?;
        let bytes = &self.text[cell.start..cell.end];
        Some(match self.wrapping.quote {
            Some(quote) if cell.quoted && self.wrapping.doubled && bytes.contains(&quote) => {
                let mut second = true;
                let first_of_each_pair = |byte: &u8| {
                    second ^= *byte == quote;
                    *byte != quote || !second
                };
                bytes.iter().copied().filter(first_of_each_pair).collect()
            }
            _ => bytes.into(),
        })
    }
}

/// Builds a grid a record at a time, from values that are copied into it.
pub struct GridBuilder<'a> {
    grid: Grid<'a>,
    text: Vec<u8>,
    read: usize,
}

impl<'a> GridBuilder<'a> {
    pub fn new(source: &'a [u8], width: usize) -> GridBuilder<'a> {
        let grid = Grid {
            source,
            text: Cow::default(),
            starts: vec![0],
            width,
            rows: 0,
            wrapping: Wrapping { quote: Some(b'"'), doubled: false, returns: false, null: b"" },
            records: Vec::new(),
            lines: Vec::new(),
            line_count: 0,
            faults: Vec::new(),
        };
        GridBuilder { grid, text: Vec::with_capacity(source.len() * 3 / 2), read: 0 }
    }

    /// The source from the current record on.
    #[inline]
    pub fn unread(&self) -> &'a [u8] {
        &self.grid.source[self.read..]
    }

    #[inline(always)]
    pub fn null(&mut self) {
        self.text.push(b',');
        self.grid.starts.push(self.text.len() as u32);
    }

    /// Adds a cell whose value `write` appends.
    #[inline(always)]
    pub fn cell<T>(&mut self, write: impl FnOnce(&mut Vec<u8>) -> T) -> T {
        self.text.push(b'"');
        let result = write(&mut self.text);
        self.text.extend_from_slice(b"\",");
        self.grid.starts.push(self.text.len() as u32);
        result
    }

    /// Adds a cell whose value is a part of [`GridBuilder::unread`].
    #[inline(always)]
    pub fn copy(&mut self, value: Range<usize>) {
        let unread = self.unread();
        self.cell(
            #[inline(always)]
            |text| restage_sdk::data::copy::append(text, unread, value.start, value.len()),
        );
    }

    /// Ends a record of `length` bytes, which with its line end takes `taken` bytes and `lines`.
    #[inline]
    pub fn end_record(
        &mut self,
        (length, taken): (usize, usize),
        lines: u32,
        fault: Option<String>,
    ) {
        if let Some(reason) = fault {
            self.grid.starts.truncate(self.grid.rows * self.grid.width + 1);
            self.text.truncate(self.grid.starts[self.grid.rows * self.grid.width] as usize);
            (0..self.grid.width).for_each(|_| self.null());
            self.grid.faults.push(BadValue { row: self.grid.rows as u32, reason });
        }
        self.grid.records.push(self.read as u32..(self.read + length) as u32);
        self.grid.lines.push(self.grid.line_count);
        self.grid.rows += 1;
        self.grid.line_count += lines;
        self.read += taken;
    }

    pub fn skip_line(&mut self, taken: usize) {
        self.grid.line_count += 1;
        self.read += taken;
    }

    pub fn finish(self) -> Grid<'a> {
        Grid { source: &self.grid.source[..self.read], text: self.text.into(), ..self.grid }
    }
}
