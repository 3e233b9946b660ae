//! The EBCDIC code pages, which `encoding_rs` lacks.

/// Code page 37, sixteen bytes a line. Both of its line ends, 0x15 and 0x25, are line feeds.
const US: [&str; 16] = [
    "\x00\x01\x02\x03\u{9c}\x09\u{86}\x7f\u{97}\u{8d}\u{8e}\x0b\x0c\x0d\x0e\x0f",
    "\x10\x11\x12\x13\u{9d}\x0a\x08\u{87}\x18\x19\u{92}\u{8f}\x1c\x1d\x1e\x1f",
    "\u{80}\u{81}\u{82}\u{83}\u{84}\x0a\x17\x1b\u{88}\u{89}\u{8a}\u{8b}\u{8c}\x05\x06\x07",
    "\u{90}\u{91}\x16\u{93}\u{94}\u{95}\u{96}\x04\u{98}\u{99}\u{9a}\u{9b}\x14\x15\u{9e}\x1a",
    " \u{a0}âäàáãåçñ¢.<(+|",
    "&éêëèíîïìß!$*);¬",
    "-/ÂÄÀÁÃÅÇÑ¦,%_>?",
    "øÉÊËÈÍÎÏÌ`:#@'=\"",
    "Øabcdefghi«»ðýþ±",
    "°jklmnopqrªºæ¸Æ¤",
    "µ~stuvwxyz¡¿ÐÝÞ®",
    "^£¥·©§¶¼½¾[]¯¨´×",
    "{ABCDEFGHI\u{ad}ôöòóõ",
    "}JKLMNOPQR¹ûüùúÿ",
    "\\÷STUVWXYZ²ÔÖÒÓÕ",
    "0123456789³ÛÜÙÚ\u{9f}",
];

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
    Some(US.concat().chars().map(|character| replace(national(character), euro)).collect())
}
