//! The records of delimited text.

use serde::{Deserialize, Serialize};

use super::grid::{Grid, GridBuilder};
use super::record::Record;
use super::{Records, scan};
use crate::Dialect;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Delimited {
    pub dialect: Dialect,
    /// How many fields each record has.
    pub width: usize,
}

impl Records for Delimited {
    /// The first line may start within quotes, so this looks for one that starts good records.
    fn guess_start(&self, block: &[u8]) -> usize {
        const LINES_TRIED: usize = 64;
        let next_line = |at: &usize| Some(at + self.dialect.line_end.find(&block[*at..])?.1);
        let mut lines =
            std::iter::successors(next_line(&0), next_line).take(LINES_TRIED).peekable();
        let first = lines.peek().copied().unwrap_or(0);
        let mut record = Record::default();
        let mut next_record = |at: usize| {
            record.read(&block[at..], &self.dialect, false)?;
            (record.fault.is_none() && record.fields.len() == self.width)
                .then_some(at + record.extent.1)
        };
        lines.find(|line| next_record(*line).and_then(&mut next_record).is_some()).unwrap_or(first)
    }

    fn cut<'a>(&'a self, text: &'a [u8], last: bool, spare: &mut Vec<u32>) -> Grid<'a> {
        let scanned = if last { None } else { scan::scan(text, &self.dialect, self.width, spare) };
        scanned.unwrap_or_else(|| self.cut_plainly(text, last))
    }
}

impl Delimited {
    pub(super) fn cut_plainly<'a>(&self, text: &'a [u8], last: bool) -> Grid<'a> {
        let mut grid = GridBuilder::new(text, self.width);
        let mut record = Record::default();
        while record.read(grid.unread(), &self.dialect, last).is_some() {
            let text = grid.unread();
            if self.width > 1 && record.is_blank(text) {
                grid.skip_line(record.extent.1);
                continue;
            }
            for field in &record.fields {
                if field.escaped {
                    grid.cell(|value| field.append_to(value, text, &self.dialect));
                } else if !field.quoted && text[field.range.clone()].iter().eq(&self.dialect.null) {
                    grid.null();
                } else {
                    grid.copy(field.range.clone());
                }
            }
            grid.end_record(record.extent, record.lines, self.fault(&record, text));
        }
        grid.finish()
    }

    fn fault(&self, record: &Record, text: &[u8]) -> Option<String> {
        let (count, width) = (record.fields.len(), self.width);
        if let Some(fault) = record.fault {
            return Some(format!("in field {}, {fault}", count + 1));
        }
        (count != width).then(|| {
            let plural = if count == 1 { "" } else { "s" };
            let help = self.likely_cause(&text[..record.extent.0]);
            format!("the record has {count} field{plural}, not {width}{help}")
        })
    }

    fn likely_cause(&self, record: &[u8]) -> &'static str {
        let holds = |first: &[u8], then: u8| {
            memchr::memmem::find(record, &[first, &[then]].concat()).is_some()
        };
        match self.dialect.quote {
            _ if self.width == 1 => "; is `delimiter` right, and the first line no title?",
            Some(quote) if self.dialect.escape.is_none() && holds(b"\\", quote) => {
                "; if a backslash escapes quotes, set escape = '\\'"
            }
            Some(b'"') if holds(&self.dialect.delimiter, b'\'') => {
                "; if fields are in single quotes, set `quote`"
            }
            _ => "",
        }
    }
}
