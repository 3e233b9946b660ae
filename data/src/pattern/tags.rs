//! Cuts a format into its tags and the text between them.

use crate::quoted;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unit {
    Year,
    Month,
    Day,
    Yearday,
    FromSunday,
    FromMonday,
    Week,
    Hour,
    Hour12,
    HalfDay,
    Minute,
    Second,
    Micros,
}

impl Unit {
    pub const COUNT: usize = Unit::Micros as usize + 1;

    pub fn is_time(self) -> bool {
        self >= Unit::Hour
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Case {
    Title,
    Upper,
    Lower,
}

#[derive(Clone, Copy, Debug)]
pub enum Part {
    Byte(u8),
    Number { unit: Unit, width: u8, fixed: bool, blanks: bool },
    ShortYear { from: u32 },
    Fraction { point: Option<u8>, width: u8 },
    Name { unit: Unit, short: bool, case: Case },
}

impl Part {
    pub fn unit(&self) -> Option<Unit> {
        match *self {
            Part::Byte(_) => None,
            Part::Number { unit, .. } | Part::Name { unit, .. } => Some(unit),
            Part::ShortYear { .. } => Some(Unit::Year),
            Part::Fraction { .. } => Some(Unit::Micros),
        }
    }
}

const fn number(unit: Unit, width: u8, fixed: bool) -> Part {
    Part::Number { unit, width, fixed, blanks: false }
}

const fn name(unit: Unit, short: bool) -> Part {
    Part::Name { unit, short, case: Case::Title }
}

/// Each tag comes before those that it starts with.
const TAGS: [(&str, Part); 27] = [
    ("yyyy", number(Unit::Year, 4, true)),
    ("yy", Part::ShortYear { from: 1900 }),
    ("mmmm", name(Unit::Month, false)),
    ("mmm", name(Unit::Month, true)),
    ("mm", number(Unit::Month, 2, true)),
    ("m", number(Unit::Month, 2, false)),
    ("ddd", number(Unit::Yearday, 3, true)),
    ("dd", number(Unit::Day, 2, true)),
    ("d", number(Unit::Day, 2, false)),
    ("eeee", name(Unit::FromSunday, false)),
    ("eee", name(Unit::FromSunday, true)),
    ("e", number(Unit::FromSunday, 1, true)),
    ("E", number(Unit::FromMonday, 1, true)),
    ("WW", number(Unit::Week, 2, true)),
    ("W", number(Unit::Week, 2, false)),
    ("hh", number(Unit::Hour, 2, true)),
    ("h", number(Unit::Hour, 2, false)),
    ("HH", number(Unit::Hour12, 2, true)),
    ("H", number(Unit::Hour12, 2, false)),
    ("aa", name(Unit::HalfDay, false)),
    ("nn", number(Unit::Minute, 2, true)),
    ("n", number(Unit::Minute, 2, false)),
    ("ss", number(Unit::Second, 2, true)),
    ("s", number(Unit::Second, 2, false)),
    ("SSSSSS", Part::Fraction { point: None, width: 6 }),
    ("SSS", Part::Fraction { point: None, width: 3 }),
    ("%", Part::Byte(b'%')),
];

pub fn parts(format: &str) -> Result<Vec<Part>, String> {
    let mut parts = Vec::new();
    let mut rest = format;
    while let Some((literal, after)) = rest.split_once('%') {
        parts.extend(literal.bytes().map(Part::Byte));
        rest =
            bracketed(after, &mut parts).or_else(|| tag(after, &mut parts)).ok_or_else(|| {
                format!(
                    "the format {} has an unknown tag at {}; the usual ones are \
                 %yyyy, %mm, %dd, %hh, %nn and %ss",
                    quoted(format),
                    quoted(&format!("%{after}"))
                )
            })?;
    }
    parts.extend(rest.bytes().map(Part::Byte));
    Ok(parts)
}

/// Adds the tag that `text` starts with, and returns what follows it.
fn tag<'a>(text: &'a str, parts: &mut Vec<Part>) -> Option<&'a str> {
    if let Some((century, rest)) = text.split_at_checked(4)
        && let (Ok(from), Some(rest)) = (century.parse(), rest.strip_prefix("yy"))
    {
        parts.push(Part::ShortYear { from });
        return Some(rest);
    }
    let (part, rest) =
        TAGS.iter().find_map(|(tag, part)| Some((*part, text.strip_prefix(tag)?)))?;
    parts.push(part);
    match (part.unit(), rest.as_bytes()) {
        (Some(Unit::Second), &[point @ (b'.' | b','), width @ b'0'..=b'6', ..]) => {
            let fraction = Part::Fraction { point: Some(point), width: width - b'0' };
            parts.extend((width > b'0').then_some(fraction));
            Some(&rest[2..])
        }
        _ => Some(rest),
    }
}

/// The same for a tag with options, such as `(mmm,u)`.
fn bracketed<'a>(text: &'a str, parts: &mut Vec<Part>) -> Option<&'a str> {
    let (inside, rest) = text.strip_prefix('(')?.split_once(')')?;
    let mut words = inside.split(',').map(str::trim);
    let first = parts.len();
    tag(words.next()?, parts).filter(|left| left.is_empty())?;
    for option in words {
        match (option, &mut parts[first]) {
            ("s", Part::Number { blanks, .. }) => *blanks = true,
            ("v", Part::Number { fixed, .. }) => *fixed = false,
            ("u", Part::Name { case, .. }) => *case = Case::Upper,
            ("w", Part::Name { case, .. }) => *case = Case::Lower,
            ("t", Part::Name { .. }) => {}
            _ => return None,
        }
    }
    Some(rest)
}
