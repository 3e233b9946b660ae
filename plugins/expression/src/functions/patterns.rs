//! BASIC's patterns, such as `3N'-'0A`, as regular expressions with a group for each part.

use regex::Regex;
use restage_data::quoted;

use crate::eval::{Call, Outcome, Text, index};

/// A value mark parts the patterns of which any one may match.
fn alternatives(pattern: &str) -> Result<Vec<Regex>, String> {
    let regexes: Result<_, _> =
        pattern.split('\u{fd}').map(|one| Regex::new(&translate(one))).collect();
    regexes.map_err(|_| format!("the pattern {} is too large", quoted(pattern)))
}

fn translate(mut pattern: &str) -> String {
    let (mut regex, mut in_bare_text) = (String::from("(?s)^"), false);
    while let Some(first) = pattern.chars().next() {
        let found = run(pattern).or_else(|| {
            let (inside, rest) = pattern.strip_prefix(['\'', '"'])?.split_once(first)?;
            Some((regex::escape(inside), rest))
        });
        let (is_bare, (bare, after)) = (found.is_none(), pattern.split_at(first.len_utf8()));
        let (part, rest) = found.unwrap_or_else(|| (regex::escape(bare), after));
        if is_bare && in_bare_text {
            regex.insert_str(regex.len() - 1, &part);
        } else {
            regex.extend(["(", &part, ")"]);
        }
        (pattern, in_bare_text) = (rest, is_bare);
    }
    regex + "$"
}

/// A run of digits or letters takes all that it can, and one of any characters as little.
fn run(pattern: &str) -> Option<(String, &str)> {
    fn count(text: &str) -> Option<(u32, &str)> {
        let rest = text.trim_start_matches(|c: char| c.is_ascii_digit());
        Some((text[..text.len() - rest.len()].parse().ok()?, rest))
    }
    if let Some(rest) = pattern.strip_prefix("...") {
        return Some((".*?".into(), rest));
    }
    let negation = if pattern.starts_with('~') { "^" } else { "" };
    let (least, rest) = count(&pattern[negation.len()..])?;
    let (times, rest) = match rest.strip_prefix('-').and_then(count) {
        Some((most, rest)) => (format!("{{{least},{}}}", most.max(least)), rest),
        None if least == 0 => ("*".into(), rest),
        None => (format!("{{{least}}}"), rest),
    };
    let regex = match rest.chars().next()?.to_ascii_uppercase() {
        'N' => format!("[{negation}0-9]{times}"),
        'A' => format!("[{negation}\\pL]{times}"),
        'X' => format!(".{times}?"),
        _ => return None,
    };
    Some((regex, &rest[1..]))
}

pub fn matches(a: &Call) -> Outcome<bool> {
    Ok(a.prepared(1, alternatives)?.iter().any(|regex| regex.is_match(a.text(0))))
}

pub fn match_field(a: &Call, out: &mut Text) -> Outcome<()> {
    let parts = a.prepared(1, alternatives)?.iter().find_map(|regex| regex.captures(a.text(0)));
    out.give(
        parts.and_then(|parts| parts.get(index(a.int(2).max(1)))).map_or("", |part| part.as_str()),
    )
}
