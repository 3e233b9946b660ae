//! `Fmt`'s masks, and the codes `MD`, `ML` and `MR`, which say the same things in another order.

use std::iter::repeat_n;

use restage_data::{Rounding, quoted};

use super::Cursor;
use crate::number::Number;

#[derive(Default)]
pub struct Layout {
    width: usize,
    fill: char,
    left: bool,
    places: Option<u8>,
    /// The value is divided by ten to this power.
    shift: i8,
    currency: bool,
    groups: bool,
    blank_zero: bool,
    truncates: bool,
    /// How a sign is shown: `C`, `D`, `M`, `E` or `N`; else by a minus in front.
    sign: Option<char>,
    /// Each place: a literal, or what fills it if the value is too short.
    picture: Vec<Place>,
}

#[derive(Clone, Copy)]
enum Place {
    Literal(char),
    Open(char),
}

/// In a mask, a shift of this much means none.
const MASK_PRECISION: i8 = 4;

impl Layout {
    pub fn of_mask(mask: &str) -> Result<Layout, String> {
        let (mut rest, mut layout) = (Cursor(mask), Layout::default());
        layout.width = rest.number().unwrap_or(0);
        let justifies = |c: char| "LRTU".contains(c.to_ascii_uppercase());
        let fill = rest.quoted().and_then(|fill| fill.chars().next());
        let has_fill = rest.0.chars().nth(1).is_some_and(justifies);
        layout.fill = fill.or_else(|| rest.character(|c| has_fill && !justifies(c))).unwrap_or(' ');
        layout.left = !matches!(rest.character(justifies), Some('R' | 'r'));
        layout.places = rest.digit();
        layout.shift = rest.digit().map_or(0, |shift| shift as i8 - MASK_PRECISION);
        let is_whole = layout.options(rest);
        is_whole
            .then_some(layout)
            .ok_or_else(|| format!("{} is not a mask, such as 10R2 or R%5", quoted(mask)))
    }

    pub fn of_code(left: bool, code: &str) -> Option<Layout> {
        let (mut rest, mut layout) =
            (Cursor(code), Layout { left, fill: ' ', ..Layout::default() });
        let places = rest.digit().unwrap_or(0);
        (layout.places, layout.shift) = (Some(places), rest.digit().unwrap_or(places) as i8);
        layout.options(rest).then_some(layout)
    }

    /// Reads the options and the picture, and says whether they made sense.
    fn options(&mut self, mut rest: Cursor) -> bool {
        while let Some(option) = rest.character(|c| "$,ZTCDMEN<-".contains(c.to_ascii_uppercase()))
        {
            match option.to_ascii_uppercase() {
                '$' => self.currency = true,
                ',' => self.groups = true,
                'Z' => self.blank_zero = true,
                'T' => self.truncates = true,
                '<' => self.sign = Some('E'),
                '-' => self.sign = Some('M'),
                sign => self.sign = Some(sign),
            }
        }
        rest.0 =
            rest.0.strip_prefix('(').and_then(|inside| inside.strip_suffix(')')).unwrap_or(rest.0);
        while let Some(character) = rest.character(|_| self.picture.len() < 1 << 16) {
            let fill = match character {
                '#' => self.fill,
                '%' => '0',
                '*' => '*',
                _ => {
                    let escaped = rest.character(|_| character == '\\');
                    self.picture.push(Place::Literal(escaped.unwrap_or(character)));
                    continue;
                }
            };
            self.picture.extend(repeat_n(Place::Open(fill), rest.number().unwrap_or(1)));
        }
        let has_room = self.picture.iter().any(|place| matches!(place, Place::Open(_)));
        rest.0.is_empty() && (has_room || self.picture.is_empty())
    }

    pub fn write(&self, value: &str) -> String {
        let is_numeric = self.places.is_some()
            || self.currency
            || self.groups
            || self.blank_zero
            || self.sign.is_some();
        self.place(is_numeric.then(|| self.number(value)).flatten().as_deref().unwrap_or(value))
    }

    /// Nothing, if it is no number.
    pub fn number(&self, value: &str) -> Option<String> {
        let mut number = shifted(Number::parse(value)?, -self.shift)?;
        if let Some(places) = self.places {
            let rounding = if self.truncates { Rounding::TowardZero } else { Rounding::HalfAway };
            number = Number::Exact(number.digits(places, rounding)?, places);
        }
        if self.blank_zero && number.is_zero() {
            return Some(String::new());
        }
        let (before, after) = match (self.sign, number.is_negative()) {
            (None, true) => ("-", ""),
            (Some('C'), true) => ("", "CR"),
            (Some('D'), false) => ("", "DB"),
            (Some('C' | 'D'), _) => ("", "  "),
            (Some('M'), negative) => ("", if negative { "-" } else { " " }),
            (Some('E'), negative) => {
                if negative {
                    ("<", ">")
                } else {
                    (" ", " ")
                }
            }
            _ => ("", ""),
        };
        let figures = number.to_value().to_string();
        let figures = figures.trim_start_matches('-');
        let whole = figures.find(['.', 'e']).unwrap_or(figures.len());
        let mut text = String::with_capacity(2 * figures.len() + 4)
            + before
            + if self.currency { "$" } else { "" };
        for (at, figure) in figures.char_indices() {
            text.extend(
                (self.groups && (1..whole).contains(&at) && (whole - at) % 3 == 0).then_some(','),
            );
            text.push(figure);
        }
        Some(text + after)
    }

    /// Puts a text in the picture, which cuts it short if need be, and that in the width.
    pub fn place(&self, text: &str) -> String {
        fn fill(
            picture: impl Iterator<Item = Place>,
            mut text: impl Iterator<Item = char>,
        ) -> Vec<char> {
            let filled = picture.map(|place| match place {
                Place::Literal(literal) => literal,
                Place::Open(fill) => text.next().unwrap_or(fill),
            });
            filled.collect()
        }
        let places = self.picture.iter().copied();
        let body: String = match (self.picture.is_empty(), self.left) {
            (true, _) => text.into(),
            (_, true) => fill(places, text.chars()).into_iter().collect(),
            (_, false) => fill(places.rev(), text.chars().rev()).into_iter().rev().collect(),
        };
        match repeat_n(self.fill, self.width.saturating_sub(body.chars().count())) {
            padding if padding.len() == 0 => body,
            padding if self.left => body.chars().chain(padding).collect(),
            padding => padding.chain(body.chars()).collect(),
        }
    }

    /// The whole number that `number` would write as this text.
    pub fn read(&self, text: &str) -> Option<String> {
        let bare: String = text.chars().filter(|c| !"$, ".contains(*c)).collect();
        let debit = bare.strip_suffix('-').or(bare.strip_suffix("CR"));
        let debit = debit.or(bare.strip_prefix('<').and_then(|rest| rest.strip_suffix('>')));
        let number = Number::parse(debit.unwrap_or(bare.trim_end_matches("DB")))?;
        let digits = shifted(number, self.shift)?.digits(0, Rounding::HalfAway)?;
        Some((if debit.is_some() { -digits } else { digits }).to_string())
    }
}

/// Times ten to this power.
fn shifted(number: Number, power: i8) -> Option<Number> {
    match u32::try_from(power) {
        Ok(up) => number.times(10_i64.pow(up).into(), 38),
        Err(_) => number.times(Number::Exact(1, power.unsigned_abs()), 38),
    }
}
