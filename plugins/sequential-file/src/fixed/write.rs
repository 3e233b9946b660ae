//! Pads cells to their widths.

use restage_delimited::spelling::{Storage, shown};
use restage_delimited::write::{self, Encoder, Texts};
use restage_delimited::{Listed, Pen, SLACK};
use restage_sdk::Result;
use restage_sdk::data::{BadValue, quoted};

use super::{Fixed, Slot, Units, stored};

impl Encoder for Fixed {
    fn encode(&self, listed: &[Listed], texts: Vec<Texts>, bad: &mut Vec<BadValue>) -> Vec<u8> {
        let rows = texts.first().map_or(0, Texts::rows);
        let line_end = self.line_end();
        let padder = Padder::new(self);
        let columns =
            self.slots.iter().zip(&texts).zip(listed).map(|((slot, texts), listed)| Column {
                slot,
                texts,
                listed,
                is_simple: texts
                    .bytes()
                    .iter()
                    .fold(true, |all, byte| all & (b' '..=b'~').contains(byte)),
                to_right: listed.field.ty.is_number(),
            });
        let columns: Vec<Column> = columns.collect();
        let values: usize =
            texts.iter().map(|texts| texts.bytes().len() + rows * self.null.len()).sum();
        let mut pen = Pen::new(rows * (self.width() + line_end.len()) + values);
        for row in 0..rows {
            for column in &columns {
                if let Err(why) = padder.cell(column, row, &mut pen) {
                    let text =
                        (!column.texts.is_null(row)).then(|| shown(column.texts.cells.get(row)));
                    let value = text.map_or("NULL".into(), |text| quoted(&text));
                    bad.push(column.listed.bad_value(row, format!("{value} {why}")));
                }
            }
            line_end.iter().for_each(|byte| pen.byte(*byte));
        }
        pen.finish()
    }

    fn line_end(&self) -> &[u8] {
        self.line_end.as_ref().map_or(&[], |end| &end.bytes)
    }

    /// Each name is cut to its column's width.
    fn header(&self, columns: &[Listed]) -> Result<Vec<u8>> {
        let (mut fixed, mut columns) =
            (Fixed { null: String::new(), ..self.clone() }, columns.to_vec());
        for (slot, listed) in fixed.slots.iter_mut().zip(&mut columns) {
            slot.stored = None;
            let name = &mut listed.field.name;
            name.truncate(match self.units {
                Units::Bytes => name.floor_char_boundary(slot.width),
                _ => name.char_indices().nth(slot.width).map_or(name.len(), |(at, _)| at),
            });
        }
        write::header(&fixed, &columns)
    }
}

struct Column<'a> {
    slot: &'a Slot,
    texts: &'a Texts,
    listed: &'a Listed,
    /// Its values are printable ASCII, so they hold no line feed, and a byte is a character.
    is_simple: bool,
    to_right: bool,
}

/// What is worked out once for many cells.
struct Padder<'a> {
    fixed: &'a Fixed,
    blanks: Vec<u8>,
    /// The byte of each of the first 256 characters.
    bytes: Vec<Option<u8>>,
    /// As UTF-8, if records are lines.
    line_end: Option<String>,
    has_printable_line_end: bool,
}

impl<'a> Padder<'a> {
    fn new(fixed: &'a Fixed) -> Padder<'a> {
        let mut bytes = vec![None; 256];
        let mut line_end = String::from_utf8_lossy(fixed.line_end()).into_owned();
        if let Units::Page(page) = &fixed.units {
            for (byte, character) in (0..=u8::MAX).zip(page) {
                character
                    .and_then(|character| bytes.get_mut(character as usize))
                    .map(|slot| slot.insert(byte));
            }
            line_end =
                fixed.line_end().iter().filter_map(|byte| page[usize::from(*byte)]).collect();
        }
        let line_end = Some(line_end).filter(|_| fixed.has_lines());
        Padder {
            fixed,
            blanks: vec![fixed.units.byte(' ').unwrap_or(b' '); fixed.width() + SLACK],
            bytes,
            has_printable_line_end: line_end
                .as_ref()
                .is_some_and(|end| !end.contains(['\n', '\r'])),
            line_end,
        }
    }

    #[inline(always)]
    fn cell(&self, column: &Column, row: usize, pen: &mut Pen) -> Result<()> {
        let (Column { slot, texts, .. }, null) = (column, self.fixed.null.as_bytes());
        let is_null = texts.is_null(row);
        let (source, range) = if is_null {
            (null, 0..null.len())
        } else {
            (&texts.cells.bytes[..], texts.cells.range(row))
        };
        let value = &source[range.clone()];
        if let Some((storage, _)) = slot.stored {
            return self.stored(Some(value).filter(|_| !is_null), storage, slot.width, pen);
        }
        if !is_null && !null.is_empty() && value.trim_ascii() == null {
            return Err("is the text for NULL".into());
        }
        let is_simple = column.is_simple && !is_null && !self.has_printable_line_end;
        let length = if is_simple { value.len() } else { self.measure(value)? };
        let padding = slot.width.checked_sub(length).ok_or_else(|| {
            format!(
                "has {length} {}, too many for a width of {}",
                self.fixed.units.name(),
                slot.width
            )
        })?;
        let before = if column.to_right { padding } else { 0 };
        pen.copy(&self.blanks, 0, before);
        match self.fixed.units {
            Units::Page(_) => self.transcode(value, pen)?,
            _ if value.is_empty() => {}
            _ => pen.copy(source, range.start, range.len()),
        }
        pen.copy(&self.blanks, 0, padding - before);
        Ok(())
    }

    /// The length of a value that can stand in a record.
    fn measure(&self, value: &[u8]) -> Result<usize> {
        let holds = |end: &String| {
            value.iter().any(|byte| matches!(byte, b'\n' | b'\r'))
                || self.has_printable_line_end
                    && memchr::memmem::find(value, end.as_bytes()).is_some()
        };
        match self.fixed.units {
            _ if self.line_end.as_ref().is_some_and(holds) => Err("holds a line end".into()),
            Units::Bytes => Ok(value.len()),
            _ => Ok(value.iter().filter(|byte| **byte & 0xc0 != 0x80).count()),
        }
    }

    fn stored(
        &self,
        plain: Option<&[u8]>,
        storage: Storage,
        width: usize,
        pen: &mut Pen,
    ) -> Result<()> {
        let mut bytes = [self.blanks[0]; SLACK];
        match plain {
            Some(plain) => {
                stored::write(plain, storage, self.blanks[0] != b' ', &mut bytes[..width])
                    .ok_or_else(|| format!("does not fit {width} bytes"))?
            }
            None if storage == Storage::Binary => {
                return Err("cannot be stored as a binary number".into());
            }
            None => {}
        }
        pen.copy(&bytes, 0, width);
        Ok(())
    }

    fn transcode(&self, value: &[u8], pen: &mut Pen) -> Result<()> {
        for character in value.utf8_chunks().flat_map(|chunk| chunk.valid().chars()) {
            let byte = self
                .bytes
                .get(character as usize)
                .copied()
                .unwrap_or_else(|| self.fixed.units.byte(character));
            pen.byte(byte.ok_or_else(|| format!("has `{character}`, which the encoding lacks"))?);
        }
        Ok(())
    }
}
