//! BASIC's conversion codes and masks: `Oconv`, `Iconv` and `Fmt`.

mod characters;
mod dates;
mod layout;

use restage_data::{Value, quoted};

use super::Body::{Int, Text};
use super::Effect::Outside;
use super::{Function, define};
use crate::Term;
use crate::eval::{self, Call, Outcome};

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    define("Oconv(value text, code text) text",
        "Writes a value by a [conversion code](expressions.md#conversion-codes). One that does not suit it is given back as it is. \
         Example: Oconv(20519, 'D-YMD[4,2,2]') gives 2024-03-05",
        Text(|a, out| convert(a, Direction::Out, out))),
    define("Iconv(s text, code text) text",
        "Reads one, or gives the empty text. Example: Iconv('5/3/2024', 'DE') gives 20519",
        Text(|a, out| convert(a, Direction::In, out))).with(Outside),
    define("Conversion(s text, code text, direction text = 'I') text",
        "`Iconv` for `I`, and `Oconv` for `O`. Example: Conversion(123456, 'MD2,', 'O') gives 1,234.56",
        Text(|a, out| convert(a, *a.prepared(2, direction)?, out))).with(Outside),
    define("Status|StatusCode() integer",
        "1 if the last of these in the same expression met a value that did not suit it, else 0. \
         Example: Iconv('31 Feb 2024', 'D') : Status() gives 1",
        Int(|a| Ok((!converts(a, *a.prepared(2, direction)?, &mut eval::Text::new(&mut Vec::new(), &[]))?).into()))).with(Outside),
    define("Fmt|FmtDP(value text, mask text, map text?) text",
        "Lays a value out by a [mask](expressions.md#masks). Example: Fmt(1234.5, '10*R2,') gives **1,234.50",
        Text(|a, out| a.prepared(1, layout::Layout::of_mask).map(|layout| layout.write(a.text(0), out)))),
];

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    In,
    Out,
}

fn direction(letter: &str) -> Result<Direction, String> {
    match letter {
        "I" | "i" => Ok(Direction::In),
        "O" | "o" => Ok(Direction::Out),
        _ => Err(format!("{} is neither I nor O", quoted(letter))),
    }
}

/// The value, code and direction of a call, if it is a conversion.
pub fn conversion(function: &Function, arguments: &[Term]) -> Option<Vec<Term>> {
    let direction = match function.name() {
        "Conversion" => return Some(arguments.to_vec()),
        name @ ("Iconv" | "Oconv") => Term::constant(&Value::Text(name[..1].into())),
        _ => return None,
    };
    Some([arguments, &[direction]].concat())
}

enum Code {
    Date(dates::DateCode),
    Time(dates::TimeCode),
    Number(layout::Layout),
    Characters(characters::Code),
}

impl Code {
    fn new(text: &str) -> Result<Code, String> {
        let (kind, rest) = text.split_at_checked(2).unwrap_or((text, ""));
        let code = match kind.to_ascii_uppercase().as_str() {
            "MT" => dates::TimeCode::new(rest).map(Code::Time),
            kind @ ("MD" | "ML" | "MR") => {
                layout::Layout::of_code(kind == "ML", rest).map(Code::Number)
            }
            _ => match text.strip_prefix(['D', 'd']) {
                Some(rest) => dates::DateCode::new(rest).map(Code::Date),
                None => characters::Code::new(text).map(Code::Characters),
            },
        };
        code.ok_or_else(|| {
            format!("{} is not a conversion code, such as D-YMD[4,2,2], MTS or MD2", quoted(text))
        })
    }
}

/// Writes nothing, if the value does not suit the code.
fn converts(a: &Call, direction: Direction, out: &mut eval::Text) -> Outcome<bool> {
    let text = a.text(0);
    let done = match (&*a.prepared(1, Code::new)?, direction) {
        (Code::Characters(code), _) => code.convert(text, direction).map(|text| out.push(&text)),
        _ if text.is_empty() => Some(()),
        (Code::Date(code), Direction::Out) => code.write(text, out),
        (Code::Time(code), Direction::Out) => code.write(text, out),
        (Code::Number(layout), Direction::Out) => layout.write_number(text, out),
        (Code::Date(code), Direction::In) => {
            code.read(text, || super::clock::today(a)).map(|days| out.push_number(days.into()))
        }
        (Code::Time(_), Direction::In) => {
            dates::TimeCode::read(text).map(|seconds| out.push_number(seconds.into()))
        }
        (Code::Number(layout), Direction::In) => {
            layout.read(text).map(|number| out.push_number(number))
        }
    };
    Ok(done.is_some())
}

fn convert(a: &Call, direction: Direction, out: &mut eval::Text) -> Outcome<()> {
    let is_given_back = !converts(a, direction, out)? && direction == Direction::Out;
    out.give(if is_given_back { a.text(0) } else { "" })
}

/// What is left of a code or a mask.
struct Cursor<'a>(&'a str);

impl Cursor<'_> {
    /// Steps over this word, in either case.
    fn accept(&mut self, word: &str) -> bool {
        let found = self.0.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word));
        self.0 = &self.0[if found { word.len() } else { 0 }..];
        found
    }

    fn character(&mut self, wanted: impl Fn(char) -> bool) -> Option<char> {
        let first = self.0.chars().next().filter(|first| wanted(*first))?;
        self.0 = &self.0[first.len_utf8()..];
        Some(first)
    }

    fn digit(&mut self) -> Option<u8> {
        self.character(|c| c.is_ascii_digit()).map(|c| c as u8 - b'0')
    }

    /// Of up to four digits, which bounds every width.
    fn number(&mut self) -> Option<usize> {
        std::iter::from_fn(|| self.digit().map(usize::from))
            .take(4)
            .reduce(|number, digit| number * 10 + digit)
    }

    fn quoted(&mut self) -> Option<String> {
        let quote = self.0.chars().next().filter(|first| "'\"".contains(*first))?;
        let (inside, rest) = self.0[1..].split_once(quote)?;
        self.0 = rest;
        Some(inside.into())
    }
}
