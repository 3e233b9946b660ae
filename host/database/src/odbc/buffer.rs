//! Arrays of values, as a driver fills or reads them.

use restage_data::{DataType, Value};

use super::api::{NULL_DATA, Pointer};

/// The C type in which a value travels. Decimals and times go as text, which loses no digits.
#[derive(Clone, Copy, PartialEq)]
pub enum Carrier {
    Integer = -25,
    Float = 8,
    /// Text that is known to be ASCII.
    Narrow = 1,
    Wide = -8,
    Bytes = -2,
}

impl Carrier {
    pub fn of(ty: DataType) -> Carrier {
        match ty {
            _ if ty.is_integer() => Carrier::Integer,
            _ if ty.is_float() => Carrier::Float,
            _ if ty.is_text() => Carrier::Wide,
            DataType::Varbinary => Carrier::Bytes,
            _ => Carrier::Narrow,
        }
    }

    pub fn is_fixed(self) -> bool {
        matches!(self, Carrier::Integer | Carrier::Float)
    }

    /// The bytes of the NUL that a driver puts after a value.
    pub fn terminator(self) -> usize {
        match self {
            Carrier::Narrow => 1,
            Carrier::Wide => 2,
            _ => 0,
        }
    }

    pub fn write(self, value: &Value, out: &mut Vec<u8>) {
        match (self, value) {
            (_, Value::Null) => {}
            (Carrier::Integer, Value::Int(number)) => out.extend(number.to_ne_bytes()),
            (Carrier::Float, Value::Double(number)) => out.extend(number.to_ne_bytes()),
            (Carrier::Float, Value::Real(number)) => out.extend(f64::from(*number).to_ne_bytes()),
            (_, Value::Bytes(bytes)) => out.extend_from_slice(bytes),
            (_, Value::Text(text)) => out.extend(text.encode_utf16().flat_map(u16::to_ne_bytes)),
            (_, Value::Boolean(truth)) => out.push(b'0' + u8::from(*truth)),
            (_, Value::Timestamptz(moment)) => self.write(&Value::Timestamp(*moment), out),
            _ => crate::rows::write_text(out, value),
        }
    }

    pub fn read(self, bytes: &[u8], ty: DataType) -> Result<Value<'_>, String> {
        let eight = || bytes.first_chunk().copied().unwrap_or_default();
        Ok(match self {
            Carrier::Integer => Value::Int(i64::from_ne_bytes(eight())),
            Carrier::Float if ty == DataType::Real => {
                Value::Real(f64::from_ne_bytes(eight()) as f32)
            }
            Carrier::Float => Value::Double(f64::from_ne_bytes(eight())),
            Carrier::Bytes => Value::Bytes(bytes.into()),
            Carrier::Narrow if ty == DataType::Boolean || ty == DataType::Timestamptz => {
                return restage_data::text::parse(
                    str::from_utf8(bytes).unwrap_or_default(),
                    ty,
                    restage_data::Rounding::Exact,
                );
            }
            Carrier::Narrow => Value::Text(String::from_utf8_lossy(bytes)),
            Carrier::Wide => {
                let units = bytes.as_chunks().0.iter().map(|unit| u16::from_ne_bytes(*unit));
                Value::Text(
                    char::decode_utf16(units)
                        .collect::<Result<String, _>>()
                        .map_err(|_| "its text is not valid Unicode")?
                        .into(),
                )
            }
        })
    }
}

/// A slot of the same width for each row.
pub struct Buffer {
    pub carrier: Carrier,
    pub width: usize,
    /// Of this type so that numbers are aligned.
    words: Vec<u64>,
    /// Each value's bytes, or [`NULL_DATA`].
    pub lengths: Vec<isize>,
}

impl Buffer {
    /// `longest` is in bytes.
    pub fn new(carrier: Carrier, longest: usize, rows: usize) -> Buffer {
        let width = if carrier.is_fixed() {
            8
        } else {
            (longest.max(1) + carrier.terminator()).next_multiple_of(2)
        };
        Buffer {
            carrier,
            width,
            words: vec![0; (width * rows).div_ceil(8)],
            lengths: vec![NULL_DATA; rows],
        }
    }

    pub fn pointer(&mut self) -> Pointer {
        self.words.as_mut_ptr().cast()
    }

    pub fn slot(&mut self, row: usize) -> &mut [u8] {
        // SAFETY: any bytes are valid words, and any words valid bytes.
        let bytes = unsafe {
            std::slice::from_raw_parts_mut(self.words.as_mut_ptr().cast(), 8 * self.words.len())
        };
        &mut bytes[row * self.width..][..self.width]
    }

    /// A value that is not NULL, unless it was too long for its slot.
    pub fn whole(&mut self, row: usize) -> Option<&[u8]> {
        let room = self.width - self.carrier.terminator();
        let length =
            if self.carrier.is_fixed() { Some(8) } else { usize::try_from(self.lengths[row]).ok() };
        length.filter(|length| *length <= room).map(|length| &self.slot(row)[..length])
    }
}
