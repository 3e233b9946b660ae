//! Dates and times in the spellings that can mean only one thing.

use restage_sdk::Result;
use restage_sdk::data::calendar::{MONTHS, WEEKDAYS};
use restage_sdk::data::{DataType, quoted};

#[derive(Clone, Copy)]
enum Token {
    /// Its value, and how many digits it has.
    Number(u32, usize),
    Month(u32),
}

/// The plain text of a date or time; nothing, if it is none that this module knows.
pub fn respell(text: &str, ty: DataType) -> Result<Option<String>> {
    use Token::{Month, Number};
    match ty {
        DataType::Time => return Ok(clock(text)),
        DataType::Date | DataType::Timestamp | DataType::Timestamptz => {}
        _ => return Ok(None),
    }
    let Some((tokens, rest)) = tokens(text) else { return Ok(None) };
    let doubt = |why: &str, formats: &str| {
        Err(format!("{} {why}; give the column a `format`, such as {formats}", quoted(text)))
    };
    let (year, month, day) = match tokens {
        [Number(year, 4), Number(month, 1..=2) | Month(month), Number(day, 1..=2)]
        | [Number(day, 1..=2), Month(month), Number(year, 4)]
        | [Month(month), Number(day, 1..=2), Number(year, 4)] => (year, month, day),
        [Number(first, 1..=2), Number(second, 1..=2), Number(year, 4)] => match (first, second) {
            (1..=12, 1..=12) if first != second => {
                let mark = text.chars().find(|c| c.is_ascii_punctuation()).unwrap_or(' ');
                let formats = "\"%d/%m/%yyyy\" or \"%m/%d/%yyyy\"".replace('/', &mark.to_string());
                return doubt("can have the day first or the month first", &formats);
            }
            (1..=12, _) => (year, first, second),
            _ => (year, second, first),
        },
        [_, _, Number(_, 2)] => {
            return doubt("does not show its century", "\"%d/%m/%2000yy\"");
        }
        _ => return Ok(None),
    };
    let date = format!("{year:04}-{month:02}-{day:02}");
    Ok(match rest.trim_start_matches([' ', ',', 'T', '-', ':', '_', '日']) {
        "" | "." => Some(date),
        time => clock(time).map(|time| format!("{date} {time}")),
    })
}

/// The three parts of the date at the start of `text`, and what follows.
fn tokens(text: &str) -> Option<([Token; 3], &str)> {
    let (digits, _) = run(text, |c| c.is_ascii_digit());
    // With the year last, the fifth and sixth digits would be 13 or more, which is no month.
    if matches!(digits.len(), 8 | 14) && digits >= "1300" {
        let number = |from, to| Some(Token::Number(digits.get(from..to)?.parse().ok()?, to - from));
        return Some(([number(0, 4)?, number(4, 6)?, number(6, 8)?], &text[8..]));
    }
    let (word, after) = run(text, |c| c.is_ascii_alphabetic());
    let mut rest = if named(word, &WEEKDAYS).is_some() { after } else { text };
    let mut next = || {
        let start = rest.trim_start_matches([' ', '/', '-', '.', ',', '年', '月']);
        let (digits, after) = run(start, |c| c.is_ascii_digit());
        if digits.is_empty() {
            let (word, after) = run(start, |c| c.is_ascii_alphabetic());
            rest = after;
            return named(word, &MONTHS).map(Token::Month);
        }
        rest = ["st", "nd", "rd", "th"]
            .iter()
            .find_map(|end| after.strip_prefix(end))
            .unwrap_or(after);
        Some(Token::Number(digits.parse().ok()?, digits.len()))
    };
    let tokens = [next()?, next()?, next()?];
    text.starts_with(|c: char| c.is_ascii_alphanumeric()).then_some((tokens, rest))
}

fn run(text: &str, belongs: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|c| !belongs(c)).unwrap_or(text.len()))
}

/// The number, from 1, of the name that starts with these three letters or more.
fn named(word: &str, names: &[&str]) -> Option<u32> {
    let starts =
        |name: &&str| name.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word));
    Some(names.iter().position(starts).filter(|_| word.len() >= 3)? as u32 + 1)
}

/// A time of day with AM or PM, with dots as Db2 has it, or with no separators; then any zone.
fn clock(text: &str) -> Option<String> {
    let (figures, rest) = run(text, |c| c.is_ascii_digit() || matches!(c, ':' | '.' | ','));
    let figures = match figures.matches('.').count() {
        2.. => figures.replacen('.', ":", 2),
        0 if figures.len() == 4 && !figures.contains(':') => {
            format!("{}:{}", &figures[..2], &figures[2..])
        }
        _ if figures.find(|c: char| !c.is_ascii_digit()).unwrap_or(figures.len()) == 6 => {
            format!("{}:{}:{}", &figures[..2], &figures[2..4], &figures[4..])
        }
        _ => figures.replace(',', "."),
    };
    let (hour, minutes) = figures.split_once(':')?;
    let rest = rest.trim_start().to_ascii_uppercase().replace(".M.", "M").replace("GMT", "UTC");
    let (hour, zone) = match (hour.parse::<u32>().ok()?, rest.split_at_checked(2)) {
        (hour @ 1..=12, Some(("AM", zone))) => (hour % 12, zone),
        (hour @ 1..=12, Some(("PM", zone))) => (hour % 12 + 12, zone),
        (hour, _) => (hour, rest.as_str()),
    };
    Some(format!("{hour:02}:{minutes}{zone}"))
}
