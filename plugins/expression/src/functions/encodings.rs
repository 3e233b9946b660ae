//! Character codes, bytes, encodings, digests and masks.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use md5::{Digest, Md5};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use restage_data::{Value, ebcdic};

use super::Body::{self, Int, Test, Text};
use super::numbers::word;
use super::text::{length, split};
use super::{Function, define};
use crate::eval::{self, Call, Outcome, Stop, index};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    define("Char|UniChar(code integer, allow_8_bits any?) text",
        "The character with that Unicode number. Example: Char(235) gives ë",
        Text(|a, out| out.give_chars([character(a.int(0))?]))),
    define("Seq|UniSeq(s text) integer",
        "The Unicode number of the first character, or 0. Example: Seq('ë') gives 235",
        Int(|a| Ok(code(a.text(0))))),
    define("SeqAt(s text, position integer) integer",
        "The same for a position from 0. Example: SeqAt('ABC', 2) gives 67",
        Int(|a| Ok(if a.int(1) < 0 { 0 } else { code(split(a.text(0), a.int(1)).1) }))),
    define("StringToRaw(s bytes) varbinary",
        "Its bytes in UTF-8. Example: StringToRaw('ë') gives \\xc3ab",
        Body::Value(|a| Ok(Value::Bytes(a.bytes(0).into())))),
    define("RawToString(raw bytes) text",
        "The reverse. Example: RawToString(StringToRaw('ë')) gives ë",
        Text(|a, out| out.give(utf8(a.bytes(0))?))),
    define("RawNumAt(raw bytes, position integer) integer",
        "The byte at a position from 0, or 0. Example: RawNumAt(StringToRaw('ë'), 1) gives 171",
        Int(|a| Ok(a.bytes(0).get(index(a.int(1))).filter(|_| a.int(1) >= 0).map_or(0, |byte| (*byte).into())))),
    define("Ebcdic(s text) varbinary",
        "Its bytes in EBCDIC code page 037. Example: Ebcdic('A1') gives \\xc1f1",
        Body::Value(|a| {
            let bytes: Option<Vec<u8>> = a.text(0).chars().map(ebcdic::encode).collect();
            Ok(Value::Bytes(bytes.ok_or(Stop::Because("has a character that EBCDIC lacks"))?.into()))
        })),
    define("Ascii(raw bytes) text",
        "The reverse. In a text, each character stands for a byte. Example: Ascii(Char(193)) gives A",
        Text(|a, out| {
            if !a.ty(0).is_text() {
                return out.give_chars(a.bytes(0).iter().map(|byte| ebcdic::decode(*byte)));
            }
            let bytes = a.text(0).chars().map(|c| u8::try_from(c).map_err(|_| Stop::Because("has a character that is no byte")));
            bytes.into_iter().try_for_each(|byte| out.give_chars([ebcdic::decode(byte?)]))
        })),
    define("Dtx(n number, width integer = 0) text",
        "In hexadecimal, with zeros up to the width. Example: Dtx(255, 4) gives 00FF",
        Text(|a, out| {
            let figures = format!("{:X}", word(a, 0)?);
            out.repeat("0", a.int(1).saturating_sub(figures.len() as i64)).and_then(|()| out.give(&figures))
        })),
    define("Xtd(hex text) bigint",
        "The reverse. Example: Xtd('ff') gives 255",
        Int(|a| i64::from_str_radix(a.text(0).trim(), 16).map_err(|_| Stop::Because("needs a hexadecimal number below 2^63")))),
    define("StringToBase64(s bytes) text",
        "In Base64. Example: StringToBase64('Zoë') gives Wm/Dqw==",
        Text(|a, out| out.give(&STANDARD.encode(a.bytes(0))))),
    define("Base64ToString(s text) text",
        "The reverse. Example: Base64ToString('Wm/Dqw') gives Zoë",
        Text(|a, out| out.give(utf8(&STANDARD_NO_PAD.decode(a.text(0).trim_end_matches('=')).map_err(|_| Stop::Because("needs Base64"))?)?))),
    define("IsBase64(s text) test",
        "Whether it is Base64, with its padding. Example: IsBase64('Wm/Dqw=') gives 0",
        Test(|a| Ok(STANDARD.decode(a.bytes(0)).is_ok()))),
    define("UrlEncode(s text) text",
        "Percent-encodes all but ASCII letters, digits and `-._~`. Example: UrlEncode('a b/ë') gives a%20b%2F%C3%AB",
        Text(|a, out| utf8_percent_encode(a.text(0), ESCAPED).try_for_each(|part| out.give(part)))),
    define("UrlDecode(s text) text",
        "The reverse. A `+` stays. Example: UrlDecode('a%20b+c') gives a b+c",
        Text(|a, out| out.give(utf8(&std::borrow::Cow::from(percent_decode_str(a.text(0))))?))),
    define("MD5|StringToMD5(s bytes) text",
        "The MD5 digest, in hexadecimal. Example: MD5('') gives d41d8cd98f00b204e9800998ecf8427e",
        Text(|a, out| {
            let figures = Md5::digest(a.bytes(0)).0.map(|byte| [byte >> 4, byte & 15].map(|figure| b"0123456789abcdef"[usize::from(figure)]));
            out.give_ascii(figures.as_flattened().iter().copied())
        })),
    define("CRC32|ChecksumCRC32(s bytes) bigint",
        "The check value that gzip uses. Example: CRC32('123456789') gives 3421780262",
        Int(|a| Ok(crc32fast::hash(a.bytes(0)).into()))),
    define("Soundex(s text) text",
        "A letter and three digits, the same for English names that sound alike. Example: Soundex('Ashcraft') gives A261",
        Text(soundex)),
    define("MaskData|MaskDataWithChar(s text, mask any = 'X') text",
        "Hides every character. `mask` is a character, or its number. Example: MaskData('AB-12', 42) gives *****",
        Text(|a, out| mask(a, 0, 0, false, out))),
    define("MaskDataKeepFirst|MaskDataKeepFirstWithChar|MaskDataWithCharKeepFirst(s text, n integer, mask any = 'X') text",
        "Hides all but the first `n`. Example: MaskDataKeepFirst('AB-12', 1) gives AXXXX",
        Text(|a, out| mask(a, a.int(1), 0, false, out))),
    define("MaskDataKeepLast|MaskDataKeepLastWithChar|MaskDataWithCharKeepLast(s text, n integer, mask any = 'X') text",
        "Hides all but the last `n`. Example: MaskDataKeepLast('AB-12', 2, '#') gives ###12",
        Text(|a, out| mask(a, 0, a.int(1), false, out))),
    define("MaskDataFormat|MaskDataFormatWithChar(s text, mask any = 'X') text",
        "Hides only letters and digits. Example: MaskDataFormat('AB-12') gives XX-XX",
        Text(|a, out| mask(a, 0, 0, true, out))),
    define("MaskDataFormatKeepFirst|MaskDataFormatKeepFirstWithChar(s text, n integer, mask any = 'X') text",
        "The same, after the first `n` characters. Example: MaskDataFormatKeepFirst('AB-12', 1) gives AX-XX",
        Text(|a, out| mask(a, a.int(1), 0, true, out))),
    define("MaskDataFormatKeepLast|MaskDataFormatKeepLastWithChar(s text, n integer, mask any = 'X') text",
        "The same, before the last `n`. Example: MaskDataFormatKeepLast('AB-12', 1) gives XX-X2",
        Text(|a, out| mask(a, 0, a.int(1), true, out))),
];

fn character(code: i64) -> Outcome<char> {
    u32::try_from(code)
        .ok()
        .and_then(char::from_u32)
        .ok_or(Stop::Because("needs a character's number"))
}

fn code(text: &str) -> i64 {
    text.chars().next().map_or(0, |first| u32::from(first).into())
}

fn utf8(bytes: &[u8]) -> Outcome<&str> {
    str::from_utf8(bytes).map_err(|_| Stop::Because("gives bytes that are not UTF-8"))
}

fn soundex(a: &Call, out: &mut eval::Text) -> Outcome<()> {
    // For A to Z. A vowel parts two letters of one sound, but H and W do not.
    const SOUNDS: &[u8; 26] = b"0123012-02245501262301-202";
    let sound = |letter: u8| SOUNDS[usize::from(letter - b'A')];
    let mut letters =
        a.text(0).bytes().filter(u8::is_ascii_alphabetic).map(|b| b.to_ascii_uppercase());
    let Some(first) = letters.next() else { return Ok(()) };
    let mut before = sound(first);
    let sounds = letters.map(sound).filter(|sound| *sound != b'-');
    let heard =
        sounds.filter(|sound| std::mem::replace(&mut before, *sound) != *sound && *sound != b'0');
    out.give_chars([first].into_iter().chain(heard).chain([b'0'; 3]).take(4).map(char::from))
}

fn mask(a: &Call, first: i64, last: i64, keep_layout: bool, out: &mut eval::Text) -> Outcome<()> {
    let mask = match a.value(a.count() - 1) {
        Value::Int(code) => character(code)?,
        Value::Text(text) if length(&text) == 1 => character(code(&text))?,
        _ => {
            return Err(Stop::Misuse(
                a.count() - 1,
                "a mask is one character, or its number".into(),
            ));
        }
    };
    let hidden = first..length(a.text(0)).saturating_sub(last);
    let hides = |at, c: char| hidden.contains(&at) && (!keep_layout || c.is_alphanumeric());
    out.give_chars((0..).zip(a.text(0).chars()).map(|(at, c)| if hides(at, c) { mask } else { c }))
}
