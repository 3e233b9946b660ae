//! Numbers with decimal commas, grouped thousands, and signs in other places.

use restage_sdk::Result;
use restage_sdk::data::{DataType, quoted};
use serde::{Deserialize, Serialize};

/// What a file is known to put before a fraction. It matters only for the likes of `1,234`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Point {
    Dot,
    Comma,
    /// It has both, or semicolons cut its fields, as where commas are decimal.
    PerhapsComma,
    Unknown,
}

impl Point {
    /// What two numbers show together.
    pub fn and(self, other: Point) -> Point {
        if self == other { self } else { Point::PerhapsComma }
    }
}

/// What may stand between groups of digits, besides the dot and the comma.
pub(super) const GAPS: [char; 6] = [' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '’'];

/// The decimal mark that this number shows its file to use, if it shows one.
pub fn shown_point(text: &[u8]) -> Option<Point> {
    memchr::memchr2(b'.', b',', text)?;
    let (_, number) = signed(str::from_utf8(text).ok()?.trim());
    match (plain(number, '.'), plain(number, ',')) {
        (Some(_), None) => Some(Point::Dot),
        (None, Some(_)) => Some(Point::Comma),
        _ => None,
    }
}

/// The plain text of a number; nothing, if it is no number that this module knows.
pub fn respell(text: &str, ty: DataType, point: Point) -> Result<Option<String>> {
    let (sign, number) = signed(text);
    let chosen = match (plain(number, '.'), plain(number, ',')) {
        (Some(dot), Some(comma)) if dot != comma => {
            let holds_thousandths =
                ty.is_float() || matches!(ty, DataType::Decimal(d) if d.scale >= 3);
            match (point, number.contains('.')) {
                (Point::Dot, _) | (Point::Unknown, true) => Some(dot),
                (Point::Comma, _) => Some(comma),
                (Point::PerhapsComma, true) if holds_thousandths => Some(dot),
                (Point::Unknown, false) if ty.is_integer() => Some(dot),
                _ => {
                    return Err(format!(
                        "{} can mean {sign}{dot} or {sign}{comma}; give the column a `format`, \"#,##0.00\" or \"#.##0,00\"",
                        quoted(text)
                    ));
                }
            }
        }
        (dot, comma) => dot.or(comma),
    };
    Ok(chosen.map(|number| sign.to_owned() + &number))
}

/// Takes the sign off `-5`, `5-` or `(5)`.
pub(super) fn signed(text: &str) -> (&'static str, &str) {
    let negative = text
        .strip_prefix(['-', '\u{2212}'])
        .or_else(|| text.strip_suffix('-'))
        .or_else(|| text.strip_prefix('(')?.strip_suffix(')'));
    match negative {
        Some(number) => ("-", number.trim()),
        None => ("", text.strip_prefix('+').unwrap_or(text)),
    }
}

/// The plain text of an unsigned number whose decimal mark is `point`.
pub(super) fn plain(text: &str, point: char) -> Option<String> {
    let (mantissa, exponent) = text.split_at(text.find(['e', 'E']).unwrap_or(text.len()));
    let (whole, fraction) = mantissa.split_once(point).unwrap_or((mantissa, ""));
    if !is_digits(fraction) || whole.is_empty() && fraction.is_empty() || !is_grouped(whole) {
        return None;
    }
    let mut plain: String = whole.chars().filter(char::is_ascii_digit).collect();
    if !fraction.is_empty() {
        plain.extend([".", fraction]);
    }
    Some(plain + exponent)
}

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Digits, perhaps in groups of three; or, as in India, of two before the last three.
fn is_grouped(whole: &str) -> bool {
    let Some(mark) = whole.chars().find(|c| !c.is_ascii_digit()) else { return true };
    let lengths: Vec<usize> = whole.split(mark).map(str::len).collect();
    let [1..=3, ref middle @ .., 3] = lengths[..] else { return false };
    (GAPS.contains(&mark) || mark == '.' || mark == ',')
        && !whole.starts_with('0')
        && whole.split(mark).all(is_digits)
        && [2, 3].iter().any(|length| middle.iter().all(|group| group == length))
}
