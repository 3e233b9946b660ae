//! DataStage's formats for dates and times, such as `%dd/%mm/%yyyy`.

mod tags;

use tags::{Case, Part, Unit};

use crate::calendar::{self, MONTHS, WEEKDAYS};
use crate::{DataType, quoted};

/// A format for the values of one type: `date`, `time`, `timestamp`, or `timestamptz` in UTC.
#[derive(Clone, Debug)]
pub struct Pattern {
    text: String,
    ty: DataType,
    parts: Vec<Part>,
}

/// The number that a text gave for each [`Unit`].
struct Found([u32; Unit::COUNT]);

const ABSENT: u32 = u32::MAX;
const HALF_DAYS: [&str; 2] = ["AM", "PM"];

impl Pattern {
    /// The error says what is wrong with the format.
    pub fn new(text: &str, ty: DataType) -> Result<Pattern, String> {
        let parts = tags::parts(text)?;
        let has = |timed| parts.iter().filter_map(Part::unit).any(|unit| unit.is_time() == timed);
        let wrong = match ty {
            DataType::Date if has(true) => "has a time of day, which a date lacks".into(),
            DataType::Time if has(false) => "has part of a date (minutes are %nn, not %mm)".into(),
            DataType::Date | DataType::Time | DataType::Timestamp | DataType::Timestamptz => {
                if has(true) || has(false) {
                    return Ok(Pattern { text: text.into(), ty, parts });
                }
                "has no tags, such as those of %dd/%mm/%yyyy %hh:%nn:%ss".into()
            }
            _ => format!("is for dates and times, not for {ty}"),
        };
        Err(format!("the format {} {wrong}", quoted(text)))
    }

    /// Reads the whole text, but for blanks around it.
    pub fn parse(&self, text: &[u8]) -> Option<i64> {
        let mut found = Found([ABSENT; Unit::COUNT]);
        let mut rest = text.trim_ascii();
        for part in &self.parts {
            rest = match *part {
                Part::Byte(byte) => rest.split_first().filter(|(first, _)| **first == byte)?.1,
                Part::Number { unit, width, fixed, blanks } => {
                    let rest = if blanks { rest.trim_ascii_start() } else { rest };
                    let least = if fixed && !blanks { width } else { 1 };
                    let (number, rest) = figures(rest, least, width)?;
                    found.set(unit, number)?;
                    rest
                }
                Part::ShortYear { from } => {
                    let (number, rest) = figures(rest, 2, 2)?;
                    found.set(Unit::Year, from + (number + 100 - from % 100) % 100)?;
                    rest
                }
                Part::Fraction { point: Some(point), .. } if rest.first() != Some(&point) => rest,
                Part::Fraction { point, width } => {
                    let rest = &rest[usize::from(point.is_some())..];
                    let (number, after) = figures(rest, 1, width)?;
                    let missing = 6 - (rest.len() - after.len()) as u32;
                    found.set(Unit::Micros, number * 10_u32.pow(missing))?;
                    after
                }
                Part::Name { unit, short, .. } => {
                    let starts = |name: &str| {
                        rest.get(..name.len())
                            .is_some_and(|start| start.eq_ignore_ascii_case(name.as_bytes()))
                    };
                    let (number, name) = (1..).zip(names(unit, short)).find(|n| starts(n.1))?;
                    found.set(unit, number)?;
                    &rest[name.len()..]
                }
            };
        }
        match self.ty {
            _ if !rest.is_empty() => None,
            DataType::Date => found.date(),
            DataType::Time => found.time(),
            _ => calendar::timestamp(found.date()?, found.time()?),
        }
    }

    /// Why [`Pattern::parse`] gave nothing.
    pub fn mismatch(&self, text: &str) -> String {
        format!("{} is not a {} in the format {}", quoted(text), self.ty, self.text)
    }

    /// Appends the value's text. Only the years 1 to 9999 have one.
    pub fn format(&self, value: i64, out: &mut Vec<u8>) -> Result<(), String> {
        let (date, time) = match self.ty {
            DataType::Date => (value, 0),
            DataType::Time => (0, value),
            _ => calendar::split(value),
        };
        if !calendar::COMMON_DATES.contains(&date) {
            let date = crate::Value::Date(date);
            return Err(format!("the format {} has no way to write {date}", self.text));
        }
        let (year, month, day) = calendar::parts(date);
        let (hour, minute, second, micros) = calendar::time_parts(time);
        let number = |unit| match unit {
            Unit::Year => year as u32,
            Unit::Month => month,
            Unit::Day => day,
            Unit::Hour => hour,
            Unit::Hour12 => (hour + 11) % 12 + 1,
            Unit::HalfDay => hour / 12 % 2 + 1,
            Unit::Minute => minute,
            Unit::Second => second,
            Unit::Micros => micros,
            _ => implied(unit, date),
        };
        for part in &self.parts {
            match *part {
                Part::Byte(byte) => out.push(byte),
                Part::Number { unit, width, fixed, blanks } => {
                    let pad = if fixed { Some(b'0') } else { blanks.then_some(b' ') };
                    write_figures(number(unit), width, pad, out);
                }
                Part::ShortYear { .. } => write_figures(year as u32 % 100, 2, Some(b'0'), out),
                Part::Fraction { point, width } => {
                    out.extend(point);
                    write_figures(micros / 10_u32.pow(6 - width as u32), width, Some(b'0'), out);
                }
                Part::Name { unit, short, case } => {
                    let name = names(unit, short).nth(number(unit) as usize - 1).unwrap_or("");
                    out.extend(name.bytes().map(|byte| match case {
                        Case::Upper => byte.to_ascii_uppercase(),
                        Case::Lower => byte.to_ascii_lowercase(),
                        Case::Title => byte,
                    }));
                }
            }
        }
        Ok(())
    }
}

impl Found {
    fn get(&self, unit: Unit) -> Option<u32> {
        Some(self.0[unit as usize]).filter(|number| *number != ABSENT)
    }

    /// A unit that is given twice must agree with itself.
    fn set(&mut self, unit: Unit, number: u32) -> Option<()> {
        let before = std::mem::replace(&mut self.0[unit as usize], number);
        (before == ABSENT || before == number).then_some(())
    }

    fn date(&self) -> Option<i64> {
        let year = i64::from(self.get(Unit::Year).filter(|year| *year > 0)?);
        let date = match (self.get(Unit::Month), self.get(Unit::Day), self.get(Unit::Yearday)) {
            (None, None, Some(day)) => calendar::date(year, 1, 1)? + i64::from(day) - 1,
            (month, day, _) => calendar::date(year, month.unwrap_or(1), day.unwrap_or(1))?,
        };
        [Unit::Yearday, Unit::FromSunday, Unit::FromMonday, Unit::Week]
            .into_iter()
            .all(|unit| self.get(unit).is_none_or(|number| number == implied(unit, date)))
            .then_some(date)
    }

    fn time(&self) -> Option<i64> {
        let or_zero = |unit| self.get(unit).unwrap_or(0);
        let hour = match (self.get(Unit::Hour12).or(self.get(Unit::Hour)), self.get(Unit::HalfDay))
        {
            (Some(hour @ 1..=12), Some(half)) => hour % 12 + (half - 1) * 12,
            (Some(hour), Some(half)) if hour / 12 != half - 1 => return None,
            (hour, _) => hour.unwrap_or(0),
        };
        calendar::time(hour, or_zero(Unit::Minute), or_zero(Unit::Second), or_zero(Unit::Micros))
    }
}

/// A unit that follows from the date.
fn implied(unit: Unit, date: i64) -> u32 {
    match unit {
        Unit::Yearday => calendar::yearday(date),
        Unit::FromSunday => calendar::weekday(date) + 1,
        Unit::FromMonday => (calendar::weekday(date) + 6) % 7 + 1,
        _ => calendar::iso_week(date),
    }
}

fn names(unit: Unit, short: bool) -> impl Iterator<Item = &'static str> {
    let names: &[&str] = match unit {
        Unit::Month => &MONTHS,
        Unit::HalfDay => &HALF_DAYS,
        _ => &WEEKDAYS,
    };
    names.iter().map(move |name| if short { &name[..3] } else { *name })
}

#[inline]
fn figures(text: &[u8], least: u8, most: u8) -> Option<(u32, &[u8])> {
    let (mut number, mut count) = (0, 0);
    while count < usize::from(most)
        && let Some(byte @ b'0'..=b'9') = text.get(count)
    {
        number = number * 10 + u32::from(byte - b'0');
        count += 1;
    }
    (count >= usize::from(least)).then(|| (number, &text[count..]))
}

#[inline]
fn write_figures(mut number: u32, width: u8, pad: Option<u8>, out: &mut Vec<u8>) {
    let mut figures = 0_u64;
    let mut count = 0;
    while count == 0 || number > 0 {
        figures = figures << 8 | u64::from(b'0' + (number % 10) as u8);
        number /= 10;
        count += 1;
    }
    while let Some(pad) = pad.filter(|_| count < width) {
        figures = figures << 8 | u64::from(pad);
        count += 1;
    }
    let end = out.len() + usize::from(count);
    out.extend_from_slice(&figures.to_le_bytes());
    out.truncate(end);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Column, Values};

    fn read(format: &str, ty: DataType, text: &str) -> Option<String> {
        let value = Pattern::new(format, ty).unwrap().parse(text.as_bytes())?;
        Column::from(Values::Int(vec![value])).get(ty, 0).to_text()
    }

    #[test]
    fn what_is_written_reads_back() {
        for (format, text, plain) in [
            ("%dd/%mm/%yyyy %hh:%nn", "05/03/2024 07:09", "2024-03-05 07:09:00"),
            ("%eee %d %mmmm %yyyy", "Tue 5 March 2024", "2024-03-05 00:00:00"),
            ("%dd-%(mmm,u)-%1950yy %H:%nn %aa", "05-MAR-24 12:30 AM", "2024-03-05 00:30:00"),
            ("%yy%ddd%hh%nn%ss.3", "99365235958.120", "1999-12-31 23:59:58.12"),
            ("%yyyy年%m月%(d,s) %WW 100%%", "2021年1月 3 53 100%", "2021-01-03 00:00:00"),
        ] {
            assert_eq!(read(format, DataType::Timestamp, text).as_deref(), Some(plain));
            let (pattern, mut out) = (Pattern::new(format, DataType::Timestamp).unwrap(), vec![]);
            pattern.format(pattern.parse(text.as_bytes()).unwrap(), &mut out).unwrap();
            assert_eq!(String::from_utf8(out).unwrap(), text);
        }
    }

    #[test]
    fn nothing_is_guessed_or_passed_over() {
        for (format, text) in [
            ("%dd/%mm/%yyyy", "30/02/2024"),
            ("%dd/%mm/%yyyy", "05/03/24"),
            ("%dd/%mm/%yyyy", "05/03/2024 10:00"),
            ("%eee %dd/%mm/%yyyy", "Mon 05/03/2024"),
            ("%yyyy-%ddd", "2023-366"),
            ("%dd/%mm", "05/03"),
        ] {
            assert_eq!(read(format, DataType::Date, text), None, "{text}");
        }
        assert_eq!(read("%HH:%nn %aa", DataType::Time, "13:00 AM"), None);
    }

    #[test]
    fn a_wrong_format_is_explained() {
        let message = |format, ty| Pattern::new(format, ty).unwrap_err();
        assert!(message("%Y-%m-%d", DataType::Date).contains("%yyyy"));
        assert!(message("DD/MM/YYYY", DataType::Date).contains("%dd/%mm/%yyyy"));
        assert!(message("%hh:%mm", DataType::Time).contains("%nn"));
    }
}
