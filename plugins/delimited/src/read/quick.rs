//! Reads the usual spellings of numbers and dates, eight bytes at a time.
//!
//! Each function gives nothing for what it is not sure of, which is then read the plain way.

use restage_sdk::data::{calendar, decimal};

use crate::simd::array;

const ONES: u64 = u64::MAX / 255;
const ZEROS: u64 = ONES * b'0' as u64;
pub const POWERS: [u64; 20] = {
    let mut powers = [1; 20];
    let mut n = 1;
    while n < powers.len() {
        powers[n] = powers[n - 1] * 10;
        n += 1;
    }
    powers
};

#[inline(always)]
fn word(text: &[u8], at: usize) -> Option<u64> {
    array(text, at).map(|bytes| u64::from_le_bytes(*bytes))
}

/// The top bit of each byte that is over nine, and perhaps of bytes above such a one.
#[inline(always)]
fn non_digits(figures: u64) -> u64 {
    (figures.wrapping_add(ONES * 0x76) | figures) & (ONES * 0x80)
}

/// The number whose eight digits are these bytes, lowest first.
#[inline(always)]
fn combine(figures: u64) -> u64 {
    let pairs = (figures.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    fours.wrapping_mul(10_000 << 32 | 1) >> 32
}

/// One to eight digits.
#[inline(always)]
fn short(text: &[u8], start: usize, length: usize) -> Option<u64> {
    let figures = (word(text, start)? ^ ZEROS) << (64 - 8 * length);
    (non_digits(figures) == 0).then(|| combine(figures))
}

/// One to nineteen digits.
#[inline(always)]
fn digits(text: &[u8], start: usize, length: usize) -> Option<u64> {
    let eight = |from_end: usize| short(text, start + length - from_end, 8);
    if length.wrapping_sub(1) < 8 {
        short(text, start, length)
    } else if length.wrapping_sub(9) < 8 {
        Some(short(text, start, length - 8)? * POWERS[8] + eight(8)?)
    } else if length.wrapping_sub(17) < 3 {
        Some(short(text, start, length - 16)? * POWERS[16] + eight(16)? * POWERS[8] + eight(8)?)
    } else {
        None
    }
}

/// Applies a leading minus to a magnitude of at most `most`.
#[inline(always)]
fn signed(
    text: &[u8],
    start: usize,
    most: u64,
    magnitude: impl FnOnce(usize) -> Option<u64>,
) -> Option<i64> {
    let negative = *text.get(start)? == b'-';
    let number = magnitude(start + usize::from(negative)).filter(|number| *number <= most)? as i64;
    Some(if negative { -number } else { number })
}

#[inline(always)]
pub fn integer(text: &[u8], start: usize, end: usize, most: u64) -> Option<i64> {
    signed(
        text,
        start,
        most,
        #[inline(always)]
        |start| digits(text, start, end.wrapping_sub(start)),
    )
}

/// How to read a decimal of up to eighteen digits.
#[derive(Clone, Copy)]
pub struct Decimal {
    pub scale: usize,
    pub point: u8,
    /// The greatest digits that fit.
    pub most: u64,
}

impl Decimal {
    #[inline(always)]
    pub fn read(self, text: &[u8], start: usize, end: usize) -> Option<i64> {
        signed(
            text,
            start,
            self.most,
            #[inline(always)]
            |start| {
                let length = end.wrapping_sub(start);
                let (number, places) = if length.wrapping_sub(1) < 8 {
                    self.short(text, start, length)?
                } else {
                    self.long(text, start, length)?
                };
                let missing = self.scale.checked_sub(places)?;
                (length + missing <= 19).then(|| number * POWERS[missing])
            },
        )
    }

    /// Reads a decimal of any precision whose text has up to nineteen bytes.
    pub fn read_wide(self, text: &[u8], start: usize, end: usize, precision: u8) -> Option<i128> {
        let negative = text[start] == b'-';
        let start = start + usize::from(negative);
        let (number, places) = self.long(text, start, end.checked_sub(start)?)?;
        let missing = self.scale.checked_sub(places)?;
        let fits = decimal::fits(number.into(), precision - missing as u8);
        fits.then(|| i128::from(number) * decimal::POWERS[missing] * if negative { -1 } else { 1 })
    }

    /// The digits of one to eight bytes, and how many of them follow the point.
    #[inline(always)]
    fn short(self, text: &[u8], start: usize, length: usize) -> Option<(u64, usize)> {
        let figures = (word(text, start)? ^ ZEROS) << (64 - 8 * length);
        let others = non_digits(figures);
        if others == 0 {
            return Some((combine(figures), 0));
        }
        let shift = others.trailing_zeros() - 7;
        let point = u64::from(self.point ^ b'0') << shift;
        let whole = figures & ((1 << shift) - 1);
        let is_point = (figures >> shift) as u8 == self.point ^ b'0';
        (is_point && others & (others - 1) == 0 && length > 1)
            .then(|| (combine(figures ^ point ^ whole | whole << 8), 7 - shift as usize / 8))
    }

    #[inline(always)]
    fn long(self, text: &[u8], start: usize, length: usize) -> Option<(u64, usize)> {
        let bytes = text.get(start..)?.get(..length).filter(|_| length <= 19)?;
        let Some(places) = bytes.iter().rev().position(|byte| *byte == self.point) else {
            return Some((digits(text, start, length)?, 0));
        };
        let whole = digits(text, start, length - places - 1)?;
        Some((whole * POWERS[places] + digits(text, start + length - places, places)?, places))
    }
}

/// Three pairs of digits with `separator` between them, as in `24-03-05` and `14:30:00`.
#[inline(always)]
fn three_pairs(text: &[u8], start: usize, separator: u8) -> Option<(u32, u32, u32)> {
    const SEPARATORS: u64 = 1 << 16 | 1 << 40;
    let figures = word(text, start)? ^ (ZEROS ^ (SEPARATORS * u64::from(separator ^ b'0')));
    let pairs = figures.wrapping_mul(10).wrapping_add(figures >> 8);
    (non_digits(figures) | figures & (SEPARATORS * 0xff) == 0).then_some((
        pairs as u32 & 0xff,
        (pairs >> 24) as u32 & 0xff,
        (pairs >> 48) as u32 & 0xff,
    ))
}

#[inline(always)]
pub fn date(text: &[u8], start: usize, end: usize) -> Option<i64> {
    let [tens, units] =
        array(text, start).filter(|_| end - start == 10)?.map(|byte| u32::from(byte ^ b'0'));
    let (year, month, day) = three_pairs(text, start + 2, b'-')?;
    let year = tens * 1000 + units * 100 + year;
    if tens > 9 || units > 9 || year == 0 {
        return None;
    }
    calendar::date(year.into(), month, day)
}

#[inline(always)]
pub fn time(text: &[u8], start: usize, end: usize) -> Option<i64> {
    let (hour, minute, second) = three_pairs(text, start, b':')?;
    let micros = match end.checked_sub(start + 8)? {
        0 => 0,
        length @ 2..=7 if text[start + 8] == b'.' => {
            short(text, start + 9, length - 1)? * POWERS[7 - length]
        }
        _ => return None,
    };
    calendar::time(hour, minute, second, micros as u32)
}

#[inline(always)]
pub fn timestamp(text: &[u8], start: usize, end: usize) -> Option<i64> {
    if end - start < 19 || !matches!(text[start + 10], b' ' | b'T') {
        return None;
    }
    Some(date(text, start, start + 10)? * calendar::MICROS_PER_DAY + time(text, start + 11, end)?)
}

#[inline(always)]
pub fn timestamptz(text: &[u8], start: usize, end: usize) -> Option<i64> {
    let pair =
        |from_end: usize, limit: u64| short(text, end - from_end, 2).filter(|pair| *pair < limit);
    let (zone, sign, minutes) = match text[start..end] {
        [.., b'Z'] => (1, b'+', 0),
        [.., sign @ (b'+' | b'-'), _, _] => (3, sign, pair(2, 24)? * 60),
        [.., sign @ (b'+' | b'-'), _, _, b':', _, _] => (6, sign, pair(5, 24)? * 60 + pair(2, 60)?),
        _ => (0, b'+', 0),
    };
    let ahead = minutes as i64 * 60 * calendar::MICROS_PER_SECOND;
    Some(timestamp(text, start, end - zone)? - if sign == b'-' { -ahead } else { ahead })
}

#[inline(always)]
pub fn boolean(text: &[u8]) -> Option<i64> {
    match text {
        b"true" | b"TRUE" | b"True" | [b'1' | b't' | b'T' | b'Y'] => Some(1),
        b"false" | b"FALSE" | b"False" | [b'0' | b'f' | b'F' | b'N'] => Some(0),
        _ => None,
    }
}

#[inline(always)]
pub fn float<F: fast_float2::FastFloat + Into<f64>>(text: &[u8], point: u8) -> Option<f64> {
    let number: f64 = if point == b'.' {
        fast_float2::parse::<F, _>(text).ok()?.into()
    } else {
        let mut respelled = [0; 32];
        let respelled = respelled.get_mut(..text.len())?;
        for (to, from) in respelled.iter_mut().zip(text) {
            *to = if *from == point {
                b'.'
            } else if *from == b'.' {
                point
            } else {
                *from
            };
        }
        fast_float2::parse::<F, _>(respelled).ok()?.into()
    };
    // No text so short is too small a number, so its zero is a true one.
    (number.is_normal() || number == 0.0 && text.len() <= 4).then_some(number)
}
