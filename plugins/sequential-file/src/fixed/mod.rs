//! Records whose columns each have a fixed width.

mod read;
mod stored;
mod write;

use restage_delimited::spelling::{Format, Storage};
use restage_delimited::{LineEnd, Listed};
use restage_sdk::Result;
use restage_sdk::data::DataType;
use serde::{Deserialize, Serialize};

/// The longest record, in its own units.
const MOST_WIDTH: usize = 1 << 20;

#[derive(Clone, Serialize, Deserialize)]
pub struct Fixed {
    slots: Vec<Slot>,
    pub units: Units,
    /// In the file's own bytes. Nothing, if each record follows right on the one before.
    pub line_end: Option<LineEnd>,
    /// The text for NULL, besides blanks.
    null: String,
}

/// What a width counts.
#[derive(Clone, Serialize, Deserialize)]
pub enum Units {
    /// Of UTF-8, as are bytes.
    Characters,
    Bytes,
    /// Bytes that are each a character of this page, unless they are part of a stored number.
    Page(Vec<Option<char>>),
}

#[derive(Clone, Serialize, Deserialize)]
struct Slot {
    name: String,
    width: usize,
    is_text: bool,
    /// How a number is stored, and its scale.
    stored: Option<(Storage, u8)>,
}

impl Slot {
    fn new(listed: &Listed) -> Result<Slot> {
        let (name, ty) = (&listed.field.name, listed.field.ty);
        let (digits, scale) = match (ty, ty.integer_range()) {
            (DataType::Decimal(decimal), _) => (decimal.precision.into(), decimal.scale),
            (_, range) => (range.map_or(0, |(_, most)| most.ilog10()), 0),
        };
        let (stored, implied) = match (&listed.format, ty) {
            (Some(Format::Stored(Storage::Binary)), _) => {
                let bytes =
                    [(2, 1), (4, 2), (9, 4), (18, 8)].into_iter().find(|(most, _)| digits <= *most);
                (
                    Some(Storage::Binary),
                    bytes.map(|(_, bytes)| if ty.is_integer() { bytes } else { bytes.max(2) }),
                )
            }
            (Some(Format::Stored(storage)), DataType::Decimal(_)) => (
                Some(*storage),
                Some(if *storage == Storage::Packed { digits / 2 + 1 } else { digits }),
            ),
            (Some(Format::Stored(storage)), _) => (Some(*storage), None),
            (None, DataType::Date) => (None, Some(10)),
            (None, DataType::Time) => (None, Some(8)),
            _ => (None, ty.max_length()),
        };
        let width = listed.width.or(implied).filter(|width| *width > 0).ok_or_else(|| {
            format!(
                "`{name}` needs a width, as in {{ name = \"{name}\", type = \"{ty}\", width = 10 }}"
            )
        })? as usize;
        if let Some(most) = stored.map(stored::most_width).filter(|most| width > *most) {
            return Err(format!(
                "`{name}` is too wide: a number stored that way has at most {most} bytes"
            ));
        }
        Ok(Slot {
            name: name.clone(),
            width,
            is_text: ty.is_text(),
            stored: stored.map(|storage| (storage, scale)),
        })
    }

    /// Whether any byte may stand in it, even that of a line end.
    fn is_binary(&self) -> bool {
        matches!(self.stored, Some((Storage::Packed | Storage::Binary, _)))
    }
}

impl Units {
    fn is_ebcdic(&self) -> bool {
        self.byte(' ') != Some(b' ')
    }

    /// The byte of a character that takes only one.
    fn byte(&self, character: char) -> Option<u8> {
        match self {
            Units::Page(page) => {
                page.iter().rposition(|other| *other == Some(character)).map(|byte| byte as u8)
            }
            _ => u8::try_from(character).ok().filter(u8::is_ascii),
        }
    }

    fn name(&self) -> &'static str {
        if matches!(self, Units::Characters) { "characters" } else { "bytes" }
    }
}

impl Fixed {
    /// `line_end` is as the user gave it. By default a mainframe's records have none.
    pub fn new(
        columns: &[Listed],
        units: Units,
        line_end: Option<&str>,
        null: &str,
    ) -> Result<Fixed> {
        let slots = columns.iter().map(Slot::new).collect::<Result<Vec<_>>>()?;
        if slots.iter().fold(0_usize, |sum, slot| sum.saturating_add(slot.width)) > MOST_WIDTH {
            return Err(format!("a record has at most {MOST_WIDTH} {}", units.name()));
        }
        let is_binary = slots.iter().any(Slot::is_binary);
        let text = line_end.unwrap_or(if is_binary || units.is_ebcdic() { "" } else { "\n" });
        let bytes =
            text.chars().map(|character| units.byte(character)).collect::<Option<Vec<u8>>>();
        let bytes = bytes.ok_or("`line_end` must have one byte for each character")?;
        let line_end = (!bytes.is_empty()).then_some(LineEnd { bytes, after_returns: false });
        Ok(Fixed { slots, units, line_end, null: null.trim().into() })
    }

    fn width(&self) -> usize {
        self.slots.iter().map(|slot| slot.width).sum()
    }

    /// Whether records are lines of text, rather than so many bytes each.
    pub fn has_lines(&self) -> bool {
        self.line_end.is_some() && !self.slots.iter().any(Slot::is_binary)
    }

    /// Whether a line end in the file is one in ASCII.
    pub fn has_ascii_lines(&self) -> bool {
        self.has_lines() && !self.units.is_ebcdic()
    }

    /// The bytes of each record, if that is what tells them apart.
    pub fn step(&self) -> Option<usize> {
        let line_end = self.line_end.as_ref().map_or(0, |end| end.bytes.len());
        (!self.has_lines() && !matches!(self.units, Units::Characters))
            .then(|| self.width() + line_end)
    }
}
