//! Cuts the usual object, which has no escapes and nothing nested, sooner than a JSON parser.

use restage_delimited::seek;

use super::read::Members;

/// Adds the members of a flat object. Nothing, if the line is anything else.
pub fn members<'a>(line: &'a str, members: &mut Members<'a>) -> Option<()> {
    let bytes = line.as_bytes();
    if seek(bytes, 0, [b'\\']) < bytes.len() || has_controls(bytes) || bytes.first() != Some(&b'{')
    {
        return None;
    }
    let after = |at: usize, mark: u8| {
        (*bytes.get(at)? == mark).then(|| at + 1 + usize::from(bytes.get(at + 1) == Some(&b' ')))
    };
    let mut at = 1;
    loop {
        let key_end = string_end(bytes, at)?;
        let start = after(key_end, b':')?;
        let end = match bytes.get(start..)? {
            [b'"', ..] => string_end(bytes, start)?,
            [b'n', b'u', b'l', b'l', ..] | [b't', b'r', b'u', b'e', ..] => start + 4,
            [b'f', b'a', b'l', b's', b'e', ..] => start + 5,
            _ => number_end(bytes, start)?,
        };
        members.push((line.get(at + 1..key_end - 1)?.into(), line.get(start..end)?));
        match after(end, b',') {
            Some(next) => at = next,
            None => return matches!(bytes[end..], [b'}']).then_some(()),
        }
    }
}

fn has_controls(bytes: &[u8]) -> bool {
    bytes.iter().fold(u8::MAX, |least, byte| least.min(*byte)) < b' '
}

#[inline(always)]
fn string_end(bytes: &[u8], start: usize) -> Option<usize> {
    bytes.get(start).filter(|first| **first == b'"')?;
    Some(seek(bytes, start + 1, [b'"']) + 1).filter(|end| *end <= bytes.len())
}

#[inline(always)]
fn number_end(bytes: &[u8], start: usize) -> Option<usize> {
    let digits_end = |at: usize| {
        let count = bytes.get(at..)?.iter().take_while(|byte| byte.is_ascii_digit()).count();
        (count > 0).then_some(at + count)
    };
    let first = start + usize::from(*bytes.get(start)? == b'-');
    let end = digits_end(first).filter(|end| bytes[first] != b'0' || *end == first + 1)?;
    if bytes.get(end) == Some(&b'.') { digits_end(end + 1) } else { Some(end) }
}

#[cfg(test)]
mod tests {
    use super::super::read::parse_fully;

    #[test]
    fn it_agrees_with_the_parser_or_gives_up() {
        let (mut random, mut agreed) = (fastrand::Rng::with_seed(1), 0);
        let pieces = ["", "\"", "\\", ",", ":", " ", "0", "-", ".", "e", "{", "}", "[", "\t", "é"];
        for _ in 0..20_000 {
            let mut line = String::from(r#"{"a":-10.5, "b": "x,y","":null,"c":0,"d":false}"#);
            let at = random.usize(..line.len());
            line.replace_range(at..at + random.usize(..2), pieces[random.usize(..pieces.len())]);
            let (mut quick, mut full) = (Vec::new(), Vec::new());
            if super::members(&line, &mut quick).is_some() {
                assert_eq!((parse_fully(&line, &mut full), full), (Ok(()), quick), "{line}");
                agreed += 1;
            }
        }
        assert!(agreed > 1_000);
    }
}
