//! The codes `D` and `MT`, for days since 1967-12-31 and seconds since midnight.

use std::fmt::Write;

use restage_data::Rounding;
use restage_data::calendar::{self, COMMON_DATES, MONTHS, WEEKDAYS};

use super::Cursor;
use crate::functions::clock::BASIC_1970;
use crate::number::Number;

pub struct DateCode {
    parts: Vec<Part>,
    separator: String,
    /// The parts were spelled out, so they say in what order a text has them.
    is_ordered: bool,
    day_first: bool,
    keeps_case: bool,
}

struct Part {
    /// One of `YMDJWQ`.
    letter: char,
    is_name: bool,
    width: Option<usize>,
    has_zeros: bool,
    /// What follows it, in place of the separator.
    after: Option<String>,
}

impl Part {
    fn new(letter: char) -> Part {
        Part { letter, is_name: false, width: None, has_zeros: true, after: None }
    }
}

impl DateCode {
    pub fn new(code: &str) -> Option<DateCode> {
        let mut rest = Cursor(code);
        let year_width = rest.digit().map_or(4, usize::from);
        let separator = rest.character(|c| !c.is_alphanumeric() && c != '[');
        let mut parts = Vec::new();
        while let Some(letter) = rest.character(|c| "YMDJWQ".contains(c.to_ascii_uppercase())) {
            parts
                .push(Part { is_name: rest.accept("A"), ..Part::new(letter.to_ascii_uppercase()) });
        }
        let (is_ordered, mut day_first) = (!parts.is_empty(), code.ends_with(['E', 'e']));
        day_first |= rest.accept("E");
        if !is_ordered {
            parts.extend(
                if day_first || separator.is_none() { "DMY" } else { "MDY" }.chars().map(Part::new),
            );
            if separator.is_none() {
                parts[1] = Part { is_name: true, width: Some(3), ..Part::new('M') };
            }
        }
        parts
            .iter_mut()
            .filter(|part| part.letter == 'Y')
            .for_each(|year| year.width = Some(year_width));
        if rest.accept("[") {
            for part in &mut parts {
                part.is_name |= rest.accept("A");
                part.has_zeros = !rest.accept("Z");
                part.width = rest.number().or(part.width);
                part.after = rest.quoted();
                rest.accept(",");
            }
            rest.accept("]").then_some(())?;
        }
        parts.retain(|part| part.width != Some(0));
        rest.accept("E");
        let (separator, keeps_case) = (separator.unwrap_or(' ').into(), rest.accept("L"));
        rest.0.is_empty().then_some(DateCode {
            parts,
            separator,
            is_ordered,
            day_first,
            keeps_case,
        })
    }

    pub fn write(&self, internal: &str) -> Option<String> {
        let date =
            whole(internal)?.checked_sub(BASIC_1970).filter(|date| COMMON_DATES.contains(date))?;
        let ((year, month, day), weekday) = (calendar::parts(date), calendar::weekday(date));
        let mut text = String::with_capacity(16);
        for (at, part) in self.parts.iter().enumerate() {
            let (number, usual, name) = match part.letter {
                'Y' => (year as u32 % 10_u32.pow(part.width.unwrap_or(4).min(4) as u32), 4, None),
                'M' => (month, 2, Some(MONTHS[month as usize - 1])),
                'D' => (day, 2, None),
                'J' => (calendar::yearday(date), 1, None),
                'W' => ((weekday + 6) % 7 + 1, 1, Some(WEEKDAYS[weekday as usize])),
                _ => (month.div_ceil(3), 1, None),
            };
            let width = if part.has_zeros { part.width.unwrap_or(usual) } else { 1 };
            match name.filter(|_| part.is_name) {
                Some(name) => {
                    text.extend(name.chars().take(part.width.unwrap_or(name.len())).map(|letter| {
                        if self.keeps_case { letter } else { letter.to_ascii_uppercase() }
                    }))
                }
                None => write!(text, "{number:0width$}").ok()?,
            }
            let between = if at + 1 < self.parts.len() { self.separator.as_str() } else { "" };
            text.push_str(part.after.as_deref().unwrap_or(between));
        }
        Some(text)
    }

    /// The order of a text's numbers, by the letters of their parts.
    fn order(&self, year_first: bool, names_month: bool) -> Vec<char> {
        let mut order: Vec<char> = match () {
            _ if self.is_ordered => self.parts.iter().map(|part| part.letter).collect(),
            _ if year_first => vec!['Y', 'M', 'D'],
            _ if self.day_first => vec!['D', 'M', 'Y'],
            _ => vec!['M', 'D', 'Y'],
        };
        order.retain(|letter| "YDJ".contains(*letter) || *letter == 'M' && !names_month);
        order
    }

    pub fn read(&self, text: &str, today: impl Fn() -> i64) -> Option<String> {
        let mut words = text.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty());
        let is_named = |word: &str, month: &str| word.len() >= 3 && Cursor(month).accept(word);
        let mut month = match words.next_back() {
            Some(word) => Some(MONTHS.iter().position(|month| is_named(word, month))? as u32 + 1),
            None => None,
        };
        let mut numbers: Vec<_> =
            text.split(|c: char| !c.is_ascii_digit()).filter(|n| !n.is_empty()).collect();
        let order = self.order(numbers.first()?.len() > 2, month.is_some());
        if let [mut packed] = numbers[..]
            && order.len() > 1
            && packed.len() > 4
        {
            let width = |letter: &char| if *letter == 'J' { 3 } else { 2 };
            let century = packed.len().checked_sub(order.iter().map(width).sum())?;
            numbers.clear();
            for letter in &order {
                let number;
                (number, packed) = packed
                    .split_at_checked(width(letter) + if *letter == 'Y' { century } else { 0 })?;
                numbers.push(number);
            }
        }
        let (mut year, mut day, mut yearday) = (None, 1, None);
        for (at, figures) in numbers.iter().enumerate() {
            let number: u32 = figures.parse().ok()?;
            match order.get(at)? {
                'Y' if figures.len() <= 2 => {
                    year = Some(number + if number < 30 { 2000 } else { 1900 })
                }
                'Y' => year = Some(number),
                'M' => month = Some(number),
                'D' => day = number,
                _ => yearday = Some(number),
            }
        }
        let year = year.map_or_else(|| calendar::parts(today()).0, i64::from);
        let first = calendar::date(year, month.unwrap_or(1), day)?;
        let date = first + i64::from(yearday.unwrap_or(1)) - 1;
        (calendar::parts(date).0 == year && COMMON_DATES.contains(&date))
            .then(|| (date + BASIC_1970).to_string())
    }
}

pub struct TimeCode {
    twelve_hours: bool,
    seconds: bool,
    separator: char,
}

impl TimeCode {
    pub fn new(code: &str) -> Option<TimeCode> {
        let mut rest = Cursor(code);
        let (twelve_hours, seconds) = (rest.accept("H"), rest.accept("S"));
        let separator = rest.character(|c| !c.is_alphanumeric()).unwrap_or(':');
        rest.0.is_empty().then_some(TimeCode { twelve_hours, seconds, separator })
    }

    pub fn write(&self, internal: &str) -> Option<String> {
        let (time, between) = (whole(internal)?.rem_euclid(86_400), self.separator);
        let (hour, half) = match (time / 3600, self.twelve_hours) {
            (hour, false) => (hour, ""),
            (hour, true) => ((hour + 11) % 12 + 1, if hour < 12 { "am" } else { "pm" }),
        };
        let mut text = format!("{hour:02}{between}{:02}", time / 60 % 60);
        if self.seconds {
            write!(text, "{between}{:02}", time % 60).ok()?;
        }
        Some(text + half)
    }

    pub fn read(text: &str) -> Option<String> {
        let text = text.trim().to_ascii_lowercase();
        let clock = text.trim_end_matches(['a', 'p', 'm', ' ']);
        let mut numbers = clock.split([':', '.', ' ', '-']).map(str::parse::<u32>);
        let mut next = || numbers.next().unwrap_or(Ok(0)).ok();
        let hour = match (next()?, text[clock.len()..].trim()) {
            (hour, "") => hour,
            (hour @ ..=12, "a" | "am") => hour % 12,
            (hour @ ..=12, "p" | "pm") => hour % 12 + 12,
            _ => return None,
        };
        let time = calendar::time(hour, next()?, next()?, 0)?;
        numbers.next().is_none().then(|| (time / calendar::MICROS_PER_SECOND).to_string())
    }
}

fn whole(text: &str) -> Option<i64> {
    Number::parse(text)?.digits(0, Rounding::Down)?.try_into().ok()
}
