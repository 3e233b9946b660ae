//! The codes `D` and `MT`, for days since 1967-12-31 and seconds since midnight.

use restage_data::Rounding;
use restage_data::calendar::{self, COMMON_DATES, MONTHS, WEEKDAYS};

use super::Cursor;
use crate::eval::Text;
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

    pub fn write(&self, internal: &str, out: &mut Text) -> Option<()> {
        let date =
            whole(internal)?.checked_sub(BASIC_1970).filter(|date| COMMON_DATES.contains(date))?;
        let ((year, month, day), weekday) = (calendar::parts(date), calendar::weekday(date));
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
                    let letters = name.chars().take(part.width.unwrap_or(name.len()));
                    letters.for_each(|letter| {
                        out.push_char(if self.keeps_case {
                            letter
                        } else {
                            letter.to_ascii_uppercase()
                        })
                    });
                }
                None => out.push_padded(number, width),
            }
            let between = if at + 1 < self.parts.len() { self.separator.as_str() } else { "" };
            out.push(part.after.as_deref().unwrap_or(between));
        }
        Some(())
    }

    /// The order of a text's numbers, by the letters of their parts.
    fn order(&self, year_first: bool, names_month: bool) -> impl Iterator<Item = char> + Clone {
        let usual = match (self.is_ordered, year_first, self.day_first) {
            (true, ..) => "",
            (_, true, _) => "YMD",
            (.., true) => "DMY",
            _ => "MDY",
        };
        let spelled = self.parts.iter().filter(|_| self.is_ordered).map(|part| part.letter);
        spelled.chain(usual.chars()).filter(move |letter| {
            matches!(letter, 'Y' | 'D' | 'J') || *letter == 'M' && !names_month
        })
    }

    pub fn read(&self, text: &str, today: impl Fn() -> i64) -> Option<i64> {
        let mut found = Found { month: named_month(text)?, ..Found::default() };
        let runs = text.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
        let mut numbers = runs.filter(|run| run[0].is_ascii_digit()).peekable();
        let mut first = numbers.next()?;
        let mut order = self.order(first.len() > 2, found.month.is_some());
        if first.len() > 4 && numbers.peek().is_none() {
            let width = |letter| if letter == 'J' { 3 } else { 2 };
            let century = first.len().checked_sub(order.clone().map(width).sum())?;
            for letter in order {
                found.set(
                    letter,
                    first.split_off(..width(letter) + if letter == 'Y' { century } else { 0 })?,
                )?;
            }
            first.is_empty().then_some(())?;
        } else {
            [first]
                .into_iter()
                .chain(numbers)
                .try_for_each(|figures| found.set(order.next()?, figures))?;
        }
        let year = found.year.map_or_else(|| calendar::parts(today()).0, i64::from);
        let start = calendar::date(year, found.month.unwrap_or(1), found.day.unwrap_or(1))?;
        let date = start + i64::from(found.yearday.unwrap_or(1)) - 1;
        (calendar::parts(date).0 == year && COMMON_DATES.contains(&date))
            .then_some(date + BASIC_1970)
    }
}

#[derive(Default)]
struct Found {
    year: Option<u32>,
    month: Option<u32>,
    day: Option<u32>,
    yearday: Option<u32>,
}

impl Found {
    fn set(&mut self, letter: char, figures: &[u8]) -> Option<()> {
        let add =
            |number: u32, figure: &u8| number.checked_mul(10)?.checked_add((figure - b'0').into());
        let number = figures.iter().try_fold(0, add)?;
        match letter {
            'Y' if figures.len() <= 2 => {
                self.year = Some(number + if number < 30 { 2000 } else { 1900 })
            }
            'Y' => self.year = Some(number),
            'M' => self.month = Some(number),
            'D' => self.day = Some(number),
            _ => self.yearday = Some(number),
        }
        Some(())
    }
}

/// The month that the text's last word names, if it has words; nothing, if that is no month.
fn named_month(text: &str) -> Option<Option<u32>> {
    if text.bytes().all(|byte| byte < b'A') {
        return Some(None);
    }
    let is_named = |word: &str, month: &str| word.len() >= 3 && Cursor(month).accept(word);
    match text.rsplit(|c: char| !c.is_alphabetic()).find(|word| !word.is_empty()) {
        Some(word) => {
            MONTHS.iter().position(|month| is_named(word, month)).map(|at| Some(at as u32 + 1))
        }
        None => Some(None),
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

    pub fn write(&self, internal: &str, out: &mut Text) -> Option<()> {
        let time = whole(internal)?.rem_euclid(86_400) as u32;
        let (hour, half) = match (time / 3600, self.twelve_hours) {
            (hour, false) => (hour, ""),
            (hour, true) => ((hour + 11) % 12 + 1, if hour < 12 { "am" } else { "pm" }),
        };
        out.push_padded(hour, 2);
        for number in [time / 60 % 60].into_iter().chain(self.seconds.then_some(time % 60)) {
            out.push_char(self.separator);
            out.push_padded(number, 2);
        }
        out.push(half);
        Some(())
    }

    pub fn read(text: &str) -> Option<i64> {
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
        numbers.next().is_none().then_some(time / calendar::MICROS_PER_SECOND)
    }
}

fn whole(text: &str) -> Option<i64> {
    Number::parse(text)?.digits(0, Rounding::Down)?.try_into().ok()
}
