//! The codes that work on characters: `MC…`, `MX`, `MO`, `MB`, `G` and `L`.

use super::{Cursor, Direction};
use crate::functions::fields::fields;
use crate::number::Number;

pub enum Code {
    Change(fn(&str) -> String),
    /// From decimal to this base on the way out; or if `reversed`, on the way in.
    Base {
        base: u32,
        reversed: bool,
    },
    /// Each byte in this base, with this many digits.
    Bytes(u32, usize),
    Group {
        skipped: usize,
        delimiter: char,
        count: usize,
    },
    Length,
    /// The text, if its length is within these.
    Within(usize, usize),
}

fn only(text: &str, class: fn(&char) -> bool, kept: bool) -> String {
    text.chars().filter(|character| class(character) == kept).collect()
}

fn title_case(text: &str) -> String {
    let words = text.split_inclusive(char::is_whitespace).flat_map(|word| {
        let (first, rest) = crate::functions::text::split(word, 1);
        [first.to_uppercase(), rest.to_lowercase()]
    });
    words.collect()
}

impl Code {
    pub fn new(code: &str) -> Option<Code> {
        let mut rest = Cursor(code);
        let found = match code.to_ascii_uppercase().as_str() {
            "MCU" => Code::Change(str::to_uppercase),
            "MCL" => Code::Change(str::to_lowercase),
            "MCT" => Code::Change(title_case),
            "MCN" => Code::Change(|text| only(text, char::is_ascii_digit, true)),
            "MC/N" => Code::Change(|text| only(text, char::is_ascii_digit, false)),
            "MCA" => Code::Change(|text| only(text, |c| c.is_alphabetic(), true)),
            "MC/A" => Code::Change(|text| only(text, |c| c.is_alphabetic(), false)),
            "MCP" => Code::Change(|text| text.replace(char::is_control, ".")),
            "MX" | "MCD" | "MCDX" => Code::Base { base: 16, reversed: false },
            "MCX" | "MCXD" => Code::Base { base: 16, reversed: true },
            "MO" => Code::Base { base: 8, reversed: false },
            "MB" => Code::Base { base: 2, reversed: false },
            "MX0C" => Code::Bytes(16, 2),
            "MO0C" => Code::Bytes(8, 3),
            "MB0C" => Code::Bytes(2, 8),
            "L" | "L0" => Code::Length,
            _ => return Code::with_numbers(&mut rest).filter(|_| rest.0.is_empty()),
        };
        Some(found)
    }

    fn with_numbers(rest: &mut Cursor) -> Option<Code> {
        if rest.accept("G") {
            let (skipped, delimiter) = (rest.number().unwrap_or(0), rest.character(|_| true)?);
            return Some(Code::Group { skipped, delimiter, count: rest.number()? });
        }
        let first = rest.accept("L").then(|| rest.number())??;
        Some(if rest.accept(",") {
            Code::Within(first, rest.number()?)
        } else {
            Code::Within(0, first)
        })
    }

    pub fn convert(&self, text: &str, direction: Direction) -> Option<String> {
        let is_out = direction == Direction::Out;
        Some(match *self {
            Code::Change(change) => change(text),
            Code::Base { base, reversed } if is_out != reversed => {
                let whole = Number::parse(text)?.digits(0, restage_data::Rounding::Exact)?;
                in_base(whole.try_into().ok()?, base, 1)
            }
            Code::Base { base, .. } => u64::from_str_radix(text.trim(), base).ok()?.to_string(),
            Code::Bytes(base, width) if is_out => {
                text.bytes().map(|byte| in_base(byte.into(), base, width)).collect()
            }
            Code::Bytes(base, width) => {
                let byte = |at| u8::from_str_radix(text.get(at..at + width)?, base).ok();
                String::from_utf8((0..text.len()).step_by(width).map(byte).collect::<Option<_>>()?)
                    .ok()?
            }
            Code::Group { skipped, delimiter, count } => {
                fields(text, delimiter.encode_utf8(&mut [0; 4]), skipped as i64 + 1, count as i64)
                    .into()
            }
            Code::Length => text.chars().count().to_string(),
            Code::Within(least, most) if (least..=most).contains(&text.chars().count()) => {
                text.into()
            }
            Code::Within(..) => String::new(),
        })
    }
}

fn in_base(number: u64, base: u32, width: usize) -> String {
    match base {
        2 => format!("{number:0width$b}"),
        8 => format!("{number:0width$o}"),
        _ => format!("{number:0width$X}"),
    }
}
