//! A number's `format`, as spreadsheets have it: `#,##0.00`, `0,00 €`, `+0000`.

use restage_sdk::Result;
use restage_sdk::data::quoted;

use super::numbers::{self, GAPS};

#[derive(Clone, Debug)]
pub struct Picture {
    text: String,
    /// What stands where a negative number has its minus.
    plus: &'static str,
    prefix: String,
    suffix: String,
    group: Option<char>,
    point: char,
    /// The fewest digits to write before and after the point. No digit is ever left out.
    whole: usize,
    places: usize,
    /// The point is written even with nothing after it.
    bare_point: bool,
}

impl Picture {
    pub fn new(text: &str) -> Result<Picture> {
        let wrong =
            || format!("{} is no number format, such as \"#,##0.00\" or \"0,00 €\"", quoted(text));
        let (plus, unsigned) = match text.split_at_checked(1) {
            Some(("+", rest)) => ("+", rest),
            Some(("-", rest)) => (" ", rest),
            _ => ("", text),
        };
        let (start, last) =
            unsigned.find(['#', '0']).zip(unsigned.rfind(['#', '0'])).ok_or_else(wrong)?;
        let bare_point = unsigned[last + 1..].starts_with(['.', ',']);
        let end = last + 1 + usize::from(bare_point);
        let digits = &unsigned[start..end];
        let mut marks: Vec<char> = digits.chars().filter(|c| !matches!(c, '#' | '0')).collect();
        marks.dedup();
        let groups = |mark: char| {
            GAPS.contains(&mark)
                || digits.matches(mark).count() > 1
                || digits.contains(&format!("#{mark}##"))
        };
        let (group, point) = match marks[..] {
            [] => (None, '.'),
            ['.'] if groups('.') => (Some('.'), ','),
            [group] if groups(group) => (Some(group), '.'),
            [point] => (None, point),
            [group, point] => (Some(group), point),
            _ => return Err(wrong()),
        };
        let is_mark = |mark| matches!(mark, '.' | ',');
        if !is_mark(point) || group.is_some_and(|group| !is_mark(group) && !GAPS.contains(&group)) {
            return Err(wrong());
        }
        let (whole, fraction) = digits.split_once(point).unwrap_or((digits, ""));
        Ok(Picture {
            text: text.into(),
            plus,
            prefix: unsigned[..start].into(),
            suffix: unsigned[end..].into(),
            group,
            point,
            whole: whole.matches('0').count(),
            places: fraction.matches('0').count(),
            bare_point,
        })
    }

    /// The plain text of a number. It may lack the groups, and the text around the digits.
    pub fn respell(&self, text: &str) -> Result<String> {
        let (sign, number) = numbers::signed(self.bare(text));
        let number = self.bare(number);
        let ungrouped = || {
            // Zeros that pad a number are grouped too.
            let padding = |c| c == '0' || Some(c) == self.group;
            numbers::plain(number.trim_start_matches(padding), self.point)
                .filter(|_| self.whole > 3)
        };
        match numbers::plain(number, self.point).or_else(ungrouped) {
            Some(plain) => Ok(sign.to_owned() + &plain),
            None if matches!(number, "NaN" | "Infinity") => Ok(text.into()),
            None => Err(format!("{} is not a number in the format {}", quoted(text), self.text)),
        }
    }

    fn bare<'a>(&self, text: &'a str) -> &'a str {
        let text = text.strip_prefix(self.prefix.trim()).unwrap_or(text);
        text.strip_suffix(self.suffix.trim()).unwrap_or(text).trim()
    }

    /// Appends a number, given as its plain text.
    pub fn write(&self, plain: &str, out: &mut Vec<u8>) {
        let (sign, number) = plain.strip_prefix('-').map_or((self.plus, plain), |rest| ("-", rest));
        if !number.starts_with(|c: char| c.is_ascii_digit()) {
            return out.extend_from_slice(plain.as_bytes());
        }
        let (mantissa, exponent) = number.split_at(number.find('e').unwrap_or(number.len()));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let whole = format!("{whole:0>0$}", self.whole);
        let mut text = format!("{sign}{}", self.prefix);
        for (place, digit) in whole.chars().enumerate() {
            text.extend(self.group.filter(|_| place > 0 && (whole.len() - place) % 3 == 0));
            text.push(digit);
        }
        let fraction = format!("{:0<1$}", fraction.trim_end_matches('0'), self.places);
        if self.bare_point || !fraction.is_empty() {
            text.push(self.point);
        }
        text.extend([&fraction, exponent, &self.suffix]);
        out.extend_from_slice(text.as_bytes());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_written_reads_back() {
        for (format, plain, written) in [
            ("#,##0.00", "-1234567.5", "-1,234,567.50"),
            ("#.##0", "1234.5", "1.234,5"),
            ("# ##0,00 €", "1234.567", "1 234,567 €"),
            ("$0.00", "-5", "-$5.00"),
            ("-00000.00", "2450", " 02450.00"),
            ("+0000.", "77", "+0077."),
            ("0,0", "1.5e300", "1,5e300"),
        ] {
            let (picture, mut out) = (Picture::new(format).unwrap(), Vec::new());
            picture.write(plain, &mut out);
            assert_eq!(String::from_utf8(out).unwrap(), written);
            assert_eq!(picture.respell(written.trim()).unwrap().parse::<f64>(), plain.parse());
        }
        for format in ["", "%dd", "0x0", "#,##0.00,0"] {
            assert!(Picture::new(format).is_err(), "{format}");
        }
    }
}
