//! `Fmt`'s masks, and the codes `MD`, `ML` and `MR`, which say the same things in another order.

use std::iter::repeat_n;

use restage_data::{Rounding, quoted};

use super::Cursor;
use crate::eval::Text;
use crate::functions::text::{length, right};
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

    pub fn write(&self, value: &str, out: &mut Text) {
        let is_numeric = self.places.is_some()
            || self.currency
            || self.groups
            || self.blank_zero
            || self.sign.is_some();
        if !is_numeric || self.write_number(value, out).is_none() {
            self.place(value, out);
        }
    }

    /// Writes nothing, if it is no number.
    pub fn write_number(&self, value: &str, out: &mut Text) -> Option<()> {
        let mut number = shifted(Number::parse(value)?, -self.shift)?;
        if let Some(places) = self.places {
            let rounding = if self.truncates { Rounding::TowardZero } else { Rounding::HalfAway };
            number = Number::Exact(number.digits(places, rounding)?, places);
        }
        if !(self.blank_zero && number.is_zero()) {
            self.figures(number, out);
        }
        if self.width > 0 || !self.picture.is_empty() {
            self.place(&out.take(), out);
        }
        Some(())
    }

    fn figures(&self, number: Number, out: &mut Text) {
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
        out.push_number(if number.is_negative() { number.negated() } else { number });
        let figures = out.take();
        let whole = figures.bytes().take_while(u8::is_ascii_digit).count();
        out.push(before);
        out.push(if self.currency { "$" } else { "" });
        for (at, figure) in figures.bytes().enumerate() {
            if self.groups && (1..whole).contains(&at) && (whole - at) % 3 == 0 {
                out.push_char(',');
            }
            out.push_char(figure.into());
        }
        out.push(after);
    }

    /// Puts a text in the picture, which cuts it short if need be, and that in the width.
    fn place(&self, text: &str, out: &mut Text) {
        let taken =
            if self.picture.is_empty() { length(text) as usize } else { self.picture.len() };
        let pad = |out: &mut Text| (taken..self.width).for_each(|_| out.push_char(self.fill));
        let mut text = text;
        let mut unfilled = 0;
        if !self.left {
            pad(out);
        }
        if self.picture.is_empty() {
            out.push(text);
        } else if !self.left {
            let open =
                self.picture.iter().filter(|place| matches!(place, Place::Open(_))).count() as i64;
            (unfilled, text) = (open - length(text), right(text, open));
        }
        let mut characters = text.chars();
        for place in &self.picture {
            out.push_char(match *place {
                Place::Literal(literal) => literal,
                Place::Open(fill) if unfilled > 0 => {
                    unfilled -= 1;
                    fill
                }
                Place::Open(fill) => characters.next().unwrap_or(fill),
            });
        }
        if self.left {
            pad(out);
        }
    }

    /// The whole number that `write_number` would write as this text.
    pub fn read(&self, text: &str) -> Option<Number> {
        let bare: String = text.chars().filter(|c| !"$, ".contains(*c)).collect();
        let debit = bare.strip_suffix('-').or(bare.strip_suffix("CR"));
        let debit = debit.or(bare.strip_prefix('<').and_then(|rest| rest.strip_suffix('>')));
        let number = Number::parse(debit.unwrap_or(bare.trim_end_matches("DB")))?;
        let digits = shifted(number, self.shift)?.digits(0, Rounding::HalfAway)?;
        Some(Number::Exact(if debit.is_some() { -digits } else { digits }, 0))
    }
}

/// Times ten to this power.
fn shifted(number: Number, power: i8) -> Option<Number> {
    match u32::try_from(power) {
        Ok(up) => number.times(10_i64.pow(up).into(), 38),
        Err(_) => number.times(Number::Exact(1, power.unsigned_abs()), 38),
    }
}
