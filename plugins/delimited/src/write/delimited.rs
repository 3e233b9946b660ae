//! Rows as delimited text, quoted only where a reader would otherwise get something else.

use restage_sdk::Result;
use restage_sdk::data::{BadValue, Varlen, quoted};

use super::Encoder;
use super::cells::{Texts, write_each};
use crate::read::DELIMITERS;
use crate::simd::{Pen, SLACK, interleave};
use crate::spelling::shown;
use crate::{Dialect, Listed};

pub struct Delimited {
    pub dialect: Dialect,
    /// Every value but NULL is quoted.
    pub quote_all: bool,
}

impl Encoder for Delimited {
    fn encode(&self, listed: &[Listed], texts: Vec<Texts>, bad: &mut Vec<BadValue>) -> Vec<u8> {
        let rows = texts.first().map_or(0, Texts::rows);
        let columns = listed.iter().zip(texts).enumerate().map(|(place, (column, texts))| {
            let after = if place + 1 < listed.len() {
                &self.dialect.delimiter
            } else {
                &self.dialect.line_end.bytes
            };
            let cells = match self.dialect.quote {
                _ if self.is_safe(column) => texts.cells,
                Some(quote) => self.quote(texts, quote),
                None => self.leave_bare(texts, listed.len() > 1, |row, why| {
                    bad.push(column.bad_value(row, why))
                }),
            };
            (cells, &after[..])
        });
        interleave(&columns.collect::<Vec<_>>(), rows)
    }

    fn line_end(&self) -> &[u8] {
        &self.dialect.line_end.bytes
    }

    fn header(&self, columns: &[Listed]) -> Result<Vec<u8>> {
        let names = columns.iter().map(|column| column.field.name.as_str());
        // A reader looks for the delimiter in the header, where no other should stand bare.
        let is_other = |byte| DELIMITERS.contains(&byte) && self.dialect.delimiter != [byte];
        let quote_all = self.quote_all || names.flat_map(str::bytes).any(is_other);
        let encoder =
            Delimited { dialect: Dialect { null: Vec::new(), ..self.dialect.clone() }, quote_all };
        super::header(&encoder, columns)
    }
}

impl Delimited {
    /// Whether no value of the column can need quotes, and a NULL needs no text.
    fn is_safe(&self, column: &Listed) -> bool {
        let Dialect { delimiter, quote, null, line_end, .. } = &self.dialect;
        let in_numbers = |byte: &u8| byte.is_ascii_alphanumeric() || b" +-.:\\".contains(byte);
        let mut marks =
            [delimiter.first(), line_end.bytes.first(), quote.as_ref()].into_iter().flatten();
        !(column.field.ty.is_text()
            || column.format.is_some()
            || self.quote_all
            || marks.any(in_numbers))
            && null.is_empty()
    }

    /// The rows whose text holds `byte`, a line end, or the first byte of the delimiter.
    fn holding(&self, texts: &Texts, byte: u8) -> Option<Vec<u8>> {
        let line_end = self.dialect.line_end.bytes[0];
        let delimiter = self.dialect.delimiter.first().copied().unwrap_or(line_end);
        match (line_end, self.dialect.escape) {
            (b'\n' | b'\r', None) => {
                texts.holding(move |window| window.find([delimiter, byte, b'\n', b'\r']))
            }
            (_, escape) => {
                let bytes = [delimiter, byte, b'\n', b'\r', line_end, escape.unwrap_or(byte)];
                texts.holding(move |window| window.find(bytes))
            }
        }
    }

    fn quote(&self, texts: Texts, quote: u8) -> Varlen {
        let (null, offsets) = (&self.dialect.null[..], &texts.cells.offsets);
        let is_like_null =
            |start: u32, end: u32| (start == end) | (end - start == null.len() as u32);
        let spans = || offsets.iter().zip(&offsets[1..]);
        let any_like_null =
            spans().fold(0, |any, (start, end)| any | u32::from(is_like_null(*start, *end))) != 0;
        let mut marks =
            if self.quote_all { Some(vec![1; texts.rows()]) } else { self.holding(&texts, quote) };
        if any_like_null || !texts.nulls.is_empty() {
            let marks = marks.get_or_insert_with(|| vec![0; texts.rows()]);
            for (row, (mark, (start, end))) in marks.iter_mut().zip(spans()).enumerate() {
                let reads_as_null = || start == end || texts.cells.get(row).iter().eq(null);
                *mark |= u8::from(match texts.is_null(row) {
                    true => start != end || !null.is_empty(),
                    false => is_like_null(*start, *end) && reads_as_null(),
                });
            }
        }
        match marks {
            Some(marks) => self.rewrite(texts, &marks, quote),
            None => texts.cells,
        }
    }

    /// Quotes the marked rows, or writes them as NULL. Those between are copied in one piece.
    fn rewrite(&self, texts: Texts, marks: &[u8], quote: u8) -> Varlen {
        let null = &self.dialect.null;
        let mut pen = Pen::new(2 * texts.bytes().len() + texts.rows() * null.len().max(2) + SLACK);
        let Texts { cells: Varlen { mut offsets, bytes }, nulls } = texts;
        let (mut next_row, mut read) = (0, 0);
        for row in memchr::memchr_iter(1, marks).chain([marks.len()]) {
            let start = if row > next_row { offsets[row] as usize } else { read };
            let shift = pen.written().wrapping_sub(read) as u32;
            offsets[next_row + 1..row + 1]
                .iter_mut()
                .for_each(|end| *end = end.wrapping_add(shift));
            pen.copy(&bytes, read, start - read);
            let Some(end) = offsets.get_mut(row + 1) else { break };
            (next_row, read) = (row + 1, *end as usize);
            if nulls.get(row) == Some(&1) {
                null.iter().for_each(|byte| pen.byte(*byte));
            } else {
                pen.byte(quote);
                self.escape(&mut pen, &bytes, start..read, quote);
                pen.byte(quote);
            }
            *end = pen.written() as u32;
        }
        pen.copy(&[0; SLACK], 0, SLACK);
        Varlen { offsets, bytes: pen.finish() }
    }

    #[inline(always)]
    fn escape(&self, pen: &mut Pen, bytes: &[u8], mut range: std::ops::Range<usize>, quote: u8) {
        if let Some(escape) = self.dialect.escape {
            for byte in &bytes[range] {
                pen.byte_if(escape, *byte == quote || *byte == escape);
                pen.byte(*byte);
            }
        } else {
            while let Some(length) = pen.copy_through(bytes, range.start, range.end, quote) {
                pen.byte(quote);
                range.start += length;
            }
        }
    }

    /// With no quotes, a value that would not read back is refused.
    fn leave_bare(
        &self,
        texts: Texts,
        delimited: bool,
        mut refuse: impl FnMut(usize, String),
    ) -> Varlen {
        let Dialect { delimiter, null, line_end, .. } = &self.dialect;
        let special = self.holding(&texts, b'\n').unwrap_or_default();
        // With a mark of several bytes, the end of a value can also begin one too early.
        let holds = |value: &[u8], mark: &[u8]| {
            !mark.is_empty()
                && memchr::memmem::find(&[value, mark].concat(), mark) != Some(value.len())
        };
        write_each(texts.rows(), texts.bytes().len() + texts.rows() * null.len(), |pen, row| {
            if texts.is_null(row) {
                return null.iter().for_each(|byte| pen.byte(*byte));
            }
            let (range, value) = (texts.cells.range(row), texts.cells.get(row));
            pen.copy(&texts.cells.bytes, range.start, range.len());
            let why = match special.get(row) {
                _ if !null.is_empty() && value == null => "is the text for NULL",
                Some(1)
                    if memchr::memchr2(b'\n', b'\r', value).is_some()
                        || holds(value, &line_end.bytes) =>
                {
                    "holds a line end"
                }
                Some(1) if delimited && holds(value, delimiter) => "holds the delimiter",
                _ => return,
            };
            refuse(row, format!("{} {why}, which needs a `quote`", quoted(&shown(value))));
        })
    }
}
