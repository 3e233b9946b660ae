//! Pads cells to their widths.

use restage_delimited::Listed;
use restage_delimited::spelling::{Storage, shown};
use restage_delimited::write::{self, Encoder, Texts};
use restage_sdk::Result;
use restage_sdk::data::{BadValue, quoted};

use super::{Fixed, Slot, Units, stored};

impl Encoder for Fixed {
    fn encode(&self, listed: &[Listed], texts: Vec<Texts>, bad: &mut Vec<BadValue>) -> Vec<u8> {
        let rows = texts.first().map_or(0, Texts::rows);
        let line_end = self.line_end();
        let padder = Padder::new(self);
        let mut out = Vec::with_capacity(rows * (self.width() + line_end.len()) + 64);
        for row in 0..rows {
            for ((slot, texts), listed) in self.slots.iter().zip(&texts).zip(listed) {
                if let Err(why) =
                    padder.cell(slot, texts, row, listed.field.ty.is_number(), &mut out)
                {
                    let value = if texts.is_null(row) {
                        "NULL".into()
                    } else {
                        quoted(&shown(texts.cells.get(row)))
                    };
                    bad.push(listed.bad_value(row, format!("{value} {why}")));
                }
            }
            line_end.iter().for_each(|byte| out.push(*byte));
        }
        out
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

/// What is worked out once for many cells.
struct Padder<'a> {
    fixed: &'a Fixed,
    has_lines: bool,
    blank: u8,
    /// The byte of each of the first 256 characters.
    bytes: Vec<Option<u8>>,
}

impl<'a> Padder<'a> {
    fn new(fixed: &'a Fixed) -> Padder<'a> {
        let mut bytes = vec![None; 256];
        if let Units::Page(page) = &fixed.units {
            for (byte, character) in (0..=u8::MAX).zip(page) {
                character
                    .and_then(|character| bytes.get_mut(character as usize))
                    .map(|slot| slot.insert(byte));
            }
        }
        Padder {
            fixed,
            has_lines: fixed.has_lines(),
            blank: fixed.units.byte(' ').unwrap_or(b' '),
            bytes,
        }
    }

    #[inline]
    fn cell(
        &self,
        slot: &Slot,
        texts: &Texts,
        row: usize,
        to_right: bool,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let (start, null) = (out.len(), self.fixed.null.as_bytes());
        let value = Some(texts.cells.get(row)).filter(|_| !texts.is_null(row));
        if let Some((storage, _)) = slot.stored {
            out.resize(start + slot.width, self.blank);
            return match value {
                Some(plain) => stored::write(plain, storage, self.blank != b' ', &mut out[start..])
                    .ok_or_else(|| format!("does not fit {} bytes", slot.width)),
                None if storage == Storage::Binary => {
                    Err("cannot be stored as a binary number".into())
                }
                None => Ok(()),
            };
        }
        if !null.is_empty() && value.is_some_and(|value| value.trim_ascii() == null) {
            return Err("is the text for NULL".into());
        }
        let value = value.unwrap_or(null);
        let length = match self.fixed.units {
            Units::Bytes => value.len(),
            _ => value.iter().filter(|byte| **byte & 0xc0 != 0x80).count(),
        };
        let padding = slot.width.checked_sub(length).ok_or_else(|| {
            format!(
                "has {length} {}, too many for a width of {}",
                self.fixed.units.name(),
                slot.width
            )
        })?;
        let before = if to_right { padding } else { 0 };
        out.resize(start + before, self.blank);
        self.append(value, out)?;
        out.resize(out.len() + padding - before, self.blank);
        match &self.fixed.line_end {
            Some(end)
                if self.has_lines
                    && (memchr::memchr2(b'\n', b'\r', value).is_some()
                        || end.find(&out[start..]).is_some()) =>
            {
                Err("holds a line end".into())
            }
            _ => Ok(()),
        }
    }

    #[inline]
    fn append(&self, value: &[u8], out: &mut Vec<u8>) -> Result<()> {
        if !matches!(self.fixed.units, Units::Page(_)) {
            out.extend_from_slice(value);
            return Ok(());
        }
        for character in value.utf8_chunks().flat_map(|chunk| chunk.valid().chars()) {
            let byte = self
                .bytes
                .get(character as usize)
                .copied()
                .unwrap_or_else(|| self.fixed.units.byte(character));
            out.push(byte.ok_or_else(|| format!("has `{character}`, which the encoding lacks"))?);
        }
        Ok(())
    }
}
