//! The EBCDIC code pages, which `encoding_rs` lacks.

/// A byte of code page 37. Both of its line ends, 0x15 and 0x25, are line feeds.
fn us(byte: u8) -> char {
    if byte == 0x15 { '\n' } else { restage_data::ebcdic::decode(byte) }
}

/// A page's number, that of its twin with the euro sign, and the characters that it has in place
/// of those of page 37.
const PAGES: [(u32, Option<u32>, &str, &str); 10] = [
    (37, Some(1140), "", ""),
    (273, Some(1141), "ä¢|ß!¬Ä¦@~^§[]{ö}ü\\ÖÜ", "{Ä!~Ü^[ö§ß¢@¬|ä¦ü}Ö\\]"),
    (277, Some(1142), "å¢|!$¬Å¦ø#@ØæÆ¤~^[]{}ü", "}#!¤Å^$ø¦ÆØ@{[]ü¢¬|æå~"),
    (278, Some(1143), "äå¢|é!$¬ÄÅ¦É`#@¤~^§[]{ö}ü\\Ö", "{}§!`¤Å^#$ö\\éÄÖ]ü¢[¬|ä¦å~É@"),
    (280, Some(1144), "àç¢|éèì!¬¦`#@°~^£§[]{ò}ù\\", "{\\°!]}~é^òù£§[ì¢#@¬|à¦è`ç"),
    (284, Some(1145), "ñ¢!Ñ¦#~^[]¨", "¦[]#ñÑ¨¢^!~"),
    (285, Some(1146), "¢$~^£[¯", "$£¯¢[^~"),
    (297, Some(1147), "àç¢|éè!¬¦`#@°µ~^£§[]¨{}ù\\", "@\\°!{}§^ùµ£à[`¨¢#]¬|~éè¦ç"),
    (500, Some(1148), "¢|!¬^[]", "[!]^¢¬|"),
    (1047, None, "¬Ý^[]¨", "^[¬Ý¨]"),
];

/// The character of each byte in the page with this number.
pub fn characters(number: u32) -> Option<Vec<char>> {
    let (_, euro, theirs, ours) =
        PAGES.iter().find(|(plain, euro, ..)| *plain == number || *euro == Some(number))?;
    let euro = (*euro == Some(number)).then_some(('¤', '€'));
    let replace = |character: char, pair: Option<(char, char)>| match pair {
        Some((from, to)) if from == character => to,
        _ => character,
    };
    let national = |character| {
        replace(character, theirs.chars().zip(ours.chars()).find(|pair| pair.0 == character))
    };
    Some((0..=u8::MAX).map(us).map(|character| replace(national(character), euro)).collect())
}
