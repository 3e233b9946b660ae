//! Where a function writes a text.

use std::fmt;

use restage_data::{Pattern, Value, calendar, copy};

use super::{Outcome, Stop};
use crate::number::Number;

/// The longest text that a function gives.
const MAX_TEXT_BYTES: usize = 16 << 20;

/// The end of a column's bytes. It takes only whole characters.
pub struct Text<'a> {
    bytes: &'a mut Vec<u8>,
    /// The column that the first argument lies in, from which parts are copied faster.
    source: &'a [u8],
    start: usize,
    too_long: bool,
}

impl<'a> Text<'a> {
    #[inline]
    pub fn new(bytes: &'a mut Vec<u8>, source: &'a [u8]) -> Text<'a> {
        Text { start: bytes.len(), bytes, source, too_long: false }
    }

    #[inline]
    pub(super) fn is_too_long(&self) -> bool {
        self.too_long || self.len() > MAX_TEXT_BYTES
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.bytes.len() - self.start
    }

    #[inline]
    pub fn push(&mut self, text: &str) {
        let offset = text.as_ptr().addr().wrapping_sub(self.source.as_ptr().addr());
        if self.len() + text.len() > MAX_TEXT_BYTES {
            self.too_long = true;
        } else if offset < self.source.len() {
            copy::append(self.bytes, self.source, offset, text.len());
        } else if text.len() <= 4 {
            text.bytes().for_each(|byte| self.bytes.push(byte));
        } else {
            self.bytes.extend_from_slice(text.as_bytes());
        }
    }

    #[inline]
    pub fn push_char(&mut self, character: char) {
        if character.is_ascii() {
            self.bytes.push(character as u8);
        } else {
            self.push(character.encode_utf8(&mut [0; 4]));
        }
    }

    /// The same as `push`, for the end of a body.
    #[inline]
    pub fn give(&mut self, text: &str) -> Outcome<()> {
        self.push(text);
        Ok(())
    }

    #[inline]
    pub fn give_ascii(&mut self, bytes: impl Iterator<Item = u8>) -> Outcome<()> {
        self.bytes.extend(bytes.map(|byte| byte & 0x7f));
        Ok(())
    }

    pub fn give_chars(&mut self, characters: impl IntoIterator<Item = char>) -> Outcome<()> {
        characters.into_iter().for_each(|character| self.push_char(character));
        Ok(())
    }

    /// Nothing, if `times` is below 1.
    pub fn repeat(&mut self, text: &str, times: i64) -> Outcome<()> {
        let wanted = (text.len() as u64).saturating_mul(times.max(0) as u64);
        if wanted.saturating_add(self.len() as u64) > MAX_TEXT_BYTES as u64 {
            return Err(Stop::TOO_LONG);
        } else if let [byte] = text.as_bytes() {
            self.bytes.extend(std::iter::repeat_n(*byte, wanted as usize));
        } else if wanted > 0 {
            (0..times).for_each(|_| self.push(text));
        }
        Ok(())
    }

    /// With zeros in front, up to a width.
    pub fn push_padded(&mut self, number: u32, width: usize) {
        let figures = number.checked_ilog10().unwrap_or(0) as usize + 1;
        (figures..width).for_each(|_| self.bytes.push(b'0'));
        self.push_number(i64::from(number).into());
    }

    /// Takes back what has been written.
    pub fn take(&mut self) -> String {
        let taken = String::from_utf8_lossy(&self.bytes[self.start..]).into_owned();
        self.bytes.truncate(self.start);
        taken
    }

    pub fn push_date(&mut self, pattern: &Pattern, value: i64) -> Result<(), String> {
        pattern.format(value, self.bytes)
    }

    /// As a file would hold it.
    pub fn push_number(&mut self, number: Number) {
        let (digits, scale) = match number {
            Number::Exact(digits, scale @ ..=18) if i64::try_from(digits).is_ok() => {
                (digits as i64, usize::from(scale))
            }
            _ => return self.show(number.to_value()),
        };
        const END: usize = 24;
        let (mut buffer, mut at, mut rest) = ([0; END + copy::BLOCK], END, digits.unsigned_abs());
        while rest > 0 || END - at <= scale {
            if scale > 0 && END - at == scale {
                at -= 1;
                buffer[at] = b'.';
            }
            at -= 1;
            buffer[at] = b'0' + (rest % 10) as u8;
            rest /= 10;
        }
        buffer[at - 1] = b'-';
        at -= usize::from(digits < 0);
        copy::append(self.bytes, &buffer, at, END - at);
    }

    /// As a file would hold it.
    pub fn push_value(&mut self, value: &Value) {
        let (date, time) = match *value {
            Value::Int(number) => return self.push_number(number.into()),
            Value::Decimal(digits, scale) => return self.push_number(Number::Exact(digits, scale)),
            Value::Date(date) => (date, 0),
            Value::Timestamp(micros) => calendar::split(micros),
            _ => return self.show(value),
        };
        let (year, month, day) = calendar::parts(date);
        let (hour, minute, second, micros) = calendar::time_parts(time);
        if !calendar::COMMON_DATES.contains(&date) || micros > 0 {
            return self.show(value);
        }
        let mut text = *b"0000-00-00 00:00:00";
        let (century, year) = (year as u32 / 100, year as u32 % 100);
        for (at, pair) in [0, 2, 5, 8, 11, 14, 17]
            .into_iter()
            .zip([century, year, month, day, hour, minute, second])
        {
            text[at] += (pair / 10) as u8;
            text[at + 1] += (pair % 10) as u8;
        }
        self.bytes.extend_from_slice(&text);
        if matches!(value, Value::Date(_)) {
            self.bytes.truncate(self.bytes.len() - " 00:00:00".len());
        }
    }

    pub fn show(&mut self, value: impl fmt::Display) {
        self.too_long |= fmt::Write::write_fmt(self, format_args!("{value}")).is_err();
    }
}

impl fmt::Write for Text<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.push(text);
        if self.too_long { Err(fmt::Error) } else { Ok(()) }
    }
}
