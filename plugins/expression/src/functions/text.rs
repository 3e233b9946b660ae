//! Measuring, cutting, trimming and changing the case of texts. Positions count characters.

use restage_data::{DataType, Values, quoted};

use super::Body::{Int, Test, Text};
use super::{Function, define, kernels};
use crate::eval::{self, Call, Outcome, Vector};

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    define("Len(s text) integer",
        "The number of characters. Example: Len('Zoë') gives 3",
        Int(|a| Ok(length(a.text(0))))).kernel(lengths),
    define("SizeOf|RawLength(s bytes) integer",
        "The number of bytes. Example: SizeOf('Zoë') gives 4",
        Int(|a| Ok(a.bytes(0).len() as i64))),
    define("LenDP(s text, map text?) integer",
        "The width on a terminal. Example: LenDP('東京') gives 4",
        Int(|a| Ok(unicode_width::UnicodeWidthStr::width(a.text(0)) as i64))),
    define("Left|StringNumCopy(s text, n integer) text",
        "The first `n` characters. Example: Left('harbour', 3) gives har",
        Text(|a, out| out.give(split(a.text(0), a.int(1)).0))),
    define("Right(s text, n integer) text",
        "The last `n` characters; also `s[n]`. Example: Right('harbour', 3) gives our",
        Text(|a, out| out.give(right(a.text(0), a.int(1))))),
    define("Substrings1(s text, start integer, length integer) text",
        "A part, counted from 1; also `s[start, length]`. Example: Substrings1('harbour', 4, 2) gives bo",
        Text(|a, out| out.give(slice(a.text(0), a.int(1).saturating_sub(1), a.int(2))))),
    define("Substrings(s text, start integer, length integer) text",
        "The same, counted from 0. Example: Substrings('harbour', 4, 9) gives our",
        Text(|a, out| out.give(slice(a.text(0), a.int(1), a.int(2))))),
    define("Cats(a text, b text) text",
        "The same as `a : b`. Example: Cats('sea', 'side') gives seaside",
        Text(|a, out| out.give(a.text(0)).and_then(|()| out.give(a.text(1))))).kernel(kernels::concatenate),
    define("StringNumConcatenate(a text, b text, n integer) text",
        "`a`, and the first `n` characters of `b`. Example: StringNumConcatenate('sea', 'side', 1) gives seas",
        Text(|a, out| out.give(a.text(0)).and_then(|()| out.give(split(a.text(1), a.int(2)).0)))),
    define("UpCase(s text) text",
        "In capitals. Example: UpCase('Zoë') gives ZOË",
        Text(|a, out| match a.text(0) {
            text if text.is_ascii() => out.give_ascii(text.bytes().map(|byte| byte.to_ascii_uppercase())),
            text => out.give_chars(text.chars().flat_map(upper)),
        }))
        .kernel(|s, _| kernels::map_ascii::<64>(&s[0], |byte| byte.to_ascii_uppercase())),
    define("DownCase(s text) text",
        "In small letters. Example: DownCase('ZOË') gives zoë",
        Text(|a, out| match a.text(0) {
            text if text.is_ascii() => out.give_ascii(text.bytes().map(|byte| byte.to_ascii_lowercase())),
            text => out.give(&text.to_lowercase()),
        }))
        .kernel(|s, _| kernels::map_ascii::<64>(&s[0], |byte| byte.to_ascii_lowercase())),
    define("Reverse(s text) text",
        "Back to front. Example: Reverse('stop') gives pots",
        Text(|a, out| match a.text(0) {
            text if text.is_ascii() => out.give_ascii(text.bytes().rev()),
            text => out.give_chars(text.chars().rev()),
        })),
    define("Trim(s text, character text?, option text?) text",
        "Strips blanks and tabs, or `character`, from both ends, and makes each inner run one. Options: `A` all, `B` both ends, \
         `L` leading, `T` trailing, `R` the default; and for blanks and tabs `D` the default, `E` trailing, `F` leading. \
         Example: Trim('  a   b ') : Trim('00120', '0', 'L') gives a b120",
        Text(trim)),
    define("TrimF(s text) text",
        "Strips blanks and tabs from the front. Example: TrimF('  a ') : '.' gives a .",
        Text(|a, out| out.give(a.text(0).trim_start_matches(is_blank)))),
    define("TrimB(s text) text",
        "Strips them from the back. Example: TrimB('a  ') : '.' gives a.",
        Text(|a, out| out.give(a.text(0).trim_end_matches(is_blank)))),
    define("TrimLeadingTrailing(s text) text",
        "Strips them from both ends, and nowhere else. Example: Len(TrimLeadingTrailing(' a  b ')) gives 4",
        Text(|a, out| out.give(a.text(0).trim_matches(is_blank)))),
    define("CompactWhiteSpace(s text) text",
        "Makes each run of white space one blank. Example: CompactWhiteSpace('a' : Char(10) : '  b') gives a b",
        Text(|a, out| squeeze(a.text(0), char::is_whitespace, " ", out))),
    define("StripWhiteSpace(s text) text",
        "Removes all white space. Example: StripWhiteSpace(' 12 34 ') gives 1234",
        Text(|a, out| squeeze(a.text(0), char::is_whitespace, "", out))),
    define("RmUnprint(s text) text",
        "Removes control characters. Example: RmUnprint('a' : Char(7) : 'b') gives ab",
        Text(|a, out| squeeze(a.text(0), char::is_control, "", out))),
    define("PadString(s text, pad text, n integer) text",
        "Appends the first character of `pad`, `n` times. Example: PadString('7', '0', 3) gives 7000",
        Text(|a, out| out.give(a.text(0)).and_then(|()| out.repeat(split(a.text(1), 1).0, a.int(2))))),
    define("Space(n integer) text",
        "`n` blanks. Example: 'a' : Space(1) : 'b' gives a b",
        Text(|a, out| out.repeat(" ", a.int(0)))),
    define("Str(s text, n integer) text",
        "`s`, `n` times. Example: Str('ab', 3) gives ababab",
        Text(|a, out| out.repeat(a.text(0), a.int(1)))),
    define("DQuote(s text) text", "In double quotes. Example: DQuote('a') gives \"a\"", Text(|a, out| enclose(a, "\"", out))),
    define("SQuote(s text) text", "In single quotes. Example: SQuote('a') gives 'a'", Text(|a, out| enclose(a, "'", out))),
    define("DQuoteEscape(s text) text",
        "Puts a backslash before each double quote. Example: DQuoteEscape('5\" disk') gives 5\\\" disk",
        Text(|a, out| out.give(&a.text(0).replace('"', "\\\"")))),
    define("SQuoteEscape(s text) text",
        "The same for single quotes. Example: SQuoteEscape(\"d'Arc\") gives d\\'Arc",
        Text(|a, out| out.give(&a.text(0).replace('\'', "\\'")))),
    define("Alpha(s text) test",
        "Whether it has letters, and nothing else. Example: Alpha('Zoë') gives 1",
        Test(|a| Ok(consists_of(a.text(0), char::is_alphabetic)))),
    define("AlNum(s text) test",
        "Whether it has letters or digits, and nothing else. Example: AlNum('B 52') gives 0",
        Test(|a| Ok(consists_of(a.text(0), char::is_alphanumeric)))),
];

pub fn length(text: &str) -> i64 {
    (if text.is_ascii() { text.len() } else { text.chars().count() }) as i64
}

/// After `count` characters, or at the nearest end.
#[inline]
pub fn split(text: &str, count: i64) -> (&str, &str) {
    let count = count.clamp(0, text.len() as i64) as usize;
    if text.as_bytes()[..count].is_ascii() {
        return text.split_at(count);
    }
    text.split_at(text.char_indices().nth(count).map_or(text.len(), |(at, _)| at))
}

pub fn right(text: &str, count: i64) -> &str {
    let count = count.clamp(0, text.len() as i64) as usize;
    if text.as_bytes()[text.len() - count..].is_ascii() {
        return &text[text.len() - count..];
    }
    &text[text.char_indices().nth_back(count - 1).map_or(0, |(at, _)| at)..]
}

fn slice(text: &str, skipped: i64, count: i64) -> &str {
    split(split(text, skipped).1, count).0
}

/// `ß` stays, as two letters in its place could overflow a column that held the one.
fn upper(character: char) -> Option<char> {
    let mut capitals = character.to_uppercase();
    if capitals.len() == 1 { capitals.next() } else { Some(character) }
}

fn lengths(texts: &[Vector], _: DataType) -> Option<Values> {
    let offsets = &kernels::ascii(&texts[0])?.offsets;
    Some(Values::Int(
        offsets.iter().zip(&offsets[1..]).map(|(start, end)| (end - start).into()).collect(),
    ))
}

fn consists_of(text: &str, class: fn(char) -> bool) -> bool {
    !text.is_empty() && text.chars().all(class)
}

fn enclose(a: &Call, quote: &str, out: &mut eval::Text) -> Outcome<()> {
    [quote, a.text(0), quote].into_iter().try_for_each(|part| out.give(part))
}

fn is_blank(character: char) -> bool {
    character == ' ' || character == '\t'
}

/// Puts `one` in place of each run of a class of characters.
#[inline(always)]
fn squeeze(
    text: &str,
    class: impl Fn(char) -> bool,
    one: &str,
    out: &mut eval::Text,
) -> Outcome<()> {
    let (mut kept_from, mut in_run) = (0, false);
    for (at, character) in text.char_indices() {
        let is_member = class(character);
        // A run that is already `one` is copied with its neighbours.
        if is_member && (in_run || one.as_bytes() != [character as u8] || !character.is_ascii()) {
            out.push(&text[kept_from..at]);
            out.push(if in_run { "" } else { one });
            kept_from = at + character.len_utf8();
        }
        in_run = is_member;
    }
    out.give(&text[kept_from..])
}

fn trim(a: &Call, out: &mut eval::Text) -> Outcome<()> {
    let text = a.text(0);
    let option = if a.count() > 2 { *a.prepared(2, trim_option)? } else { b'R' };
    let given = if a.count() > 1 && !b"DEF".contains(&option) { split(a.text(1), 1).0 } else { "" };
    match given.chars().next() {
        Some(character) => trim_class(text, |c| c == character, given, option, out),
        None => trim_class(text, is_blank, " ", option, out),
    }
}

fn trim_class(
    text: &str,
    class: impl Fn(char) -> bool + Copy,
    one: &str,
    option: u8,
    out: &mut eval::Text,
) -> Outcome<()> {
    match option {
        b'A' => squeeze(text, class, "", out),
        b'B' => out.give(text.trim_matches(class)),
        b'L' | b'F' => out.give(text.trim_start_matches(class)),
        b'T' | b'E' => out.give(text.trim_end_matches(class)),
        _ => squeeze(text.trim_matches(class), class, one, out),
    }
}

fn trim_option(option: &str) -> Result<u8, String> {
    match option.to_ascii_uppercase().as_bytes() {
        [letter] if b"ABLTRDEF".contains(letter) => Ok(*letter),
        _ => {
            Err(format!("{} is not one of Trim's options: A, B, L, T, R, D, E, F", quoted(option)))
        }
    }
}
