//! Cuts fixed-width records into cells.

use std::ops::Range;

use restage_delimited::read::{Grid, GridBuilder, Records, Sample};
use restage_delimited::spelling::{Storage, shown};
use restage_sdk::Result;

use super::{Fixed, Slot, Units, stored};

impl Records for Fixed {
    fn guess_start(&self, block: &[u8]) -> usize {
        let line_end = self.line_end.as_ref().filter(|_| self.has_lines());
        line_end.and_then(|end| end.find(block)).map_or(0, |(_, taken)| taken)
    }

    fn cut<'a>(&'a self, text: &'a [u8], last: bool, _: &mut Vec<u32>) -> Grid<'a> {
        let mut grid = GridBuilder::new(text, self.slots.len());
        let cutter = Cutter::new(self);
        while let Some((length, taken)) = cutter.record(grid.unread(), last) {
            let (record, after) = grid.unread()[..taken].split_at(length);
            if cutter.has_lines
                && self.slots.len() > 1
                && length != cutter.width
                && cutter.is_blank(record)
            {
                grid.skip_line(taken);
                continue;
            }
            let fault = match &self.line_end {
                Some(end) if !cutter.has_lines && !after.is_empty() && after != end.bytes => {
                    Some(format!("no line end follows the record's {length} bytes"))
                }
                _ => cutter.cells(record, &mut grid).err(),
            };
            grid.end_record((length, taken), 1, fault);
        }
        grid.finish()
    }

    fn show(&self, record: &[u8]) -> String {
        let Units::Page(page) = &self.units else { return shown(record) };
        let show = |byte: &u8| match page[usize::from(*byte)] {
            Some(character) if !character.is_control() => character.to_string(),
            _ => format!("\\x{byte:02X}"),
        };
        record.iter().map(show).collect()
    }
}

impl Fixed {
    /// Moves past the header. Unless `header` says, there is one if the first line has the names.
    pub fn skip_header(&self, sample: &mut Sample, header: Option<bool>) {
        if let Some((length, taken)) = Cutter::new(self).record(sample.text(), sample.is_all())
            && header.unwrap_or_else(|| self.is_header(&sample.text()[..length]))
        {
            sample.advance(taken, 1);
        }
    }

    fn is_header(&self, record: &[u8]) -> bool {
        let line = self.show(record).to_lowercase();
        let after_names = self.slots.iter().try_fold(line.as_str(), |rest, slot| {
            let name: String = slot.name.to_lowercase().chars().take(slot.width).collect();
            rest.trim_start().strip_prefix(&name)
        });
        after_names.is_some_and(|rest| rest.trim().is_empty())
    }

    /// Whether records of this layout can follow those of a file that starts so.
    pub fn check_start(&self, sample: &Sample, header: bool) -> Result<(), &'static str> {
        let cutter = Cutter::new(self);
        let Some((length, _)) = cutter.record(sample.text(), sample.is_all()) else {
            return Ok(());
        };
        let first = &sample.text()[..length];
        let first = first.strip_suffix(b"\r").filter(|_| self.has_ascii_lines()).unwrap_or(first);
        if header && !self.is_header(first) {
            return Err(
                "first line does not name these columns; if it is a row, set header = false",
            );
        }
        cutter.check_length(first).map(drop).map_err(|_| "first record has another length")
    }
}

/// What is worked out once for many records.
struct Cutter<'a> {
    fixed: &'a Fixed,
    width: usize,
    has_lines: bool,
    blank: u8,
}

/// The bytes of the first `count` characters of UTF-8, or of all if it has fewer.
fn bytes_of(text: &[u8], count: usize) -> usize {
    let mut starts = text.iter().enumerate().filter(|(_, byte)| **byte & 0xc0 != 0x80);
    starts.nth(count).map_or(text.len(), |(at, _)| at)
}

impl<'a> Cutter<'a> {
    fn new(fixed: &'a Fixed) -> Cutter<'a> {
        Cutter {
            fixed,
            width: fixed.width(),
            has_lines: fixed.has_lines(),
            blank: fixed.units.byte(' ').unwrap_or(b' '),
        }
    }

    /// The length of the first record, without and with its line end.
    fn record(&self, text: &[u8], last: bool) -> Option<(usize, usize)> {
        let (length, taken) = match (&self.fixed.line_end, &self.fixed.units) {
            (Some(end), _) if self.has_lines => return end.line(text, last),
            // The last character is known to be whole only when the next begins.
            (_, Units::Characters) => Some(bytes_of(text, self.width))
                .filter(|end| *end < text.len())
                .map_or((usize::MAX, usize::MAX), |end| (end, end)),
            (end, _) => (self.width, self.width + end.as_ref().map_or(0, |end| end.bytes.len())),
        };
        (taken <= text.len() || last && !text.is_empty())
            .then(|| (length.min(text.len()), taken.min(text.len())))
    }

    fn is_blank(&self, bytes: &[u8]) -> bool {
        bytes.iter().all(|byte| *byte == self.blank)
    }

    fn cells(&self, record: &[u8], grid: &mut GridBuilder) -> Result<()> {
        let counts = self.check_length(record)? < record.len();
        let mut start = 0;
        for slot in &self.fixed.slots {
            let length = if counts { bytes_of(&record[start..], slot.width) } else { slot.width };
            let end = record.len().min(start + length);
            self.cell(slot, record, start..end, grid)
                .map_err(|why| format!("column `{}`: {why}", slot.name))?;
            start = end;
        }
        Ok(())
    }

    /// The record's length, if it is right.
    /// Editors add and remove blanks at the end of a line, which is no fault where they were padding.
    fn check_length(&self, record: &[u8]) -> Result<usize> {
        let counts = matches!(self.fixed.units, Units::Characters) && !record.is_ascii();
        let length = if counts {
            record.iter().filter(|byte| **byte & 0xc0 != 0x80).count()
        } else {
            record.len()
        };
        let padding = self
            .fixed
            .slots
            .last()
            .filter(|slot| slot.is_text || self.is_blank(record))
            .map_or(0, |slot| slot.width);
        let fits = match length.checked_sub(self.width) {
            Some(extra) => self.is_blank(&record[record.len() - extra..]),
            None => self.has_lines && self.width - length <= padding && record.len() != self.width,
        };
        let help = match self.fixed.units {
            _ if fits => return Ok(length),
            Units::Characters if record.len() == self.width => {
                "; if widths count bytes, set widths_in = \"bytes\""
            }
            _ => "",
        };
        Err(format!(
            "the record has {length} {}, not {}{help}",
            self.fixed.units.name(),
            self.width
        ))
    }

    #[inline]
    fn cell(
        &self,
        slot: &Slot,
        record: &[u8],
        range: Range<usize>,
        grid: &mut GridBuilder,
    ) -> Result<()> {
        let bytes = &record[range.clone()];
        if let Some(stored) = slot.stored {
            return self.stored(bytes, stored, grid);
        }
        let end = bytes.iter().rposition(|byte| *byte != self.blank).map_or(0, |last| last + 1);
        let first = bytes[..end].iter().take_while(|byte| **byte == self.blank).count();
        let start = if slot.is_text { 0 } else { first };
        let null = &self.fixed.null;
        match &self.fixed.units {
            _ if end == 0 => grid.null(),
            Units::Page(page) => {
                let decoded = |bytes: &'_ [u8]| {
                    bytes.iter().map(|byte| page[usize::from(*byte)]).collect::<Option<String>>()
                };
                if !null.is_empty()
                    && end - first <= null.len()
                    && decoded(&bytes[first..end]).as_ref() == Some(null)
                {
                    grid.null();
                } else {
                    grid.cell(|text| decode(&bytes[start..end], page, text))?;
                }
            }
            _ if end - first == null.len() && bytes[first..end] == *null.as_bytes() => grid.null(),
            _ => grid.copy(range.start + start..range.start + end),
        }
        Ok(())
    }

    fn stored(&self, bytes: &[u8], stored: (Storage, u8), grid: &mut GridBuilder) -> Result<()> {
        // A field that was never set holds blanks or zero bytes.
        if stored.0 != Storage::Binary
            && (self.is_blank(bytes) || bytes.iter().all(|byte| *byte == 0))
        {
            grid.null();
            return Ok(());
        }
        grid.cell(|text| stored::read(bytes, stored, self.blank != b' ', text)).ok_or_else(|| {
            let figures: Vec<_> = bytes.iter().map(|byte| format!("{byte:02X}")).collect();
            format!(
                "the bytes {} are no {} number",
                figures.join(" "),
                format!("{:?}", stored.0).to_lowercase()
            )
        })
    }
}

#[inline]
fn decode(bytes: &[u8], page: &[Option<char>], text: &mut Vec<u8>) -> Result<()> {
    for byte in bytes {
        match page[usize::from(*byte)] {
            Some(character) if character.is_ascii() => text.push(character as u8),
            Some(character) => text.extend(character.encode_utf8(&mut [0; 4]).bytes()),
            None => return Err(format!("its encoding has no character {byte:02X}")),
        }
    }
    Ok(())
}
