//! Finding, replacing and comparing within texts.

use std::cmp::Ordering;

use regex::Regex;
use restage_data::{DataType, Values, quoted};

use super::Body::{Int, Test, Text};
use super::text::{length, split};
use super::{Function, define, kernels, patterns};
use crate::eval::{self, Call, Outcome, Stop, Vector};

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    define("Contains(s text, part text) test",
        "Whether `part` is in `s`. Example: Contains('harbour', 'bo') gives 1",
        Test(|a| Ok(a.text(1).is_empty() || places(a.text(0), a.text(1), true).next().is_some()))),
    define("StartsWith(s text, part text) test",
        "Whether `s` starts with it. Example: StartsWith('harbour', 'bo') gives 0",
        Test(|a| Ok(a.text(0).starts_with(a.text(1))))),
    define("EndsWith(s text, part text) test",
        "Whether `s` ends with it. Example: EndsWith('harbour', 'our') gives 1",
        Test(|a| Ok(a.text(0).ends_with(a.text(1))))),
    define("Index|IndexOfSubstring1|OffsetOfSubstring1(s text, part text, n integer = 1) integer",
        "Where occurrence `n` starts, from 1; or 0. Example: Index('banana', 'an', 2) gives 4",
        Int(index)),
    define("IndexOfSubstring|OffsetOfSubstring(s text, part text, n integer = 1) integer",
        "The same from 0; or -1. Example: IndexOfSubstring('banana', 'x', 1) gives -1",
        Int(|a| Ok(index(a)? - 1))),
    define("Count(s text, part text, apart test = 0) integer",
        "The occurrences, overlapping ones too unless `apart`. Example: Count('banana', 'ana') gives 2",
        Int(|a| Ok(match a.text(1) {
            "" => length(a.text(0)),
            part => places(a.text(0), part, a.int(2) == 0).count() as i64,
        }))),
    define("Change|FindReplace(s text, old text, new text, count integer = 0, begin integer = 1) text",
        "Replaces `count` occurrences, or all for 0, from occurrence `begin`. Example: Change('a-b-c', '-', '+', 1, 2) gives a-b+c",
        Text(|a, out| replace(a, a.int(4), a.int(3), out))),
    define("Ereplace|EEReplace|EEEReplace(s text, old text, new text, count integer = 0, begin integer = 1) text",
        "The same, but an empty `old` puts `new` in front. Example: Ereplace('b', '', 'a') gives ab",
        Text(|a, out| {
            out.push(if a.text(1).is_empty() { a.text(2) } else { "" });
            replace(a, a.int(4), a.int(3), out)
        })),
    define("SubstituteString(s text, old text, new text, n integer = 0, from_right test = 0, unused any?) text",
        "Replaces occurrence `n`, or all for 0. Example: SubstituteString('a-b-c', '-', '+', 1, 1) gives a-b+c",
        Text(|a, out| match (a.int(3), a.int(4)) {
            (..=0, _) => replace(a, 1, 0, out),
            (n, 0) => replace(a, n, 1, out),
            (n, _) => match places(a.text(0), a.text(1), false).count() as i64 - n + 1 {
                ..=0 => out.give(a.text(0)),
                begin => replace(a, begin, 1, out),
            },
        })),
    define("Convert(from text, to text, s text) text",
        "Turns each character of `from` into its partner in `to`, or removes it if there is none. \
         Example: Convert(',.', '.', '1.234,50') gives 1234.50",
        Text(convert)).kernel(convert_ascii),
    define("Exchange(s text, old text, new text) text",
        "Replaces one character by another, both given in hexadecimal. `FF` as `new` removes it. Example: Exchange('a b', '20', '5F') gives a_b",
        Text(|a, out| {
            let (old, new) = (*a.prepared(1, coded)?, *a.prepared(2, coded)?);
            let new = Some(new).filter(|new| *new != '\u{ff}');
            out.give_chars(a.text(0).chars().filter_map(|c| if c == old { new } else { Some(c) }))
        })),
    define("Compare|StrCmp|StringCompare(a text, b text, justified text = 'L') integer",
        "-1, 0 or 1, by character codes. With `R`, runs of digits compare as numbers. Example: Compare('v9', 'v10', 'R') gives -1",
        Int(|a| {
            let naturally = *a.prepared(2, justification)?;
            Ok((if naturally { natural_order(a.text(0), a.text(1)) } else { a.text(0).cmp(a.text(1)) }) as i64)
        })),
    define("CompareNoCase(a text, b text) integer",
        "The same, ignoring case. Example: CompareNoCase('Zoë', 'ZOË') gives 0",
        Int(|a| Ok(caseless_order(a.text(0), a.text(1))))),
    define("CompareNum(a text, b text, n integer) integer",
        "Compares the first `n` characters. Example: CompareNum('seal', 'seat', 3) gives 0",
        Int(|a| Ok(split(a.text(0), a.int(2)).0.cmp(split(a.text(1), a.int(2)).0) as i64))),
    define("CompareNumNoCase(a text, b text, n integer) integer",
        "The same, ignoring case. Example: CompareNumNoCase('SEAL', 'seat', 4) gives -1",
        Int(|a| Ok(caseless_order(split(a.text(0), a.int(2)).0, split(a.text(1), a.int(2)).0)))),
    define("RegexMatch(s text, regex text) test",
        "Whether the regular expression matches all of `s`. Example: RegexMatch('AB12x', '[A-Z]+\\d+') gives 0",
        Test(|a| {
            let whole = |text: &str| regex(text).and_then(|_| regex(&format!("^(?:{text})$")));
            Ok(a.prepared(1, whole)?.is_match(a.text(0)))
        })),
    define("RegexSearch(s text, regex text) integer",
        "Where its first match starts, from 0; or -1. Example: RegexSearch('AB12', '\\d') gives 2",
        Int(|a| Ok(a.prepared(1, regex)?.find(a.text(0)).map_or(-1, |found| length(&a.text(0)[..found.start()]))))),
    define("RegexReplace(s text, regex text, new text) text",
        "Replaces every match. In `new`, `$1` or `\\1` is a group and `$&` the match. \
         Example: RegexReplace('Lee, Ann', '(\\w+), (\\w+)', '$2 $1') gives Ann Lee",
        Text(regex_replace)),
    define("MatchField(s text, pattern text, n integer) text",
        "What part `n` of a [pattern](expressions.md#patterns) takes, if the pattern covers `s`. Example: MatchField('AB123', '0A0N', 2) gives 123",
        Text(patterns::match_field)),
];

/// The byte offsets at which a part occurs. An empty one occurs nowhere.
#[inline]
pub fn places<'a>(
    text: &'a str,
    part: &'a str,
    overlapping: bool,
) -> impl Iterator<Item = usize> + 'a {
    let (text, part, mut from) = (text.as_bytes(), part.as_bytes(), 0);
    std::iter::from_fn(move || {
        let at = from + find(text.get(from..)?, part)?;
        from = at + if overlapping { 1 } else { part.len() };
        Some(at)
    })
}

/// Setting up a proper search costs more than it saves, in the short texts that columns mostly hold.
#[inline]
fn find(text: &[u8], part: &[u8]) -> Option<usize> {
    match *part {
        [] => None,
        [byte] => memchr::memchr(byte, text),
        [first, .., last] if text.len() < 256 => memchr::memchr_iter(first, text).find(|at| {
            text.get(at + part.len() - 1) == Some(&last) && text[*at..].starts_with(part)
        }),
        _ => memchr::memmem::find(text, part),
    }
}

fn index(a: &Call) -> Outcome<i64> {
    let skipped = usize::try_from(a.int(2).saturating_sub(1)).ok();
    let found = skipped.and_then(|skipped| places(a.text(0), a.text(1), true).nth(skipped));
    Ok(found.map_or(0, |at| length(&a.text(0)[..at]) + 1))
}

fn replace(a: &Call, begin: i64, count: i64, out: &mut eval::Text) -> Outcome<()> {
    let (text, old, mut kept_from) = (a.text(0), a.text(1), 0);
    let most = if count < 1 { usize::MAX } else { eval::index(count) };
    for at in places(text, old, false).skip(eval::index(begin.saturating_sub(1))).take(most) {
        out.push(&text[kept_from..at]);
        out.push(a.text(2));
        kept_from = at + old.len();
    }
    out.give(&text[kept_from..])
}

fn convert(a: &Call, out: &mut eval::Text) -> Outcome<()> {
    // For each character of `from`, its position there.
    type Places = ([Option<usize>; 128], std::collections::BTreeMap<char, usize>);
    let from = a.prepared(0, |from| {
        let mut places: Places = ([None; 128], Default::default());
        for (at, character) in from.chars().enumerate() {
            match places.0.get_mut(character as usize) {
                Some(place) => place.get_or_insert(at),
                None => places.1.entry(character).or_insert(at),
            };
        }
        Ok(places)
    })?;
    let to: std::rc::Rc<Vec<char>> = a.prepared(1, |to| Ok(to.chars().collect()))?;
    out.give_chars(a.text(2).chars().filter_map(|character| {
        let place = from
            .0
            .get(character as usize)
            .copied()
            .unwrap_or_else(|| from.1.get(&character).copied());
        place.map_or(Some(character), |at| to.get(at).copied())
    }))
}

/// Where each character has a partner, a text keeps its length.
fn convert_ascii(arguments: &[Vector], _: DataType) -> Option<Values> {
    let list = |at: usize| {
        Some(&kernels::ascii(&arguments[at]).filter(|_| arguments[at].is_constant)?.bytes)
    };
    let (from, to) = list(0).zip(list(1)).filter(|(from, to)| from.len() <= to.len())?;
    let mut table: [u8; 256] = std::array::from_fn(|byte| byte as u8);
    from.iter().zip(to).rev().for_each(|(from, to)| table[usize::from(*from)] = *to);
    kernels::map_ascii::<8>(&arguments[2], |byte| table[usize::from(byte)])
}

fn coded(hexadecimal: &str) -> Result<char, String> {
    let character = u32::from_str_radix(hexadecimal, 16).ok().and_then(char::from_u32);
    character
        .ok_or_else(|| format!("{} is not a character's code in hexadecimal", quoted(hexadecimal)))
}

fn justification(letter: &str) -> Result<bool, String> {
    match letter {
        "L" | "l" => Ok(false),
        "R" | "r" => Ok(true),
        _ => Err(format!("{} is neither L nor R", quoted(letter))),
    }
}

fn caseless_order(a: &str, b: &str) -> i64 {
    a.chars().flat_map(char::to_lowercase).cmp(b.chars().flat_map(char::to_lowercase)) as i64
}

fn natural_order(a: &str, b: &str) -> Ordering {
    /// A run of digits, by its value; or another byte.
    fn pieces(text: &str) -> impl Iterator<Item = (u8, usize, &[u8])> {
        text.as_bytes().chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit()).map(|run| {
            let figures = &run[run.iter().take_while(|byte| **byte == b'0').count()..];
            (if run[0].is_ascii_digit() { b'0' } else { run[0] }, figures.len(), figures)
        })
    }
    pieces(a).cmp(pieces(b))
}

fn regex(text: &str) -> Result<Regex, String> {
    Regex::new(text).map_err(|error| {
        let error = error.to_string();
        let why = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
        format!("{} is not a regular expression: {why}", quoted(text))
    })
}

/// Literal text, and then the number of a group.
type Replacement = Vec<(String, Option<usize>)>;

fn replacement(text: &str) -> Result<Replacement, String> {
    let (mut pieces, mut literal) = (Vec::new(), String::new());
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        let is_mark = character == '$' || character == '\\';
        let names_group = |next: &char| next.is_ascii_digit() || *next == '&';
        match characters.next_if(|next| is_mark && (names_group(next) || *next == character)) {
            Some(next) if names_group(&next) => {
                pieces.push((
                    std::mem::take(&mut literal),
                    Some(next.to_digit(10).unwrap_or(0) as usize),
                ));
            }
            _ => literal.push(character),
        }
    }
    pieces.push((literal, None));
    Ok(pieces)
}

fn regex_replace(a: &Call, out: &mut eval::Text) -> Outcome<()> {
    let (regex, pieces) = (a.prepared(1, regex)?, a.prepared(2, replacement)?);
    if pieces.iter().any(|(_, group)| *group >= Some(regex.captures_len())) {
        return Err(Stop::Misuse(
            2,
            format!("{} names a group that there is not", quoted(a.text(2))),
        ));
    }
    let (text, mut kept_from) = (a.text(0), 0);
    let mut groups = (pieces.len() > 1).then(|| regex.capture_locations());
    for found in regex.find_iter(text) {
        out.push(&text[kept_from..found.start()]);
        groups
            .iter_mut()
            .for_each(|groups| _ = regex.captures_read_at(groups, text, found.start()));
        for (literal, group) in pieces.iter() {
            out.push(literal);
            let span = groups.as_ref().zip(*group).and_then(|(groups, group)| groups.get(group));
            out.push(span.map_or("", |(start, end)| &text[start..end]));
        }
        kept_from = found.end();
    }
    out.give(&text[kept_from..])
}
