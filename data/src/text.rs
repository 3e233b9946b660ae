//! Reads a value from its plain text.

use crate::calendar::{self, MICROS_PER_DAY, MICROS_PER_SECOND};
use crate::decimal::{self, Misfit};
use crate::{DataType, Rounding, Value, quoted};

/// Reads `text` as a value of `ty`. Blanks around anything but text are passed over.
/// The error names the value.
pub fn parse(text: &str, ty: DataType, rounding: Rounding) -> Result<Value<'_>, String> {
    let plain = text.trim_ascii();
    let refuse = |misfit: Misfit| misfit.describe(text, ty);
    let value = match ty {
        DataType::Char(_) | DataType::Varchar(_) => {
            return Value::Text(text.into()).convert(ty, rounding);
        }
        DataType::Tinyint | DataType::Smallint | DataType::Integer | DataType::Bigint => {
            let whole = decimal::parse(plain, 0, rounding).and_then(|whole| ty.fit_integer(whole));
            return whole.map(Value::Int).map_err(refuse);
        }
        DataType::Decimal(d) => {
            let digits = decimal::parse(plain, d.scale, rounding).and_then(|digits| d.fit(digits));
            return digits.map(|digits| Value::Decimal(digits, d.scale)).map_err(refuse);
        }
        DataType::Real => return float(plain).map(Value::Real).map_err(refuse),
        DataType::Double => return float(plain).map(Value::Double).map_err(refuse),
        DataType::Boolean => boolean(plain).map(Value::Boolean),
        DataType::Varbinary => hexadecimal(plain).map(|bytes| Value::Bytes(bytes.into())),
        DataType::Time => whole_time(plain).map(Value::Time),
        DataType::Date => moment(plain)
            .and_then(|m| (m.time == 0 && m.offset.is_none()).then_some(Value::Date(m.date))),
        DataType::Timestamp => {
            moment(plain).filter(|m| m.offset.is_none()).and_then(Moment::utc).map(Value::Timestamp)
        }
        DataType::Timestamptz => moment(plain).and_then(Moment::utc).map(Value::Timestamptz),
    };
    value.ok_or_else(|| format!("{} is not a {ty}, such as {}", quoted(text), example(ty)))
}

fn example(ty: DataType) -> &'static str {
    match ty {
        DataType::Boolean => "true or false",
        DataType::Varbinary => "\\x00ff",
        DataType::Date => "2024-03-05",
        DataType::Time => "14:30:00",
        DataType::Timestamp => "2024-03-05 14:30:00",
        _ => "2024-03-05 14:30:00+01",
    }
}

fn boolean(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "t" | "yes" | "y" | "1" => Some(true),
        "false" | "f" | "no" | "n" | "0" => Some(false),
        _ => None,
    }
}

/// A number that would become infinite or zero is refused.
fn float<F: fast_float2::FastFloat + Into<f64> + Copy>(text: &str) -> Result<F, Misfit> {
    let number: F = fast_float2::parse(text).map_err(|_| Misfit::NotANumber)?;
    let significant = || {
        text.bytes()
            .take_while(|b| !b.eq_ignore_ascii_case(&b'e'))
            .any(|b| (b'1'..=b'9').contains(&b))
    };
    match number.into() {
        wide if wide.is_infinite() && significant() => Err(Misfit::TooLarge),
        0.0 if significant() => Err(Misfit::TooFine),
        _ => Ok(number),
    }
}

fn hexadecimal(text: &str) -> Option<Vec<u8>> {
    let figures = text.strip_prefix("\\x").or(text.strip_prefix("0x"))?.as_bytes();
    let figure = |byte: u8| char::from(byte).to_digit(16);
    figures
        .chunks(2)
        .map(|pair| Some((figure(pair[0])? * 16 + figure(*pair.get(1)?)?) as u8))
        .collect()
}

struct Moment {
    date: i64,
    time: i64,
    /// Microseconds ahead of UTC.
    offset: Option<i64>,
}

impl Moment {
    fn utc(self) -> Option<i64> {
        calendar::timestamp(self.date, self.time)?.checked_sub(self.offset.unwrap_or(0))
    }
}

/// `2024-03-05`, then perhaps a time of day, a zone's offset and ` BC`.
fn moment(text: &str) -> Option<Moment> {
    for (name, date) in
        [("infinity", calendar::INFINITY), ("-infinity", calendar::NEGATIVE_INFINITY)]
    {
        if text.eq_ignore_ascii_case(name) {
            return Some(Moment { date, time: 0, offset: None });
        }
    }
    let ancient = text.strip_suffix(" BC");
    let mut rest = Cursor(ancient.unwrap_or(text).as_bytes());
    let year = i64::from(rest.number(4, 7).filter(|year| *year > 0)?);
    let month = rest.after(b"-")?.number(1, 2)?;
    let day = rest.after(b"-")?.number(1, 2)?;
    let date = calendar::date(if ancient.is_some() { 1 - year } else { year }, month, day)?;
    let time = rest.after(b" Tt").map_or(Some(0), Cursor::time)?;
    let offset = if rest.0.is_empty() { None } else { Some(rest.offset()?) };
    rest.0.is_empty().then_some(Moment { date, time, offset })
}

fn whole_time(text: &str) -> Option<i64> {
    let mut rest = Cursor(text.as_bytes());
    rest.time().filter(|_| rest.0.is_empty())
}

struct Cursor<'a>(&'a [u8]);

impl Cursor<'_> {
    /// Steps over the next byte, if it is one of these.
    fn after(&mut self, any: &[u8]) -> Option<&mut Self> {
        self.0 = self.0.split_first().filter(|(first, _)| any.contains(first))?.1;
        Some(self)
    }

    fn number(&mut self, least: usize, most: usize) -> Option<u32> {
        let count = self.0.iter().take(most).take_while(|byte| byte.is_ascii_digit()).count();
        let (figures, rest) = self.0.split_at(count);
        self.0 = rest;
        (count >= least)
            .then(|| figures.iter().fold(0, |n, figure| n * 10 + u32::from(figure - b'0')))
    }

    fn time(&mut self) -> Option<i64> {
        let hour = self.number(1, 2)?;
        let minute = self.after(b":")?.number(2, 2)?;
        let second = self.after(b":").map_or(Some(0), |rest| rest.number(2, 2))?;
        let micros = self.after(b".").map_or(Some(0), Cursor::fraction)?;
        if (hour, minute, second, micros) == (24, 0, 0, 0) {
            return Some(MICROS_PER_DAY);
        }
        calendar::time(hour, minute, second, micros)
    }

    /// Digits past the sixth must be zeros: dropping any other would alter the value.
    fn fraction(&mut self) -> Option<u32> {
        let before = self.0.len();
        let micros = self.number(1, 6)? * 10_u32.pow(6 - (before - self.0.len()) as u32);
        while self.after(b"0").is_some() {}
        Some(micros)
    }

    fn offset(&mut self) -> Option<i64> {
        self.after(b" ");
        if matches!(self.0, b"Z" | b"z" | b"UTC") {
            self.0 = &[];
            return Some(0);
        }
        let sign = if self.0.starts_with(b"-") { -1 } else { 1 };
        let mut seconds = self.after(b"+-")?.number(2, 2).filter(|hours| *hours < 24)? * 3600;
        for unit in [60, 1] {
            if !self.0.is_empty() {
                self.after(b":");
                seconds += self.number(2, 2).filter(|count| *count < 60)? * unit;
            }
        }
        Some(sign * i64::from(seconds) * MICROS_PER_SECOND)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str, ty: &str) -> Result<String, String> {
        parse(text, ty.parse().unwrap(), Rounding::Exact).map(|value| value.to_string())
    }

    #[test]
    fn plain_text_reads_back_unchanged() {
        for (text, ty) in [
            ("-9223372036854775808", "bigint"),
            ("-0.05", "decimal(38,2)"),
            ("0.1", "real"),
            ("-Infinity", "double"),
            ("NaN", "double"),
            (" a ", "varchar(3)"),
            ("\\x00ff", "varbinary"),
            ("0044-03-15 BC", "date"),
            ("infinity", "timestamp"),
            ("24:00:00", "time"),
            ("1969-12-31 23:59:59.00025", "timestamp"),
            ("0001-12-31 23:00:00+00 BC", "timestamptz"),
        ] {
            assert_eq!(read(text, ty).as_deref(), Ok(text));
        }
        assert_eq!(
            read("2024-03-31T01:30:00+05:30", "timestamptz").unwrap(),
            "2024-03-30 20:00:00+00"
        );
    }

    #[test]
    fn nothing_is_cut_to_fit() {
        for (text, ty) in [
            ("128", "tinyint"),
            ("1.5", "integer"),
            ("1000.00", "decimal(5,2)"),
            ("1e39", "real"),
            ("1e-400", "double"),
            ("abcd", "char(3)"),
            ("2023-02-29", "date"),
            ("2024-03-05 00:00:01", "date"),
            ("2024-03-05 10:00:00+02", "timestamp"),
            ("10:00:00.1234567", "time"),
        ] {
            assert!(read(text, ty).unwrap_err().contains(text), "{text}");
        }
    }
}
