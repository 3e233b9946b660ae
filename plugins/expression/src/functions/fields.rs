//! Texts that hold several fields, between delimiters or BASIC's marks.

use super::Body::{Int, Text};
use super::search::places;
use super::text::{length, split};
use super::{FIELD_MARK, Function, define};
use crate::eval::{self, Call, Outcome, index};

/// The field, value and subvalue marks.
const MARKS: [&str; 3] = [FIELD_MARK, "\u{fd}", "\u{fc}"];

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    define("Field(s text, delimiter text, n integer, count integer = 1) text",
        "`count` fields from field `n`; also `s[delimiter, n, count]`. Only the delimiter's first character counts. \
         Example: Field('a/b/c', '/', 2, 2) gives b/c",
        Text(|a, out| out.give(fields(a.text(0), split(a.text(1), 1).0, a.int(2), a.int(3))))),
    define("DCount(s text, delimiter text) integer",
        "The number of fields, which is 0 in an empty text. Example: DCount('a,,c', ',') gives 3",
        Int(|a| Ok(i64::from(!a.text(0).is_empty()) + places(a.text(0), a.text(1), false).count() as i64))),
    define("FieldStore(s text, delimiter text, start integer, n integer, new text) text",
        "Overwrites `n` fields with the first `n` of `new`. For 0 it inserts all of `new`, and for `-n` that replaces `n` fields. \
         Example: FieldStore('a/b/c', '/', 2, 1, 'x') gives a/x/c",
        Text(store)),
    define("Extract(array text, field integer, value integer = 0, subvalue integer = 0) text",
        "An element of a text cut at `@FM`, `@VM` and `@SM`; also `array<field, value, subvalue>`. \
         Example: Extract('a' : @FM : 'b' : @VM : 'c', 2, 2) gives c",
        Text(|a, out| {
            let levels = (1..).map(|at| a.int(at)).zip(MARKS).take(3).take_while(|(n, _)| *n != 0);
            out.give(levels.fold(a.text(0), |text, (n, mark)| if n < 0 { "" } else { fields(text, mark, n, 1) }))
        })),
    define("Remove(array text, n integer) text",
        "Element `n`, from 1, counting those between marks of every kind. Example: Remove('a' : @FM : 'b' : @VM : 'c', 3) gives c",
        Text(|a, out| out.give(a.text(0).split(['\u{fe}', '\u{fd}', '\u{fc}']).nth(index(a.int(1).saturating_sub(1))).unwrap_or("")))),
    define("Fold|FoldDP(s text, width integer, map text?) text",
        "Breaks into pieces of at most `width` characters, at blanks where it can, with `@FM` between them. \
         Example: Convert(@FM, '/', Fold('to the lighthouse', 7)) gives to the/lightho/use",
        Text(fold)),
];

#[inline]
pub fn fields<'a>(text: &'a str, delimiter: &str, first: i64, count: i64) -> &'a str {
    let mut cuts = places(text, delimiter, false);
    let start = match first {
        ..=1 => Some(0),
        _ => cuts.nth(index(first - 2)).map(|at| at + delimiter.len()),
    };
    start.map_or("", |start| {
        &text[start..cuts.nth(index(count.saturating_sub(1))).unwrap_or(text.len())]
    })
}

fn store(a: &Call, out: &mut eval::Text) -> Outcome<()> {
    let (text, delimiter, new) = (a.text(0), split(a.text(1), 1).0, a.text(4));
    let (start, count) = (a.int(2).max(1), a.int(3));
    let count_in = |text| places(text, delimiter, false).count() as i64 + 1;
    if start > 1 {
        out.push(fields(text, delimiter, 1, start - 1));
        out.repeat(delimiter, (start - count_in(text)).max(1))?;
    }
    out.push(if count > 0 { fields(new, delimiter, 1, count) } else { new });
    out.repeat(delimiter, count.saturating_sub(count_in(new)))?;
    let next = start.saturating_add(count.saturating_abs());
    if next <= count_in(text) && !text.is_empty() {
        out.push(delimiter);
        out.push(fields(text, delimiter, next, i64::MAX));
    }
    Ok(())
}

fn fold(a: &Call, out: &mut eval::Text) -> Outcome<()> {
    let width = a.int(1);
    for (at, field) in a.text(0).split(FIELD_MARK).enumerate().take_while(|_| width > 0) {
        let mut rest = field;
        out.push(if at > 0 { FIELD_MARK } else { "" });
        while let (reach, _) = split(rest, width.saturating_add(1))
            && length(reach) > width
        {
            let (piece, after) = match reach.rfind(' ').filter(|blank| *blank > 0) {
                Some(blank) => (&rest[..blank], &rest[blank + 1..]),
                None => split(rest, width),
            };
            out.push(piece);
            out.push(if after.is_empty() { "" } else { FIELD_MARK });
            rest = after;
        }
        out.push(rest);
    }
    Ok(())
}
