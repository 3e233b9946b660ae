//! Text to batches.
//!
//! The lead finds a [`Layout`] at the start of each text, and its [`Feed`] cuts the rest into
//! blocks. Each worker's [`Reader`] cuts a block into a [`Grid`] from a guessed first record,
//! checks the guess against what the block before left over, and converts the wanted columns.

mod chunk;
mod convert;
mod delimited;
mod feed;
mod grid;
mod header;
mod quick;
mod reader;
mod record;
mod scan;
#[cfg(test)]
mod tests;

use restage_sdk::data::{DataType, Field, Schema};
use serde::{Deserialize, Serialize};

use crate::Columns;
use crate::spelling::{Point, shown_point};
pub use chunk::MAX_RECORD;
pub use delimited::Delimited;
pub use feed::{BLOCK, Feed, Sample};
pub use grid::{Grid, GridBuilder};
pub use header::{DELIMITERS, Header, Heading};
pub use reader::Reader;

/// How a format lays out its records.
pub trait Records {
    /// Where a record is likely to start in a block from the middle of a text.
    fn guess_start(&self, block: &[u8]) -> usize;

    /// The whole records at the start of `text`; if it is the `last`, that is all of it.
    /// `spare` is a buffer that the grid may take.
    fn cut<'a>(&'a self, text: &'a [u8], last: bool, spare: &mut Vec<u32>) -> Grid<'a>;
}

/// What a worker must know of one text.
#[derive(Clone, Serialize, Deserialize)]
pub struct Layout<R> {
    /// What messages call it.
    pub name: String,
    pub records: R,
    /// For each listed column, its place in a record and its decimal mark.
    places: Vec<(usize, Point)>,
    first_line: u64,
}

impl<R: Records> Layout<R> {
    /// The layout of the records that start `sample`, whose numbers show their decimal mark.
    /// Where they show none, that is `otherwise`.
    pub fn new(
        sample: &Sample,
        records: R,
        columns: &Columns,
        places: Vec<usize>,
        otherwise: Point,
    ) -> Layout<R> {
        const BYTES_SEEN: usize = 64 << 10;
        let text = &sample.text()[..sample.text().len().min(BYTES_SEEN)];
        let numeric = |(listed, _): &(&crate::Listed, _)| {
            listed.field.ty.is_number() && listed.format.is_none()
        };
        let mut shown = vec![[false; 2]; places.len()];
        if columns.listed.iter().zip(0..).any(|column| numeric(&column)) {
            let grid =
                records.cut(text, sample.is_all() && text.len() < BYTES_SEEN, &mut Vec::new());
            for (_, column) in columns.listed.iter().zip(0..).filter(numeric) {
                let cells = grid.cells(places[column]);
                for point in (0..grid.rows).filter_map(|row| shown_point(&cells.value(row)?)) {
                    shown[column][usize::from(point == Point::Comma)] = true;
                }
            }
        }
        let anywhere = [0, 1].map(|point| shown.iter().any(|column| column[point]));
        let points =
            shown.iter().map(|own| match if own.contains(&true) { *own } else { anywhere } {
                [true, false] => Point::Dot,
                [false, true] => Point::Comma,
                [true, true] => Point::PerhapsComma,
                [false, false] => otherwise,
            });
        let places = places.into_iter().zip(points).collect();
        Layout { name: sample.name.clone(), records, places, first_line: sample.line }
    }
}

impl<R> Layout<R> {
    pub fn map<S>(self, wrap: impl FnOnce(R) -> S) -> Layout<S> {
        let Layout { name, records, places, first_line } = self;
        Layout { name, records: wrap(records), places, first_line }
    }
}

/// The columns of a record that could not be read, but for the reason.
pub fn rejects_schema() -> Schema {
    Schema::new(vec![
        Field::new("reject_line", DataType::Bigint),
        Field::new("reject_record", DataType::TEXT),
        Field::new("reject_file", DataType::TEXT),
    ])
}
